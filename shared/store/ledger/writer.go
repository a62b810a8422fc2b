package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
)

const (
	// yieldWait gives a rival's claim time to reach every copy before the run is tried again.
	yieldWait = 2 * time.Second
	// linger is how long a write may wait for others that are expected.
	linger = 50 * time.Millisecond
)

// ErrNotOurs means that a claim was lost, and that the ledger or another worker will see to the run.
var ErrNotOurs = errors.New("the run is not this worker's")

// Writer saves runs in bulk, for all the goroutines of a process.
type Writer struct {
	writer *couch.Writer
	// load gives the zero Run for one that does not exist.
	load    func(ctx context.Context, id string) (core.Run, error)
	leaves  func(ctx context.Context, id string) ([]core.Run, error)
	latency atomic.Int64
}

// Writer returns a new Writer.
func (l *Ledger) Writer() *Writer {
	writer := couch.NewWriter(l.db)
	writer.Linger = linger
	return &Writer{writer: writer, load: gatherReads(l.Load), leaves: gatherReads(l.leaves)}
}

// Expect is couch.Writer's.
func (w *Writer) Expect(callers int) { w.writer.Expect(callers) }

// Save stores a run on top of the revision that it was read at. Of several workers that try, at most one gets no
// error. The others get a conflict or, on a cluster, couch.ErrNoQuorum and a branch of their own, which is returned.
func (w *Writer) Save(ctx context.Context, run core.Run) (core.Run, error) {
	began := time.Now()
	// A write that is cut short may be stored or not, and its run would be left in doubt.
	rev, err := w.writer.Save(context.WithoutCancel(ctx), encode(run))
	w.latency.Store(int64(time.Since(began)))
	return afterSave(run, couch.Saved{Rev: rev, Err: err})
}

// Latency is how long the last write took.
func (w *Writer) Latency() time.Duration { return time.Duration(w.latency.Load()) }

// Update stores a change that only this process knows of. It applies the change again to whatever someone else has
// written meanwhile, and outlasts every outage. With an error other than couch.ErrNoQuorum it returns the run as it was.
func (w *Writer) Update(ctx context.Context, run core.Run, change func(core.Run) core.Run) (core.Run, error) {
	for try := 1; ; try++ {
		changed := change(run)
		if reflect.DeepEqual(changed, run) {
			return run, nil
		}
		saved, err := w.Save(ctx, changed)
		if err == nil || errors.Is(err, couch.ErrNoQuorum) {
			return saved, err
		}
		if couch.IsConflict(err) {
			// An event has come first, or an earlier try was stored after all, or the lease has run out.
			var current core.Run
			if current, err = w.load(ctx, run.ID); err == nil && !current.Stored() {
				return run, fmt.Errorf("%w: %s", ErrNoRun, run.ID)
			} else if err == nil {
				run = current
			}
		}
		if couch.Status(err) == http.StatusRequestEntityTooLarge || !pause(ctx, try) {
			return run, cmp.Or(err, ctx.Err())
		}
	}
}

func pause(ctx context.Context, failures int) bool {
	return retry.Sleep(ctx, retry.Delay(failures, 20*time.Millisecond, 2*time.Second))
}

// Claim saves claim, which is before.Start. Only a worker that gets no error may act.
func (w *Writer) Claim(ctx context.Context, before, claim core.Run) (core.Run, error) {
	claim, err := w.Save(ctx, claim)
	if err == nil && (before.Yielded || before.Contested) {
		err = w.checkAlone(ctx, claim)
	}
	switch {
	case err == nil:
		return claim, nil
	case couch.IsConflict(err) && !errors.Is(err, couch.ErrSentTwice):
		return before, ErrNotOurs
	case couch.IsRefused(err) && claim.Rev == before.Rev:
		return before, err
	default:
		slog.Warn("a claim is taken back, to be made again", "run", claim.ID, "error", err)
		return before, w.Yield(ctx, before, claim)
	}
}

// checkAlone is for a claim on a branch that has had rivals, on one of which another worker may have reached a quorum too.
func (w *Writer) checkAlone(ctx context.Context, claim core.Run) error {
	leaves, err := w.leaves(ctx, claim.ID)
	if slices.ContainsFunc(leaves, func(leaf core.Run) bool { return leaf.Rev != claim.Rev && !leaf.Yielded }) {
		return ErrNotOurs
	}
	return err
}

// Yield takes back a claim that was not acted on and may have been stored. Only its worker knows that, so it tries
// for as long as ctx lasts: left in place, the claim would end in doubt. Once it has succeeded it returns ErrNotOurs.
func (w *Writer) Yield(ctx context.Context, before, claim core.Run) error {
	for try := 1; ; try++ {
		err := w.yieldOnce(ctx, before, claim)
		if err == nil || errors.Is(err, couch.ErrNoQuorum) {
			return ErrNotOurs
		}
		if couch.IsConflict(err) {
			claim.Rev = before.Rev
		}
		if couch.IsRefused(err) || !pause(ctx, try) {
			return fmt.Errorf("take back a claim: %w", err)
		}
	}
}

func (w *Writer) yieldOnce(ctx context.Context, before, claim core.Run) error {
	yielded := before
	// The claim's attachments are the only ones that its revision has.
	yielded.Snapshot, yielded.Message = claim.Snapshot, core.Payload{}
	yielded.Rev, yielded.Pending = claim.Rev, core.Pending{Due: core.Now().Add(retry.Delay(1, yieldWait, time.Minute)), Yielded: true}
	if claim.Rev == before.Rev {
		leaves, err := w.leaves(ctx, claim.ID)
		if err != nil {
			return err
		}
		mine := slices.IndexFunc(leaves, func(leaf core.Run) bool { return leaf.RestsOn(claim.LastAttempt()) })
		switch {
		case mine >= 0:
			yielded.Rev = leaves[mine].Rev
		case len(leaves) > 0 && !slices.ContainsFunc(leaves, func(leaf core.Run) bool { return leaf.Rev == before.Rev }):
			return nil
		}
		// If the claim is not there, it may still be on its way, and this write takes its place.
	}
	_, err := w.Save(ctx, yielded)
	return err
}
