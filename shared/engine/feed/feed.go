package feed

import (
	"context"
	"hash/maphash"
	"log/slog"
	"net/http"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/rules"
)

const (
	// After a large page a cursor pauses while the queue is crowded, so that a backlog waits in CouchDB, and not in
	// front of other databases' messages. The pause is bounded, as SQS's counts are estimates.
	largePage    = 100
	longestYield = 5 * time.Second
	// soon is when a feed that has paused, or waits for its references to be stored, looks again.
	soon = 250 * time.Millisecond
)

// feed relays the changes of one database. One goroutine at a time steps it.
type feed struct {
	poller *Poller
	db     *couch.DB
	// entry is nil for the templates, whose matches are queued as they come.
	entry *core.Database
	queue Queue
	log   *slog.Logger
	// ready is called once nothing that is written from then on can be taken for older than a rule.
	ready func()

	monitor  monitor
	progress progress
	faults   faultLog
	// backlogSince is what markBacklog has been told since the last step.
	backlogSince time.Time

	// reading is nil until the database has been opened.
	*reading
}

// reading is a feed's state for as long as its database and its queue stay the same.
type reading struct {
	queueIdentity string
	// seed keeps what an earlier reading has seen from counting.
	seed maphash.Seed

	baseline    *rules.Baseline
	subscribers []subscriber
	scan        *scan
	surges      surges

	// main serves every subscriber, unless some must catch up from the start. Then live serves the others meanwhile.
	main, live  *cursor
	checkpoints checkpoints
	// edited has the documents whose scheduled runs are still to be looked at.
	edited []string
	// unchecked stands for them among the checkpoint's sends, so that a restart comes by them again. It never closes.
	unchecked    <-chan struct{}
	recheckAfter time.Time
}

// cursor is a place in the feed, for some of its subscribers.
type cursor struct {
	position
	// inBacklog is set until it has read what was written before the feed was opened, over a time that is not known.
	inBacklog bool
	// unreadSince is the earliest that a change which it has yet to relay can have been written, once the feed is open.
	unreadSince time.Time
	// metered has the matches of the next page that are counted already, as sending it has failed.
	metered     map[string]int
	lookahead   lookahead
	behindSince time.Time
	pending     int
	yieldUntil  time.Time
	// mostPass is set if the filter has dropped little of the last page, and so is not worth CouchDB's time for the next.
	mostPass bool
}

// outcome is how a step has left a feed.
type outcome struct {
	// page has no changes: refs counts the references that they gave.
	page couch.Page
	refs int
	// pause, if set, is how long to wait before the same page is tried again.
	pause time.Duration
}

// reader is couch.DB's Changes or NextMatches.
type reader func(ctx context.Context, since string, filter couch.Filter, wait time.Duration) (couch.Page, error)

func (p *Poller) newFeed(name string, entry *core.Database) *feed {
	f := &feed{poller: p, db: p.CouchDB.DB(name), entry: entry, queue: p.Queue, log: slog.With("db", name), ready: func() {}}
	if entry == nil {
		f.queue = p.Templates.Queue
	}
	return f
}

// step relays the next page of each cursor. Read and wait are for a feed that has only one.
func (f *feed) step(ctx context.Context, read reader, wait time.Duration) (result outcome, err error) {
	defer func() {
		if couch.IsNotFound(err) || couch.IsConflict(err) {
			// The database is gone, or another poller has written its baseline.
			f.reading = nil
		}
	}()
	opened := f.reading
	if err := f.open(ctx); err != nil {
		return outcome{}, err
	}
	// After the first page, so that a small database has been scanned by then.
	defer f.ready()
	f.dateBacklog()
	if f.reading != opened || f.live != nil {
		read, wait = f.db.Changes, 0
	}
	var ofLive outcome
	if f.live != nil {
		if ofLive, err = f.relay(ctx, f.live, read, wait); err != nil || f.reading == nil {
			return ofLive, err
		}
	}
	if result, err = f.relay(ctx, f.main, read, wait); err != nil || f.reading == nil {
		return result, err
	}
	if result.pause == 0 && !result.page.More {
		result.page.More = f.live != nil
		err = f.catchUp(ctx)
	} else if ofLive.page.More {
		result = ofLive
	}
	f.showProgress()
	return result, err
}

// relay queues the references of one page. The cursor moves only after the send, so nothing is skipped, whatever fails.
func (f *feed) relay(ctx context.Context, c *cursor, read reader, wait time.Duration) (outcome, error) {
	if queue, durable := f.queue.(DurableQueue); durable && time.Now().Before(c.yieldUntil) && queue.Crowded(ctx) {
		return outcome{pause: soon}, nil
	}
	asked := time.Now()
	page, err := f.readFiltered(ctx, c, read, wait)
	// A read that waits would have ended at the first match, so nothing has gathered in that time.
	waited := min(wait, time.Since(asked))
	c.unreadSince = c.unreadSince.Add(waited)
	if couch.Status(err) == http.StatusBadRequest && c.Since != couch.Beginning {
		f.log.Warn(unusableCheckpoint, "error", err)
		c.Since = couch.Beginning
		return outcome{page: couch.Page{More: true}}, nil
	}
	if err != nil {
		return outcome{}, err
	}
	c.pending = page.Pending + len(page.Changes)
	f.showProgress()

	refs, err := f.refsOf(ctx, c, page.Changes)
	if err != nil {
		return outcome{}, err
	}
	if pause, err := f.holdSurges(ctx, c, page, refs); pause > 0 || err != nil {
		return outcome{pause: pause}, err
	}
	stored, err := f.send(ctx, refs)
	if err != nil {
		return outcome{}, err
	}
	f.remember(refs)
	c.mostPass = f.expectsMostToPass(c.Since, page)
	c.advance(page, len(refs.all), asked.Add(waited))
	f.checkpoints.add(sent{at: f.positions(), stored: stored, holds: refs.holdsAny()})
	f.surges.passed(c, f.checkpoints.isPastHolds())
	page.Changes = nil
	return outcome{page: page, refs: len(refs.all)}, nil
}

func (f *feed) send(ctx context.Context, refs pageRefs) (<-chan struct{}, error) {
	if len(refs.all) == 0 {
		return nil, nil //nolint:nilnil // there is nothing to wait for
	}
	if _, durable := f.queue.(DurableQueue); !durable {
		// A queue in memory makes its senders wait for as long as the workers are busy.
		f.monitor.pauseClock()
		defer f.monitor.resetClock()
	}
	return f.queue.Send(ctx, refs.all)
}

func (c *cursor) advance(page couch.Page, refs int, readAt time.Time) {
	if page.End != c.Since || !page.More {
		c.Since, c.Behind = page.End, page.More
	}
	if c.pending, c.yieldUntil = page.Pending, (time.Time{}); refs >= largePage {
		c.yieldUntil = time.Now().Add(longestYield)
	}
	if c.metered = nil; !c.Behind {
		c.inBacklog, c.unreadSince, c.lookahead, c.behindSince, c.pending = false, readAt, lookahead{}, time.Time{}, 0
		return
	}
	if c.behindSince.IsZero() {
		c.behindSince = time.Now()
	}
	if counted := c.lookahead; counted.end > 0 && couch.Generation(c.Since) >= counted.end {
		c.unreadSince, c.lookahead = counted.at, lookahead{}
	}
}

// catchUp is for when the main cursor is at the end: a scan is then finished, and the cursors become one.
func (f *feed) catchUp(ctx context.Context) error {
	if f.scan == nil && f.live == nil && f.main.Held == nil {
		return nil
	}
	if f.scan != nil {
		if err := f.finishScan(ctx); err != nil {
			return err
		}
	}
	if f.live != nil {
		f.main, f.live = f.live, nil
	}
	f.main.For, f.main.Held = settingsOf(f.subscribers), nil
	f.checkpoints.add(sent{at: f.positions()})
	return nil
}
