package couch

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Writer lets many goroutines each save one document at the cost of a few bulk requests.
type Writer struct{ *Batcher[any, Saved] }

// NewWriter returns a Writer for db.
func NewWriter(db *DB) *Writer { return &Writer{NewBatcher(db.SaveAll)} }

// Save is DB.Save.
func (w *Writer) Save(ctx context.Context, doc any) (string, error) {
	saved := w.Submit(ctx, doc)
	return saved.Rev, saved.Err
}

// Batcher gathers the calls of many goroutines into bulk requests: while one request is in flight, the next gathers.
// A lone call is sent at once.
type Batcher[In, Out any] struct {
	// Linger is the longest that a batch waits for callers who are expected.
	Linger time.Duration

	bulk func(context.Context, []In) []Out

	mutex     sync.Mutex
	expected  int
	gathering *batch[In, Out]
	inFlight  sync.Mutex
}

type batch[In, Out any] struct {
	items   []In
	callers []context.Context
	results []Out
	// full is closed by fill, once no one else is expected.
	full chan struct{}
	fill func()
	done chan struct{}
}

// NewBatcher returns a Batcher for a request that gives one result for each item.
func NewBatcher[In, Out any](bulk func(context.Context, []In) []Out) *Batcher[In, Out] {
	return &Batcher[In, Out]{bulk: bulk}
}

// Expect adds to the number of goroutines that may yet submit something, or with a negative number takes from it.
// A batch waits a moment for them all, as CouchDB takes half as long for each document of 500 as for each of 50.
func (b *Batcher[In, Out]) Expect(callers int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.expected += callers
	b.checkFull()
}

func (b *Batcher[In, Out]) checkFull() {
	if b.gathering != nil && len(b.gathering.items) >= b.expected {
		b.gathering.fill()
	}
}

// Submit returns one item's result. Its request carries others' items too, so it is cut short only once all their contexts have ended.
func (b *Batcher[In, Out]) Submit(ctx context.Context, item In) Out {
	b.mutex.Lock()
	if b.gathering == nil {
		full := make(chan struct{})
		b.gathering = &batch[In, Out]{full: full, fill: sync.OnceFunc(func() { close(full) }), done: make(chan struct{})}
	}
	mine := b.gathering
	place := len(mine.items)
	mine.items, mine.callers = append(mine.items, item), append(mine.callers, ctx)
	b.checkFull()
	b.mutex.Unlock()

	if place == 0 {
		b.send(mine)
	}
	<-mine.done
	return mine.results[place]
}

func (b *Batcher[In, Out]) send(gathered *batch[In, Out]) {
	select {
	case <-gathered.full:
	case <-time.After(b.Linger):
	}
	b.inFlight.Lock()
	defer b.inFlight.Unlock()
	b.mutex.Lock()
	b.gathering = nil
	b.mutex.Unlock()
	ctx, cancel := untilAllEnd(gathered.callers)
	defer cancel(nil)
	gathered.results = b.bulk(ctx, gathered.items)
	close(gathered.done)
}

// untilAllEnd returns a context that has the values of the first of contexts, and ends with the last of them to end.
func untilAllEnd(contexts []context.Context) (context.Context, context.CancelCauseFunc) {
	joint, cancel := context.WithCancelCause(context.WithoutCancel(contexts[0]))
	var check func()
	check = func() {
		live := slices.IndexFunc(contexts, func(ctx context.Context) bool { return ctx.Err() == nil })
		if live < 0 {
			cancel(context.Cause(contexts[0]))
			return
		}
		stop := context.AfterFunc(contexts[live], check)
		context.AfterFunc(joint, func() { stop() })
	}
	check()
	return joint, cancel
}
