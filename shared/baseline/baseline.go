// Package baseline remembers which documents already matched a rule when it was added, so that they never fire it.
//
// A position in the feed would not do: an edit moves an old document past it, and a rewind forgets it.
package baseline

import (
	"context"
	"fmt"

	"couchbell/shared/couch"
)

const format = 1

// Baselines keeps its records in one database.
type Baselines struct {
	couchDB *couch.Client
	db      *couch.DB
}

// Open returns the baselines that are kept in db, of other databases on the same server.
func Open(couchDB *couch.Client, db *couch.DB) *Baselines {
	return &Baselines{couchDB: couchDB, db: db}
}

// Match is a document that matches a rule.
type Match struct{ DB, Rule, Doc string }

// The mark of an old document is a document that says nothing: its id is all that is ever asked for.
type mark struct {
	ID     string `json:"_id"`
	Format int    `json:"format"`
}

func (m Match) markID() string { return "old:" + couch.Digest(m.DB, m.Rule, m.Doc) }

// Old says which of the matches are older than their rules.
func (b *Baselines) Old(ctx context.Context, matches []Match) (map[Match]bool, error) {
	ids := make([]string, len(matches))
	for i, match := range matches {
		ids[i] = match.markID()
	}
	old := map[Match]bool{}
	err := b.db.ReadPages(ctx, couch.Keys(ids), func(page []couch.Found) error {
		for i, found := range page {
			old[matches[i]] = found.Winner() != nil
		}
		matches = matches[len(page):]
		return nil
	})
	return old, err
}

func (b *Baselines) markOld(ctx context.Context, matches []Match) error {
	marks := make([]any, len(matches))
	for i, match := range matches {
		marks[i] = mark{ID: match.markID(), Format: format}
	}
	for _, saved := range b.db.SaveAll(ctx, marks) {
		if saved.Err != nil && !couch.IsConflict(saved.Err) {
			return fmt.Errorf("mark an old document: %w", saved.Err)
		}
	}
	return nil
}
