package baseline

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"

	"couchbell/shared/couch"
)

const recordPrefix = "rule:"

// Rule is a rule as the configuration has it now.
type Rule struct {
	// Entry is the database's name or pattern.
	Entry string
	Name  string
	When  couch.Selector
}

func (r Rule) recordID() string { return recordPrefix + couch.Digest(r.Entry, r.Name) }

// record says that a rule is known, and how far its baseline has come. Selectors are kept as text, which spares
// their numbers from rounding.
type record struct {
	ID       string          `json:"_id"`
	Rev      string          `json:"_rev,omitempty"`
	Format   int             `json:"format"`
	Database string          `json:"database"`
	Rule     string          `json:"rule"`
	When     json.RawMessage `json:"when"`
	// Before is the selector that When replaced. What matches it has been dealt with, or is about to fire.
	Before    json.RawMessage `json:"before,omitempty"`
	Unscanned []scan          `json:"unscanned,omitempty"`
}

type scan struct {
	DB string `json:"db"`
	// AddedAt is the end of the feed when the rule was added.
	AddedAt string `json:"added_at"`
	Reached string `json:"reached"`
}

// Take makes sure that the rule's baseline is complete. If the rule is new or its selector has changed, it scans
// the databases that list returns; one that is created later has no old documents. It resumes where it was stopped.
func (b *Baselines) Take(ctx context.Context, rule Rule, list func(context.Context) ([]string, error)) error {
	var r record
	if err := b.db.Get(ctx, rule.recordID(), &r); err != nil && !couch.IsNotFound(err) {
		return err
	}
	if r.Rev == "" || couch.Digest(r.When) != couch.Digest(rule.When) {
		if err := b.begin(ctx, &r, rule, list); err != nil {
			return err
		}
	}
	selector := rule.When
	if r.Before != nil {
		selector = couch.Selector{"$and": []any{rule.When}, "$nor": []any{r.Before}}
	}
	for len(r.Unscanned) > 0 {
		more, err := b.scanPage(ctx, rule.Name, selector, &r.Unscanned[0])
		if err != nil {
			return err
		}
		if !more {
			r.Unscanned = r.Unscanned[1:]
		}
		if r.Rev, err = b.db.Save(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (b *Baselines) begin(ctx context.Context, r *record, rule Rule, list func(context.Context) ([]string, error)) error {
	when, err := json.Marshal(rule.When)
	if err != nil {
		return err
	}
	before := r.When
	if len(r.Unscanned) > 0 {
		before = r.Before
	}
	*r = record{ID: rule.recordID(), Rev: r.Rev, Format: format, Database: rule.Entry, Rule: rule.Name, When: when, Before: before}
	names, err := list(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		end, err := b.couchDB.DB(name).UpdateSeq(ctx)
		if couch.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		r.Unscanned = append(r.Unscanned, scan{DB: name, AddedAt: end, Reached: couch.Beginning})
	}
	slog.Info("new rule: documents that match it already will not fire it", "db", rule.Entry, "rule", rule.Name)
	r.Rev, err = b.db.Save(ctx, r)
	return err
}

func (b *Baselines) scanPage(ctx context.Context, rule string, selector couch.Selector, s *scan) (more bool, err error) {
	db := b.couchDB.DB(s.DB)
	page, err := db.Changes(ctx, s.Reached, selector, 0)
	if couch.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	ids := make([]string, len(page.Changes))
	for i, change := range page.Changes {
		ids[i] = change.ID
	}
	recent, err := db.ChangedSince(ctx, s.AddedAt, ids)
	if err != nil {
		return false, err
	}
	// A first revision written during the scan is new. A later one may be an edit of an old document, and of
	// the two possible mistakes, mailing a past customer is the one that cannot be undone.
	entered := map[string]bool{}
	for _, change := range recent {
		entered[change.ID] = couch.Generation(change.Rev) == 1
	}
	var old []Match
	for _, id := range ids {
		if !entered[id] {
			old = append(old, Match{DB: s.DB, Rule: rule, Doc: id})
		}
	}
	s.Reached = page.End
	return page.More, b.markOld(ctx, old)
}

// KeepOnly forgets every other rule, so that one that is removed and later added again gets a new baseline.
func (b *Baselines) KeepOnly(ctx context.Context, rules []Rule) error {
	type revision struct {
		Rev string `json:"rev"`
	}
	rows, err := couch.View[string, revision](ctx, b.db, "", couch.Range{Start: recordPrefix, End: recordPrefix + "z"})
	if err != nil {
		return err
	}
	for _, row := range rows {
		if slices.ContainsFunc(rules, func(rule Rule) bool { return rule.recordID() == row.ID }) {
			continue
		}
		if _, err := b.db.Save(ctx, map[string]any{"_id": row.ID, "_rev": row.Value.Rev, "_deleted": true}); err != nil {
			return fmt.Errorf("forget a removed rule: %w", err)
		}
	}
	return nil
}
