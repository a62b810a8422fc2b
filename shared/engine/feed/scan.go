package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/selector"
	"couchbell/shared/store/rules"
)

// longestUnsaved bounds the part of a scan that a crash can waste.
const longestUnsaved = 5 * time.Second

// scan is the main cursor's first way through the database for the rules that are new there, or have changed. On it,
// each document is marked by the revision that it had at the moment of the change.
type scan struct {
	// previous has the former selector of each rule whose selector has changed, or nil if that cannot be judged.
	previous map[string]*selector.Selector
	total    int
}

func (f *feed) beginScan(ctx context.Context) (err error) {
	s := &scan{previous: map[string]*selector.Selector{}}
	if s.total, err = f.db.Pending(ctx, couch.Beginning); err != nil {
		return err
	}
	for _, rule := range f.subscribers {
		if rule.Scan != nil && rule.Scan.Previous != nil && couch.Digest(rule.Scan.Previous.When) != couch.Digest(rule.When) {
			s.previous[rule.ID] = compile(rule.Scan.Previous.When)
		}
	}
	if f.scan = s; f.main.Since == couch.Beginning {
		// To list the documents can take long, and nothing is relayed meanwhile.
		f.main.pending, f.main.behindSince = s.total, time.Now()
		f.showProgress()
	}
	if err := f.baseline.TakeSnapshot(ctx, f.db); err != nil {
		return err
	}
	f.ready()
	return nil
}

// compile returns nil for a selector that 930ccb3 left to CouchDB, and that is refused today.
func compile(text json.RawMessage) *selector.Selector {
	var when couch.Selector
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); decoder.Decode(&when) != nil {
		return nil
	}
	compiled, _ := selector.Compile(when)
	return compiled
}

func (s *scan) matchedBefore(rule subscriber, doc couch.Object, matches bool) bool {
	if s == nil {
		return matches
	}
	previous, changed := s.previous[rule.ID]
	return (!changed && matches) || (previous != nil && previous.Matches(doc))
}

// floorOfUnmarked is the generation above which a document's revisions are needed to mark it, and then to see what fires.
func floorOfUnmarked(then rules.Snapshot) int {
	if then.Uncertain || then.Unread {
		return 0
	}
	return then.Generation - 1
}

// atChange adds what the revision of a rule's moment says. If that is gone, the winner stands for it.
func (d *document) atChange(rule int, seen rules.DocAtChange) rules.DocAtChange {
	if seen.Generation == 0 {
		return seen
	}
	then := d.winner()
	if i := slices.IndexFunc(d.line, func(r revision) bool { return r.generation == seen.Generation && !r.gone }); i >= 0 {
		then = d.line[i]
	} else {
		seen.Uncertain = true
	}
	seen.Generation, seen.Deleted, seen.Matches, seen.Matched = then.generation, then.deleted, then.matches[rule], then.matched[rule]
	return seen
}

func (f *feed) markOld(ctx context.Context, docs []*document) error {
	formerlyOld, err := f.formerlyOld(ctx, docs)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		f.baseline.Record(rules.KeyOf(doc.id), func(rule int, known rules.DocAtChange) rules.DocAtChange {
			if formerlyOld[core.Ref{DB: f.db.Name, ID: doc.id, Rule: f.subscribers[rule].ID}] {
				known.Prior = rules.Mark{Kind: rules.Old}
			}
			return doc.atChange(rule, known)
		})
	}
	return nil
}

// formerlyOld looks up the marks of 930ccb3 for the rules that stop using them with this scan.
func (f *feed) formerlyOld(ctx context.Context, docs []*document) (map[core.Ref]bool, error) {
	old := map[core.Ref]bool{}
	var asked []core.Ref
	for _, s := range f.subscribers {
		if s.Scan == nil || s.Scan.Previous == nil || !s.Scan.Previous.Marked || s.Marked {
			continue
		}
		for _, doc := range docs {
			ref := core.Ref{DB: f.db.Name, ID: doc.id, Rule: s.ID}
			asked, old[ref] = append(asked, ref), true
		}
	}
	unmarked, err := rules.WithoutMarked(ctx, f.poller.State, asked, func(core.Ref) bool { return true })
	for _, ref := range unmarked {
		delete(old, ref)
	}
	return old, err
}

// withoutRepeats spares the workers the documents that fired a rule before it was changed, and have nothing new for it.
func (f *feed) withoutRepeats(ctx context.Context, refs []core.Ref) []core.Ref {
	mayRepeat := slices.DeleteFunc(slices.Clone(refs), func(ref core.Ref) bool {
		if ref.Rule == "" {
			return true
		}
		s := f.subscriberOf(ref)
		if s.Scan == nil || s.Scan.Previous == nil || s.rule.Schedule.At != "" {
			return true
		}
		then := f.baseline.Snapshot(rules.KeyOf(ref.ID), s.index)
		return then.Unread || then.Generation != couch.Generation(ref.Rev)
	})
	known := f.knownRuns(ctx, mayRepeat)
	return slices.DeleteFunc(refs, func(ref core.Ref) bool { return known[ref] })
}

// isWorthSaving keeps a quick scan from storing its marks in many small parts.
func (f *feed) isWorthSaving() bool {
	unsaved := f.baseline.Unsaved()
	return unsaved == 0 || unsaved >= rules.PartSize || time.Since(f.checkpoints.savedAt) > longestUnsaved
}

func (f *feed) finishScan(ctx context.Context) error {
	f.showProgress()
	if err := f.baseline.FinishScan(ctx); err != nil {
		f.reading = nil
		return err
	}
	f.progress.finishScans()
	f.scan, f.subscribers = nil, f.subscribe(f.baseline)
	f.surges.scanned(f.main.Since)
	return nil
}
