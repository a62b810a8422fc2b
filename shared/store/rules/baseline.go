package rules

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"couchbell/shared/couch"
)

const (
	baselinePrefix = "baseline:"
	// PartSize is how many documents' marks are worth storing together.
	PartSize = 5000
)

// Baseline has the marks of one database's documents, for all its rules together.
//
// A position in the feed would not do: an edit moves an old document past it, and a rewind forgets it.
type Baseline struct {
	baselineDoc
	store *Store
	table table
	// unsaved lists the documents whose rows have changed since they were stored.
	unsaved []DocKey
}

type baselineDoc struct {
	ID      string `json:"_id"`
	Rev     string `json:"_rev,omitempty"`
	Deleted bool   `json:"_deleted,omitempty"`
	Format  int    `json:"format"`
	DB      string `json:"db"`
	Ledger  int64  `json:"ledger"`
	// Rules are those of the database's entry, in their order, and then its requests.
	Rules []Definition `json:"rules"`
	// Parts names the documents that hold the marks. A later one overrides an earlier one.
	Parts []string `json:"parts,omitempty"`
}

func (s *Store) loadBaseline(ctx context.Context, db string) (*Baseline, error) {
	b := &Baseline{store: s, baselineDoc: baselineDoc{ID: baselinePrefix + couch.Digest(db), Format: format, DB: db}}
	if err := s.state.Get(ctx, b.ID, &b.baselineDoc); err != nil && !couch.IsNotFound(err) {
		return nil, fmt.Errorf("read the baseline of %s: %w", db, err)
	}
	return b, readable(b.ID, b.Format)
}

// Baseline loads that of a database in which the plan is in force.
func (p *Plan) Baseline(ctx context.Context, db string) (*Baseline, error) {
	b, err := p.store.loadBaseline(ctx, db)
	if err != nil {
		return nil, err
	}
	if b.Rev == "" {
		b.Rules = p.rulesOf(db)
	}
	if !slices.EqualFunc(b.Rules, p.rulesOf(db), Definition.servesFor) {
		return nil, errors.New("another poller has since put other rules in force here; stop the one whose configuration is outdated")
	}
	return b, b.loadMarks(ctx)
}

// IsOld reports whether a document never fires a rule, as it matched before the rule existed. For a rule that is not in
// force yet, nothing is known to be.
func (s *Store) IsOld(ctx context.Context, db, ruleID, doc string) (bool, error) {
	b, err := s.loadBaseline(ctx, db)
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(b.Rules, func(rule Definition) bool { return rule.ID == ruleID })
	if i >= 0 {
		if err := b.loadMarks(ctx); err != nil || b.Marks(KeyOf(doc))[i].Kind == Old {
			return err == nil, err
		}
	}
	if b.Rev != "" && (i < 0 || !b.Rules[i].Marked) {
		return false, nil
	}
	marked, err := s.state.Existing(ctx, []string{formerMarkID(db, ruleID, doc)})
	return len(marked) > 0, err
}

// columns lists those in use: one for each rule, and then the ones that scans still consult.
func (b *Baseline) columns() []string {
	columns := make([]string, len(b.Rules))
	for i, rule := range b.Rules {
		if columns[i] = rule.Column; rule.Scan == nil {
			continue
		}
		if rule.Scan.Previous != nil {
			columns = append(columns, rule.Scan.Previous.Column)
		}
		if rule.Scan.SnapshotColumn != "" {
			columns = append(columns, rule.Scan.SnapshotColumn)
		}
	}
	return columns
}

func (b *Baseline) partPrefix() string { return "marks:" + couch.Digest(b.DB) + ":" }

func (b *Baseline) partIDs() (ids []string) {
	for _, name := range b.Parts {
		ids = append(ids, b.partPrefix()+name)
	}
	return ids
}

// dropMissingParts is for a baseline that may be from a backup, which copies documents one by one while a scan replaces
// them. It is safe only with a scan for a lost ledger, which holds a document that has lost its mark.
func (b *Baseline) dropMissingParts(ctx context.Context) error {
	existing, err := b.store.state.Existing(ctx, b.partIDs())
	if err == nil {
		b.Parts = slices.DeleteFunc(b.Parts, func(name string) bool { return !existing[b.partPrefix()+name] })
	}
	return err
}

func (b *Baseline) loadMarks(ctx context.Context) error {
	b.table = table{columns: b.columns()}
	return b.store.state.ReadPages(ctx, couch.Keys(b.partIDs()), func(page []couch.Found) error {
		for _, found := range page {
			if err := b.table.add(found.Winner()); err != nil {
				return fmt.Errorf("read the marks of %s in %s: %w", b.DB, found.Key.ID, err)
			}
		}
		return nil
	})
}

// Marks returns a document's mark for each of Rules.
func (b *Baseline) Marks(doc DocKey) []Mark {
	row, marks := b.table.get(doc), make([]Mark, len(b.Rules))
	for i := range marks {
		marks[i] = row[i].mark()
	}
	return marks
}

// IsScanning reports whether any of Rules has a Scan.
func (b *Baseline) IsScanning() bool {
	return slices.ContainsFunc(b.Rules, func(rule Definition) bool { return rule.Scan != nil })
}

// BeginScan notes how far the feed has read, and whether that was with a state database that is lost, before the
// checkpoint forgets both.
func (b *Baseline) BeginScan(ctx context.Context, read string, stateLost bool) error {
	changed := false
	for _, rule := range b.Rules {
		if rule.Scan != nil && rule.Scan.Read == "" {
			rule.Scan.Read, rule.Scan.StateLost, changed = read, stateLost, true
		}
	}
	if !changed {
		return nil
	}
	return b.saveDoc(ctx)
}

// Record marks a document for each rule that has a Scan, unless it has been. See is given the index of the rule, and
// adds to what the baseline knows.
func (b *Baseline) Record(doc DocKey, see func(rule int, known DocAtChange) DocAtChange) {
	row := b.table.get(doc)
	for i, rule := range b.Rules {
		if rule.Scan == nil || row[i] != 0 {
			continue
		}
		known := DocAtChange{Snapshot: row[slices.Index(b.table.columns, rule.Scan.SnapshotColumn)].snapshot()}
		if previous := rule.Scan.Previous; previous != nil && previous.Column != "" {
			known.Prior = row[slices.Index(b.table.columns, previous.Column)].mark()
		}
		// What a request's old revision said does not matter, nor whether it is still there.
		if rule.ID != Requests {
			known = see(i, known)
		}
		row[i] = rule.MarkFor(known).cell()
	}
	b.update(doc, row)
}

func (b *Baseline) update(doc DocKey, row []cell) {
	if !slices.Equal(row, b.table.get(doc)) {
		b.table.set(doc, row)
		b.unsaved = append(b.unsaved, doc)
	}
}

// Unsaved counts the documents that have been marked since the last Save.
func (b *Baseline) Unsaved() int { return len(b.unsaved) }

// Save stores the new marks. After a failure of it, of TakeSnapshot or of FinishScan, the baseline must be loaded again.
func (b *Baseline) Save(ctx context.Context) error {
	if len(b.unsaved) == 0 {
		return nil
	}
	return b.saveWith(ctx, b.unsaved)
}

// FinishScan puts the rules that had a Scan in force, and gives back the room of what only the scan needed.
func (b *Baseline) FinishScan(ctx context.Context) error {
	for i := range b.Rules {
		b.Rules[i].Scan = nil
	}
	b.table.keepFirst(len(b.Rules))
	return b.rewrite(ctx)
}

// rewrite replaces all parts, and with no rule left deletes the baseline.
func (b *Baseline) rewrite(ctx context.Context) error {
	// Listed before the save, these are no part of any baseline after it. Some may be the leavings of a crash.
	type revision struct {
		Rev string `json:"rev"`
	}
	stale, err := couch.View[string, revision](ctx, b.store.state, "", couch.Range{Start: b.partPrefix(), End: b.partPrefix() + "z"})
	if err != nil {
		return err
	}
	b.Parts, b.Deleted = nil, len(b.Rules) == 0
	if err := b.saveWith(ctx, slices.Collect(maps.Keys(b.table.rows))); err != nil {
		return err
	}
	tombstones := make([]any, len(stale))
	for i, row := range stale {
		tombstones[i] = couch.Key{ID: row.ID, Rev: row.Value.Rev}.Tombstone()
	}
	return b.store.state.SaveUnlessBeaten(ctx, tombstones...)
}

func (b *Baseline) saveWith(ctx context.Context, docs []DocKey) error {
	for chunk := range slices.Chunk(docs, 2*PartSize) {
		name := rand.Text()[:12]
		if _, err := b.store.state.Save(ctx, b.table.part(b.partPrefix()+name, chunk)); err != nil {
			return fmt.Errorf("save the marks of %s: %w", b.DB, err)
		}
		b.Parts = append(b.Parts, name)
	}
	b.unsaved = nil
	return b.saveDoc(ctx)
}

func (b *Baseline) saveDoc(ctx context.Context) error {
	rev, err := b.store.state.Save(ctx, b.baselineDoc)
	if err != nil {
		return fmt.Errorf("save the baseline of %s: %w", b.DB, err)
	}
	b.Rev = rev
	return nil
}
