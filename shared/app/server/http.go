package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"couchbell/shared/api"
	"couchbell/shared/api/status"
	"couchbell/shared/aws/topology"
	"couchbell/shared/engine/feed"
	"couchbell/shared/engine/memqueue"
	"couchbell/shared/store/heartbeat"
)

const (
	defaultListen = "127.0.0.1:8080"
	// readyWithin keeps a long first scan from outlasting systemd's limit for a start.
	readyWithin = time.Minute
	// repliesWithin is how long requests may go on at a stop. Those that wait for a run would take far longer.
	repliesWithin = 3 * time.Second
)

func (o Options) address() string { return cmp.Or(o.Listen, defaultListen) }

// URLFor is how this machine reaches a serve that has a value, or none, for Options.Listen.
func URLFor(listen string) string {
	listen = Options{Listen: listen}.address()
	if host, port, err := net.SplitHostPort(listen); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		listen = "127.0.0.1:" + port
	}
	return "http://" + listen
}

func (s *server) listen(ctx context.Context) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.address())
	if err != nil {
		return nil, fmt.Errorf("%w; set COUCHBELL_LISTEN to another address, such as 127.0.0.1:8081", err)
	}
	slog.Info("listening", "url", "http://"+listener.Addr().String())
	if g := s.current.Load(); g.RootToken() == "" && len(g.Config.Tokens) == 0 {
		slog.Warn("nobody can use the API or the console; set COUCHBELL_API_TOKEN, or add a token with `couchbell token`")
	}
	return listener, nil
}

func (s *server) serveHTTP(ctx context.Context, listener net.Listener, began time.Time) error {
	if s.awaitStart(ctx, began); ctx.Err() != nil {
		return listener.Close()
	}
	notify(daemon.SdNotifyReady + "\nSTATUS=Listening on http://" + listener.Addr().String())

	web := &http.Server{
		Handler:           s.metrics.countErrors(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.current.Load().api.ServeHTTP(w, r) })),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), repliesWithin)
	defer cancel()
	_ = web.Shutdown(stopping) // A request that is cut off can be made again.
	return nil
}

// awaitStart holds back the API and the word to systemd, so that whoever waits for either and then writes a document
// finds a new rule in force. A standby and an outage of CouchDB are not waited out.
func (s *server) awaitStart(ctx context.Context, began time.Time) {
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	for g := s.current.Load(); ctx.Err() == nil; {
		look, cancel := context.WithTimeout(ctx, 2*time.Second)
		ready := g.AwaitFeeds(look, began)
		if cancel(); ready || s.lease.IsStandingBy() {
			return
		}
		if _, err := heartbeat.Read(ctx, g.CouchDB.WithSilence(feed.Silence).DB(g.State.Name)); err != nil && !s.leading.Load() {
			return
		}
	}
}

func (s *server) newAPI(g *generation) http.Handler {
	return g.API(api.Services{
		Queues: []status.Queue{
			inspected{topology.Triggers, s.triggers, g.worker.Busy},
			inspected{topology.Versions, s.versions, func() int { return 0 }},
		},
		Metrics: s.metrics.registry,
	}, g.services.Mail)
}

// inspected shows a queue in the status. Busy counts the work that goes on after the queue has let go of it.
type inspected struct {
	name  string
	queue *memqueue.Queue
	busy  func() int
}

func (i inspected) Inspect(context.Context) status.QueueState {
	// Work passes from the queue to the worker, so in this order none is missed.
	depth := i.queue.Depth()
	state := status.QueueState{Name: i.name, Waiting: depth.Waiting, InFlight: max(depth.InFlight, i.busy()), Failing: depth.Failing}
	if depth.Err != nil {
		state.LastFailure = depth.Err.Error()
	}
	return state
}
