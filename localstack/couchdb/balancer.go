package couchdb

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
)

const checkEvery = 250 * time.Millisecond

// balancer is like the HAProxy that CouchDB's manual puts before a cluster: each request goes to the next node that
// passed its last check. So a client need not read its own write, and sees a 502 while a death goes unnoticed.
type balancer struct {
	url      string
	stop     func()
	backends []*backend
	turn     atomic.Uint64
}

type backend struct {
	host    string
	failing atomic.Bool
}

func startBalancer(ctx context.Context, nodes []*Server) (*balancer, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	b := &balancer{}
	var address *url.URL
	for _, node := range nodes {
		client, err := couch.New(node.URL)
		if err != nil {
			cancel()
			return nil, err
		}
		address, _ = url.Parse(node.URL)
		next := &backend{host: address.Host}
		b.backends = append(b.backends, next)
		go next.check(life, client)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		cancel()
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: &httputil.ReverseProxy{
		Rewrite:       b.route,
		FlushInterval: -1,
		// A node that is cut off can answer a request twice, and on a connection that is kept the next would get that.
		Transport: &http.Transport{DisableKeepAlives: true},
		ErrorLog:  log.New(io.Discard, "", 0),
	}}
	go func() { _ = server.Serve(listener) }()
	address.Host = listener.Addr().String()
	b.url, b.stop = address.String(), func() { cancel(); _ = server.Close() }
	return b, nil
}

func (b *balancer) route(request *httputil.ProxyRequest) {
	for range b.backends {
		next := b.backends[b.turn.Add(1)%uint64(len(b.backends))]
		if request.SetURL(&url.URL{Scheme: "http", Host: next.host}); !next.failing.Load() {
			return
		}
	}
}

func (b *backend) check(ctx context.Context, client *couch.Client) {
	for retry.Sleep(ctx, checkEvery) {
		b.failing.Store(client.Do(ctx, http.MethodGet, "/_up", nil, nil) != nil)
	}
}
