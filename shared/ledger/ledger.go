package ledger

import (
	"context"
	"encoding/json"
	"fmt"

	"couchbell/shared/couch"
)

const designID = "_design/couchbell"

// Ledger stores runs.
type Ledger struct{ db *couch.DB }

// Open returns the ledger in db.
func Open(db *couch.DB) *Ledger { return &Ledger{db: db} }

// Install creates or upgrades the database.
func (l *Ledger) Install(ctx context.Context) error {
	// A Mango index, as it is kept in Erlang: a JavaScript view would slow every run.
	return l.db.Install(ctx, couch.Design{ID: designID, Format: 1, Language: "query", Views: map[string]any{
		"due": map[string]any{
			"map":     map[string]any{"fields": map[string]string{"due": "asc"}, "partial_filter_selector": struct{}{}},
			"reduce":  "_count",
			"options": map[string]any{"def": map[string]any{"fields": []string{"due"}}},
		},
	}})
}

// Load returns those of the runs that exist.
func (l *Ledger) Load(ctx context.Context, ids []string) (map[string]Run, error) {
	runs := map[string]Run{}
	err := l.db.ReadPages(ctx, couch.Keys(ids), func(page []couch.Found) error {
		for _, found := range page {
			if found.Winner() == nil {
				continue
			}
			var run Run
			if err := json.Unmarshal(found.Winner().JSON(), &run); err != nil {
				return fmt.Errorf("the run %s is damaged: %w", found.Key.ID, err)
			}
			if run.Format != runFormat {
				return fmt.Errorf("the run %s has format %d, which this Couchbell cannot read", run.ID, run.Format)
			}
			runs[run.ID] = run
		}
		return nil
	})
	return runs, err
}

// Due returns runs that need a worker, with only their ids and subjects. If there are more than limit, it returns
// that many from each end, so that old runs which cannot be moved never keep new ones waiting.
func (l *Ledger) Due(ctx context.Context, now Instant, limit int) ([]Run, error) {
	find := func(order string) ([]Run, error) {
		return couch.Find[Run](ctx, l.db, couch.Query{
			Selector: couch.Selector{"due": couch.Selector{"$lte": now}},
			Fields:   []string{"_id", "_rev", "db", "id", "doc_rev", "rule"},
			Sort:     []any{map[string]string{"due": order}},
			Index:    []string{designID, "due"},
			Limit:    limit,
		})
	}
	oldest, err := find("asc")
	if err != nil || len(oldest) < limit {
		return oldest, err
	}
	newest, err := find("desc")
	return append(oldest, newest...), err
}

// Writer saves runs in bulk, for the goroutines of one invocation.
type Writer struct{ writer *couch.Writer }

// Writer returns a new Writer.
func (l *Ledger) Writer() Writer { return Writer{couch.NewWriter(l.db)} }

// Save stores a run on top of the revision that it was read at. Of several workers that try, at most one gets no
// error, and only that one may act: this is the claim. Losers get a conflict or, on a cluster, couch.ErrNoQuorum.
func (w Writer) Save(ctx context.Context, run Run) (Run, error) {
	rev, err := w.writer.Save(ctx, run)
	if err != nil {
		return run, fmt.Errorf("save the run %s: %w", run.ID, err)
	}
	run.Rev = rev
	return run, nil
}
