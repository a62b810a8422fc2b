package couchtest

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// Fault handles a request in a real service's place. It may call forward to reach the service after all.
type Fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// Proxy stands in front of a real service so that a test can watch its traffic and inject faults.
type Proxy struct {
	// URL is the target's URL, credentials included, with the proxy's address.
	URL   string
	fault atomic.Pointer[Fault]
}

// NewProxy starts a proxy that forwards everything until it is given a fault.
func NewProxy(t T, target string) *Proxy {
	t.Helper()
	address, err := url.Parse(target)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: address.Scheme, Host: address.Host})
	forward.FlushInterval = -1
	forward.ErrorLog = log.New(io.Discard, "", 0)
	// A kept connection that the service drops would be a fault that the test has not asked for.
	forward.Transport = &http.Transport{DisableKeepAlives: true}

	proxy := &Proxy{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A server notices that its client has gone only once the body has been read.
		SetBody(r, Body(r))
		if fault := proxy.fault.Load(); fault != nil && *fault != nil {
			(*fault)(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	address.Host = server.Listener.Addr().String()
	proxy.URL = address.String()
	return proxy
}

// Inject makes fault handle every request from now on. Nil ends the fault.
func (p *Proxy) Inject(fault Fault) { p.fault.Store(&fault) }

// Hold keeps the requests that match waiting until release, and then forwards them. Arrived closes with the first.
func (p *Proxy) Hold(matches func(*http.Request) bool) (arrived <-chan struct{}, release func()) {
	first, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(first) })
	p.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if matches(r) {
			arrive()
			select {
			case <-released:
			case <-r.Context().Done():
			}
		}
		forward.ServeHTTP(w, r)
	})
	return first, func() { close(released) }
}

// Body reads a request's body and leaves it in place to be forwarded.
func Body(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	SetBody(r, body)
	return body
}

// SetBody replaces the body of a request.
func SetBody(r *http.Request, body []byte) {
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}
