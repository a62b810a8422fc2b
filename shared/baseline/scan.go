package baseline

import (
	"context"
	"encoding/json"
	"slices"

	"couchbell/shared/couch"
)

// scan is the marking of one database's old documents for one rule. It is stored until it is finished.
type scan struct {
	ID      string `json:"_id"`
	Rev     string `json:"_rev,omitempty"`
	Deleted bool   `json:"_deleted,omitempty"`
	Format  int    `json:"format"`
	DB      string `json:"db"`
	Rule    string `json:"rule"`
	// AddedAt is the end of the feed when the rule was added, or empty if the database could not yet be read.
	AddedAt string `json:"added_at"`
	// Before is the selector that the rule had, if it had one. What matches that is not old, and may be about to
	// fire. Mango cannot say "does not match", as its negations miss a document that lacks the field, so these
	// documents are marked as spared in a pass of their own.
	Before  json.RawMessage `json:"before,omitempty"`
	Spared  bool            `json:"spared,omitempty"`
	Reached string          `json:"reached"`
}

func (b *Baselines) loadScan(ctx context.Context, db, rule string) (scan, error) {
	s := scan{ID: "scan:" + couch.Digest(db, rule), Format: format, DB: db, Rule: rule}
	if err := b.db.Get(ctx, s.ID, &s); !couch.IsNotFound(err) {
		return s, err
	}
	return s, nil
}

func (b *Baselines) orderScan(ctx context.Context, db, rule string, before json.RawMessage) error {
	s, err := b.loadScan(ctx, db, rule)
	if err != nil {
		return err
	}
	// If the last scan never finished, its selector was never in force.
	if s.Rev == "" || before == nil {
		s.Before = before
	}
	s.Spared, s.Reached = false, couch.Beginning
	s.AddedAt, err = b.couchDB.DB(db).UpdateSeq(ctx)
	if couch.IsNotFound(err) {
		return nil
	}
	if err == nil || couch.IsDenied(err) {
		_, err = b.db.Save(ctx, s)
	}
	return err
}

// Scan marks the old documents of one database, if Note has ordered that, and resumes where it was stopped.
// The rule's feed must not be relayed until it has succeeded.
func (b *Baselines) Scan(ctx context.Context, db string, rule Rule) error {
	s, err := b.loadScan(ctx, db, rule.Name)
	for err == nil && s.Rev != "" && !s.Deleted {
		if err = b.scanPage(ctx, &s, rule.When); err == nil {
			s.Rev, err = b.db.Save(ctx, s)
		}
	}
	return err
}

func (b *Baselines) scanPage(ctx context.Context, s *scan, when couch.Selector) error {
	db := b.couchDB.DB(s.DB)
	end, err := db.UpdateSeq(ctx)
	if s.Deleted = couch.IsNotFound(err); s.Deleted {
		return nil
	}
	if err != nil {
		return err
	}
	if s.AddedAt == "" {
		s.AddedAt = end
	}
	sparing := s.Before != nil && !s.Spared
	if sparing {
		when = couch.Selector{"$and": []any{when, s.Before}}
	}
	page, err := db.Changes(ctx, s.Reached, when, 0)
	if err != nil {
		return err
	}
	ids := make([]string, len(page.Changes))
	for i, change := range page.Changes {
		ids[i] = change.ID
	}

	if s.Reached = page.End; !sparing {
		s.Deleted = !page.More
		return b.markOld(ctx, s, ids)
	}
	if !page.More {
		s.Spared, s.Reached = true, couch.Beginning
	}
	return b.mark(ctx, markIDs(ids, s.sparedID))
}

func (s *scan) sparedID(doc string) string {
	return "spared:" + couch.Digest(s.DB, s.Rule, s.AddedAt, s.Before, doc)
}

func (b *Baselines) markOld(ctx context.Context, s *scan, ids []string) error {
	recent, err := b.couchDB.DB(s.DB).ChangedSince(ctx, s.AddedAt, ids)
	if err != nil {
		return err
	}
	// A first revision written during the scan is new. A later one may be an edit of an old document, and of
	// the two possible mistakes, mailing a past customer is the one that cannot be undone.
	entered := map[string]bool{}
	for _, change := range recent {
		entered[change.ID] = couch.Generation(change.Rev) == 1
	}
	var spared map[string]bool
	if s.Before != nil {
		if spared, err = b.marked(ctx, markIDs(ids, s.sparedID)); err != nil {
			return err
		}
	}
	old := slices.DeleteFunc(ids, func(id string) bool { return entered[id] || spared[s.sparedID(id)] })
	return b.mark(ctx, markIDs(old, func(id string) string { return Match{DB: s.DB, Rule: s.Rule, Doc: id}.markID() }))
}
