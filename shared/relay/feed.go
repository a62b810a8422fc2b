package relay

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"couchbell/shared/couch"
	"couchbell/shared/queue"
)

const (
	// idleWait is how long one request waits for a change.
	idleWait = 5 * time.Second
	// Silence is how long the client of a Feed should bear a connection that passes nothing. A healthy feed
	// answers within idleWait, and writes a blank line every five seconds while it scans.
	Silence = 12 * time.Second
	// saveEvery spares a busy database a checkpoint for each change. A crash repeats at most this much.
	saveEvery = time.Second
)

// Feed relays the changes of one database that match one selector.
type Feed struct {
	DB       *couch.DB
	Queue    Queue
	Selector couch.Selector
	// Rule is the rule whose selector it is, if any.
	Rule string
	// Settings is whatever else decides what becomes of a match. If it changes, the feed is read again.
	Settings any

	log      *slog.Logger
	life     string
	position string
	saved    string
	savedAt  time.Time
}

// Run follows the feed until ctx ends. It calls contact each time that CouchDB has answered, if only to refuse.
func (f *Feed) Run(ctx context.Context, contact func()) {
	f.log = slog.With("db", f.DB.Name)
	if f.Rule != "" {
		f.log = f.log.With("rule", f.Rule)
	}
	// After a start or a fault, the first request does not wait, so that good news comes at once.
	var wait time.Duration
	relayPage := func() error {
		err := f.step(ctx, wait, contact)
		if couch.Status(err) != 0 {
			contact()
		}
		switch {
		case err != nil:
			wait = 0
		case f.position != f.saved:
			wait = saveEvery
		default:
			wait = idleWait
		}
		return err
	}
	for ctx.Err() == nil {
		Persist(ctx, f.log, relayPage)
	}

	lastChance, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = f.save(lastChance) // Failing only means that a little is sent again.
}

// step relays one page. The position moves only after the send, so nothing is skipped, whatever fails.
func (f *Feed) step(ctx context.Context, wait time.Duration, contact func()) error {
	queueLife, err := f.Queue.Life(ctx)
	if err != nil {
		return err
	}
	if life := couch.Digest(queueLife, f.Selector, f.Settings); life != f.life {
		if err := f.resume(ctx, life); err != nil {
			return err
		}
	}

	page, err := f.DB.Changes(ctx, f.position, f.Selector, wait)
	switch {
	case couch.IsNotFound(err):
		f.position, f.saved = couch.Beginning, couch.Beginning
	case couch.Status(err) == http.StatusBadRequest && f.position != couch.Beginning:
		f.log.Warn(unusableCheckpoint, "error", err)
		f.position = couch.Beginning
		return nil
	}
	if err != nil {
		return err
	}
	contact()

	refs := make([]queue.Ref, len(page.Changes))
	for i, change := range page.Changes {
		refs[i] = queue.Ref{DB: f.DB.Name, ID: change.ID}
		if f.Rule != "" {
			refs[i].Rule, refs[i].Rev = f.Rule, change.Rev
		}
	}
	if err := f.Queue.Send(ctx, refs); err != nil {
		return err
	}
	f.position = page.End
	if page.More || time.Since(f.savedAt) >= saveEvery {
		return f.save(ctx)
	}
	return nil
}
