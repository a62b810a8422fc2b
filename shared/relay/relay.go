// Package relay moves references from CouchDB into a queue: changed documents, and runs that are due.
package relay

import (
	"context"
	"log/slog"
	"time"

	"couchbell/shared/backoff"
	"couchbell/shared/couch"
	"couchbell/shared/queue"
)

// Queue is where references go.
type Queue interface {
	Name() string
	// Life changes whenever the queue may have lost what it was sent.
	Life(ctx context.Context) (string, error)
	// Send returns nil only once every reference has been accepted.
	Send(ctx context.Context, refs []queue.Ref) error
}

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 5 * time.Second
	// A database that does not exist yet is looked for often, so that its first trigger is not kept waiting.
	slowestLook = time.Second
	repeatLog   = time.Minute
)

// Persist calls try until it succeeds, with capped backoff, and reports false if ctx ended first.
// A lasting fault is logged once a minute, not at every try.
func Persist(ctx context.Context, log *slog.Logger, try func() error) bool {
	var logged time.Time
	var loggedStatus int
	for failures := 1; ; failures++ {
		err := try()
		switch {
		case ctx.Err() != nil:
			return false
		case err == nil && failures > 1:
			log.Info("working again")
			return true
		case err == nil:
			return true
		}

		limit := slowestRetry
		if couch.IsNotFound(err) {
			limit = slowestLook
		}
		if time.Since(logged) > repeatLog || couch.Status(err) != loggedStatus {
			logged, loggedStatus = time.Now(), couch.Status(err)
			logFault(log, err)
		}
		if !backoff.Sleep(ctx, backoff.Delay(failures, firstRetry, limit)) {
			return false
		}
	}
}

func logFault(log *slog.Logger, err error) {
	switch {
	case couch.IsNotFound(err):
		log.Info("waiting for the database to be created")
	case couch.IsDenied(err):
		log.Error("not allowed; check the user in COUCHDB_URL and its rights here", "error", err)
	default:
		log.Warn("trying again", "error", err)
	}
}
