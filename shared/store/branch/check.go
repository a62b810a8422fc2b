package branch

import (
	"context"
	"net/http"
	"slices"

	"couchbell/shared/couch"
)

// manyWrites is how many documents take longer to read than it takes to ask how many copies they have.
const manyWrites = 20

// verdict is what is learnt just before a write.
type verdict struct {
	err error
	// validates is set if the database may have a validation function.
	validates bool
}

// check stands in for the check of _rev that CouchDB skips when a writer chooses its own ids. What slips in between
// this and the write becomes a branch, which Repair deals with.
func (w *Writer) check(ctx context.Context, trees []Tree) []verdict {
	validates := slices.ContainsFunc(trees, Tree.hasResult) && w.validates(ctx)
	winners, err := w.winners(ctx, trees)
	verdicts := make([]verdict, len(trees))
	for i, t := range trees {
		switch id := t.Current().ID(); {
		case err != nil:
			verdicts[i].err = err
		case winners[id] != t.leaves[0].rev():
			verdicts[i].err = errChanged
		default:
			verdicts[i].validates = validates
			// A second write to the document has to build on this one.
			delete(winners, id)
		}
	}
	return verdicts
}

// winners returns the revision that CouchDB now prefers in each document.
func (w *Writer) winners(ctx context.Context, trees []Tree) (map[string]string, error) {
	winners, leaves := map[string]string{}, w.listLeaves(ctx, trees)
	var unsure []couch.Key
	for _, t := range trees {
		if id := t.Current().ID(); t.hasExactly(leaves[id]) {
			winners[id] = t.leaves[0].rev()
		} else {
			unsure = append(unsure, couch.Key{ID: id})
		}
	}
	// This costs CouchDB a quarter of what `_all_docs` does, which opens each key by itself.
	return winners, w.db.ReadPages(ctx, unsure, func(page []couch.Found) error {
		for _, found := range page {
			winners[found.Key.ID] = found.Winner().Rev()
		}
		return nil
	})
}

// listLeaves spares many documents their reading where each has one copy. Those that it leaves out, for whatever
// reason, are read.
func (w *Writer) listLeaves(ctx context.Context, trees []Tree) map[string][]string {
	if len(trees) < manyWrites {
		return nil
	}
	if info, _ := w.db.Info(ctx); info.Cluster.Copies != 1 {
		return nil
	}
	ids := make([]string, len(trees))
	for i, t := range trees {
		ids[i] = t.Current().ID()
	}
	leaves, _ := w.db.LeafRevs(ctx, ids)
	return leaves
}

func (t Tree) hasExactly(revs []string) bool {
	return len(revs) == len(t.leaves) && !slices.ContainsFunc(t.leaves, func(l leaf) bool { return !slices.Contains(revs, l.rev()) })
}

func (w *Writer) validates(ctx context.Context) bool {
	var designs struct {
		Rows []struct {
			Doc struct {
				Validation any `json:"validate_doc_update"`
			}
		}
	}
	err := w.db.Do(ctx, http.MethodGet, "/_design_docs?include_docs=true", nil, &designs)
	for _, row := range designs.Rows {
		if row.Doc.Validation != nil {
			return true
		}
	}
	return err != nil
}
