package ledger

import (
	"context"
	"slices"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// gatherReads lets many goroutines each read one run at the cost of a few requests. Workers that race lose whole
// batches of claims at once, and a request for each would take CouchDB's time from the writes that end the race.
func gatherReads[T any](readAll func(context.Context, []string) (map[string]T, error)) func(context.Context, string) (T, error) {
	type answer struct {
		byID map[string]T
		err  error
	}
	batcher := couch.NewBatcher(func(ctx context.Context, ids []string) []answer {
		byID, err := readAll(ctx, slices.Compact(slices.Sorted(slices.Values(ids))))
		return slices.Repeat([]answer{{byID, err}}, len(ids))
	})
	return func(ctx context.Context, id string) (T, error) {
		// These reads settle writes, which no deadline cuts short either.
		shared := batcher.Submit(context.WithoutCancel(ctx), id)
		return shared.byID[id], shared.err
	}
}

// leaves returns every live branch of each run.
func (l *Ledger) leaves(ctx context.Context, ids []string) (map[string][]core.Run, error) {
	leaves := map[string][]core.Run{}
	return leaves, l.db.ReadPages(ctx, couch.Keys(ids), func(page []couch.Found) (err error) {
		for _, found := range page {
			if leaves[found.Key.ID], err = decodeAll(found.Leaves); err != nil {
				return err
			}
		}
		return nil
	})
}
