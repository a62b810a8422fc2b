package rules

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

const (
	appliedID = "applied"
	// parallelDatabases keeps the moment at which a rule is added short, however many databases it has.
	parallelDatabases = 8

	ledgerLost = "The ledger was lost or replaced, so Couchbell cannot tell which documents have fired their rules. What they would " +
		"set off is held: `couchbell rules resume --discard` cancels it, and without `--discard` it runs, perhaps for the second time."
	stateLost = "Couchbell's state database was lost or replaced, and with it which rules were paused or renamed and which documents " +
		"are older than them. Runs that may be repeats are held. Look at `couchbell rules`, then resume a rule to clear this notice."
	pausedByLoss = "The rule %s of %s is paused, as it was holding runs when Couchbell's state database was lost. " +
		"`couchbell rules resume` runs them, and `--discard` cancels them."
	unreadable = "A document of %s cannot be read, so no rule has judged it. The log says which and why, and its next " +
		"readable revision is judged as usual. Resume a rule to clear this notice."
)

// Plan is the configuration as one poller has put it in force.
type Plan struct {
	store *Store
	// Identity changes if the state database is lost.
	Identity string
	wanted   applied
	last     applied
	// settled has the databases that Register has dealt with.
	settled map[string]bool
}

// applied is a configuration that has been put in force in every database. It stands for the baseline of each
// database of a pattern that has needed none.
type applied struct {
	ID      string                  `json:"_id"`
	Rev     string                  `json:"_rev,omitempty"`
	Format  int                     `json:"format"`
	Ledger  int64                   `json:"ledger"`
	Entries []string                `json:"entries"`
	Rules   map[string][]Definition `json:"rules"`

	// unfinished has the scans that 930ccb3 left, by database and rule.
	unfinished map[[2]string]*Scan
}

func (a applied) rulesOf(db string) []Definition {
	i := core.MatchingEntry(a.Entries, db)
	if i < 0 {
		return nil
	}
	rules := slices.Clone(a.Rules[a.Entries[i]])
	for i := range rules {
		rules[i].Scan = a.unfinished[[2]string{db, rules[i].ID}]
	}
	return rules
}

// Register gives each rule of the configuration its id, and fixes the moment at which it was added or changed in every
// database but those of patterns. Ledger is when the ledger's database was created, and countHeld counts its held runs by resource.
func (s *Store) Register(ctx context.Context, ledger int64, countHeld func(context.Context) (map[string]int, error)) (*Plan, error) {
	p := &Plan{store: s, settled: map[string]bool{}}
	var inherited []record
	err := s.state.Get(ctx, appliedID, &p.last)
	if couch.IsNotFound(err) {
		p.last, inherited, err = s.loadFormer(ctx)
	}
	if err != nil {
		return nil, err
	}
	known, err := s.update(ctx, func(stored *catalog) error {
		isFirst := stored.Identity == ""
		if isFirst {
			stored.Identity, stored.Rules = rand.Text(), inherit(inherited, stored.Rules)
		}
		if stored.Ledger != 0 && stored.Ledger != ledger {
			slog.Error(ledgerLost)
			stored.notify(ledgerLost)
		}
		stored.Ledger, stored.Rules = ledger, identify(stored.Rules, s.databases)
		// 930ccb3 could not pause a rule, and the index of its ledger may take long to build.
		if !isFirst || len(inherited) > 0 || len(stored.Rules) == 0 {
			return nil
		}
		held, err := countHeld(ctx)
		stored.pauseHolders(held)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.Identity = known.Identity
	p.wanted = applied{ID: appliedID, Rev: p.last.Rev, Format: format, Ledger: ledger, Entries: s.databases.Names(), Rules: definitions(s.databases, known.Rules)}

	rows, err := couch.View[string, json.RawMessage](ctx, s.state, "", couch.Range{Start: baselinePrefix, End: baselinePrefix + "z", IncludeDocs: true})
	for _, row := range rows {
		p.settled[couch.Field[string](row.Doc, "db")] = true
	}
	for _, entry := range s.databases.Entries {
		if !entry.IsPattern() {
			p.settled[entry.Name] = true
		}
	}
	if err != nil {
		return nil, err
	}
	return p, p.applyAll(ctx, slices.Collect(maps.Keys(p.settled)))
}

// pauseHolders is for a catalog that may replace one which was lost. The runs that a rule holds are all that is left of its pause.
func (c *catalog) pauseHolders(held map[string]int) {
	for i := range c.Rules {
		if rule := &c.Rules[i]; !rule.Paused && held[core.RuleResource(rule.Entry, rule.ID).Name] > 0 {
			rule.Paused, rule.Notice = true, fmt.Sprintf(pausedByLoss, rule.Name, rule.Entry)
		}
	}
}

// Finish does the same for the databases that the patterns stand for now. One that is created later has no old documents.
func (p *Plan) Finish(ctx context.Context, databases []string) error {
	if couch.Digest(p.last) == couch.Digest(p.wanted) {
		return nil
	}
	if err := p.applyAll(ctx, slices.DeleteFunc(slices.Clone(databases), func(db string) bool { return p.settled[db] })); err != nil {
		return err
	}
	if err := p.store.state.SaveUnlessBeaten(ctx, p.wanted); err != nil {
		return err
	}
	p.last = p.wanted
	return nil
}

func (p *Plan) applyAll(ctx context.Context, databases []string) error {
	var applying errgroup.Group
	applying.SetLimit(parallelDatabases)
	for _, db := range databases {
		applying.Go(func() error { return p.apply(ctx, db) })
	}
	return applying.Wait()
}

// apply orders the scans that one database needs, and gives back the room of the marks that it no longer does.
func (p *Plan) apply(ctx context.Context, db string) error {
	b, err := p.store.loadBaseline(ctx, db)
	if err != nil {
		return err
	}
	if b.Rev == "" {
		b.Rules, b.Ledger = p.last.rulesOf(db), p.last.Ledger
	}
	before, columns, stored := couch.Digest(b.baselineDoc), b.columns(), b.Rules
	isLedgerLost := b.Ledger != 0 && b.Ledger != p.wanted.Ledger
	if isLedgerLost {
		if err := b.dropMissingParts(ctx); err != nil {
			return err
		}
	}
	b.Rules = nil
	for _, wanted := range p.rulesOf(db) {
		b.Rules = append(b.Rules, wanted.following(stored, isLedgerLost))
	}
	b.Ledger = p.wanted.Ledger
	if err := p.fixMoment(ctx, b); err != nil {
		return err
	}
	switch kept := b.columns(); {
	case b.Rev != "" && couch.Digest(b.baselineDoc) == before:
		return nil
	case b.Rev == "" && (len(b.Rules) == 0 || (!p.settled[db] && !b.IsScanning())):
		return nil
	case len(b.Rules) == 0 || slices.ContainsFunc(columns, func(column string) bool { return !slices.Contains(kept, column) }):
		if err := b.loadMarks(ctx); err != nil {
			return err
		}
		return b.rewrite(ctx)
	}
	return b.saveDoc(ctx)
}

func (p *Plan) rulesOf(db string) []Definition {
	if p.store.databases.Find(db) == nil {
		return nil
	}
	return p.wanted.rulesOf(db)
}

// fixMoment gives new scans their place in the feed, or calls them off if the database has no documents.
func (p *Plan) fixMoment(ctx context.Context, b *Baseline) error {
	isNew := func(rule Definition) bool { return rule.Scan != nil && rule.Scan.At == "" }
	if !slices.ContainsFunc(b.Rules, isNew) {
		return nil
	}
	end, err := p.store.couchDB.DB(b.DB).UpdateSeq(ctx)
	// One database that CouchDB refuses to open must not hold up the others.
	if err != nil && couch.Status(err) == 0 {
		return err
	}
	isEmpty := couch.IsNotFound(err) || (err == nil && couch.Generation(end) == 0)
	for i := range b.Rules {
		switch rule := &b.Rules[i]; {
		case !isNew(*rule):
		case !isEmpty:
			rule.Scan.At = end
		case rule.Scan.Previous != nil:
			// Its marks stay, for the day when the database is restored.
			rule.Column, rule.Scan = rule.Scan.Previous.Column, nil
		default:
			rule.Column, rule.Scan = "", nil
		}
	}
	return nil
}

// ReportStateLost is for a feed whose checkpoint has another Identity.
func (p *Plan) ReportStateLost(ctx context.Context) error {
	_, err := p.store.update(ctx, func(stored *catalog) error {
		if !slices.Contains(stored.Notices, stateLost) {
			slog.Error(stateLost)
		}
		stored.notify(stateLost)
		return nil
	})
	return err
}

// ReportUnreadable is for a feed that has had to pass over a document. There is one notice for each entry of the
// configuration, however many documents and databases a stranger spoils.
func (p *Plan) ReportUnreadable(ctx context.Context, entry string) error {
	_, err := p.store.update(ctx, func(stored *catalog) error {
		stored.notify(fmt.Sprintf(unreadable, entry))
		return nil
	})
	return err
}
