// Package worker is the triggers function: it turns references into runs, and runs into results.
//
// Each run is a goroutine that reads as a plain sequence (claim, act, record, report). The runs of a page share
// their reads, and their writes meet in couch.Writer, so CouchDB sees bulk requests.
package worker

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"couchbell/shared/action"
	"couchbell/shared/config"
	"couchbell/shared/couch"
	"couchbell/shared/ledger"
	"couchbell/shared/queue"
	"couchbell/shared/stores"
)

// maxDatabases bounds how many pages of documents are in memory at once.
const maxDatabases = 8

// Worker runs triggers and rules.
type Worker struct {
	Config *config.Config
	stores.Stores
	// Actions is called once for each batch, so that an action may remember things for that long.
	Actions func() map[string]action.Action
}

// batch is one invocation.
type batch struct {
	*Worker
	actions map[string]action.Action
	slots   map[string]chan struct{}
	runs    ledger.Writer
	// stopping ends when the worker is told to stop. What has been claimed is still recorded after that.
	stopping context.Context //nolint:containedctx // a signal, apart from the context that bounds the work
	deadline time.Time

	mutex      sync.Mutex
	unfinished map[queue.Ref]error
}

// Work implements queue.Work.
func (w *Worker) Work(ctx context.Context, refs []queue.Ref) map[queue.Ref]error {
	b := &batch{
		Worker:     w,
		actions:    w.Actions(),
		slots:      map[string]chan struct{}{},
		runs:       w.Ledger.Writer(),
		stopping:   ctx,
		deadline:   time.Now().Add(w.Config.Runs.Timeout),
		unfinished: map[queue.Ref]error{},
	}
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(b.deadline) {
		b.deadline = deadline
	}
	for name, action := range b.actions {
		b.slots[name] = make(chan struct{}, action.Concurrency())
	}
	// A little is kept back to tell SQS what is unfinished.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), b.deadline.Add(-b.reserve()/10))
	defer cancel()

	byDatabase := map[string][]queue.Ref{}
	for _, ref := range refs {
		byDatabase[ref.DB] = append(byDatabase[ref.DB], ref)
	}
	var databases errgroup.Group
	databases.SetLimit(maxDatabases)
	for name, refs := range byDatabase {
		databases.Go(func() error {
			b.workDatabase(ctx, w.CouchDB.DB(name), refs)
			return nil
		})
	}
	_ = databases.Wait()
	return b.unfinished
}

func (b *batch) workDatabase(ctx context.Context, db *couch.DB, refs []queue.Ref) {
	keys := make([]couch.Key, len(refs))
	for i, ref := range refs {
		keys[i].ID = ref.ID
	}
	var pageErr error
	workPage := func(docs []couch.Found) error {
		if pageErr = b.workPage(ctx, db, refs[:len(docs)], docs); pageErr == nil {
			refs = refs[len(docs):]
		}
		return pageErr
	}

	var err error
	watched := b.Config.Database(db.Name) != nil
	if watched {
		err = db.ReadPages(ctx, keys, workPage)
	}
	if !watched || (couch.IsNotFound(err) && pageErr == nil) {
		// The documents are gone, or are no longer ours to read. Their runs must still be ended and trimmed.
		err = workPage(make([]couch.Found, len(refs)))
	}
	for _, ref := range refs {
		b.leave(ref, err)
	}
}

func (b *batch) workPage(ctx context.Context, db *couch.DB, refs []queue.Ref, found []couch.Found) error {
	docs := make([]document, len(found))
	for i, ref := range refs {
		if found[i].TooDeep {
			slog.Error("skipped a document that is nested more than 9,990 levels deep", "db", ref.DB, "id", ref.ID)
		}
		var err error
		if docs[i], err = untangle(ctx, db, found[i]); err != nil {
			return err
		}
	}
	tasks, err := b.plan(ctx, refs, docs)
	if err != nil {
		return err
	}

	writer := couch.NewWriter(db)
	var running sync.WaitGroup
	for _, t := range tasks {
		t.db, t.writer = db, writer
		running.Go(func() { b.leave(t.ref, b.advance(ctx, t)) })
	}
	running.Wait()

	for i, ref := range refs {
		if ref.Rule == "" {
			b.leave(ref, docs[i].prune(ctx, db))
		}
	}
	return nil
}

// leave hands a reference back to SQS if err is not nil.
func (b *batch) leave(ref queue.Ref, err error) {
	if err != nil {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.unfinished[ref] = err
	}
}

// reserve is the end of an invocation, which is kept for recording outcomes.
func (b *batch) reserve() time.Duration { return min(b.Config.Runs.Timeout/5, 5*time.Second) }

func (b *batch) policy() ledger.Policy {
	runs := b.Config.Runs
	return ledger.Policy{Attempts: runs.Attempts, Backoff: runs.Backoff, Keep: runs.Keep}
}

func now() ledger.Instant { return ledger.At(time.Now()) }
