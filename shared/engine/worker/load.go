package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/branch"
)

// task is one run with all that has been read for it.
type task struct {
	ref core.Ref
	doc *document
	// run is as the ledger has it, or else as it is to be created. If it has no state, it is not to be created.
	run    core.Run
	source core.Source
	// rule is nil for a request, and for a rule that is not in the configuration.
	rule *core.Rule
	// current is the revision that stands as core.Current, if one does. For a request it may be on a losing branch.
	current couch.Object
	// hasNextTurn is set if a later run of its sequence waits for this one.
	hasNextTurn bool

	results *branch.Writer
	// leavePage and detach have the page, and the batch, go on without this run.
	leavePage, detach func()
}

// load returns a task for each distinct run that the page's references stand for. What it cannot load it hands back.
func (b *batch) load(ctx context.Context, p *page) []task {
	candidates := make([][]task, len(p.docs))
	b.eachDocument(ctx, p, func(i int, doc *document) (err error) {
		candidates[i], err = b.identify(ctx, doc, p.lag)
		return err
	})

	stored, err := b.lookUp(ctx, p, slices.Concat(candidates...))

	tasks := make([][]task, len(p.docs))
	sequences := b.Ledger.SequenceWriter()
	b.eachDocument(ctx, p, func(i int, doc *document) error {
		if err != nil {
			return err
		}
		found, err := b.assess(ctx, candidates[i], stored, p.lag)
		if err == nil {
			err = b.admit(ctx, doc, found, stored, sequences)
		}
		if err == nil && len(found) == 0 {
			err = b.repair(ctx, doc)
		}
		if err == nil {
			tasks[i] = found
		}
		return err
	})
	return slices.Concat(tasks...)
}

// eachDocument works on the page's documents at once, and takes those for which that fails out of the page.
func (b *batch) eachDocument(ctx context.Context, p *page, work func(i int, doc *document) error) {
	var working sync.WaitGroup
	for i, doc := range p.docs {
		if doc == nil {
			continue
		}
		working.Go(func() {
			err := work(i, doc)
			if err != nil {
				p.docs[i] = nil
			}
			if !lostRace(err) {
				b.handBack(err, doc.refs...)
				return
			}
			for _, ref := range doc.refs {
				b.revisit(ctx, ref, p.visit+1)
			}
		})
	}
	working.Wait()
}

// lostRace reports whether someone else has written what was about to be, so that all must be read again.
func lostRace(err error) bool { return couch.IsConflict(err) || errors.Is(err, couch.ErrNoQuorum) }

// identify lists the distinct runs that a document's references may stand for, each as it would be created.
func (b *batch) identify(ctx context.Context, doc *document, lag *lagCheck) (tasks []task, _ error) {
	if doc.unreadable != nil {
		slog.Error("a document cannot be read", "db", doc.db.Name, "id", doc.id, "error", doc.unreadable)
	}
	// One that names its run comes first, as it may be that run's release. Then the earliest revision is the one to act on.
	slices.SortStableFunc(doc.refs, func(a, b core.Ref) int { return cmp.Or(cmp.Compare(b.Run, a.Run), couch.CompareRevs(a.Rev, b.Rev)) })
	for _, ref := range doc.refs {
		if err := cmp.Or(doc.checkLoss(ref), lag.ofChange(doc, ref)); err != nil {
			return nil, err
		}
		runs, err := b.runsOf(ctx, doc, ref, lag)
		if err != nil {
			return nil, err
		}
		if ref.Run != "" {
			runs = append(runs, core.Run{ID: ref.Run})
		}
		for _, run := range runs {
			if same := slices.IndexFunc(tasks, func(t task) bool { return t.run.ID == run.ID }); same < 0 {
				tasks = append(tasks, task{ref: ref, doc: doc, run: run})
			} else if tasks[same].run.State == "" {
				tasks[same].run = run
			}
		}
	}
	return tasks, nil
}

func (b *batch) runsOf(ctx context.Context, doc *document, ref core.Ref, lag *lagCheck) ([]core.Run, error) {
	switch rule, _ := doc.rule(ref.StableRule()); {
	case rule != nil && rule.EveryChange:
		return b.sequenceRuns(ctx, doc, ref, rule, lag)
	case ref.Run != "":
		return nil, nil
	case ref.Rule != "":
		return b.ruleRuns(ctx, doc, ref, rule)
	}
	return b.requestRuns(ctx, doc, ref)
}

// assess puts the ledger's runs in the place of new ones, and says how the document stands towards each.
func (b *batch) assess(ctx context.Context, candidates []task, stored map[string]core.Run, lag *lagCheck) (tasks []task, err error) {
	for _, t := range candidates {
		matched := t.run.DocRev
		if run, ok := stored[t.run.ID]; ok {
			t.run = run
		} else if t.run.State == "" {
			continue
		} else if t.run.DocRev, err = b.firstMatch(ctx, t); err != nil {
			return nil, err
		}
		if t.run.Rule != "" {
			t = assessRule(t)
		} else if t, err = b.assessRequest(ctx, t); err != nil {
			return nil, err
		}
		t.source.DB, t.source.Rev, t.source.Named = t.doc.db.Name, t.doc.tree.EditBehind(t.current.Rev()), t.ref.Run == t.run.ID
		if t.source.Matched, err = b.revivingMatch(ctx, t, matched); err != nil {
			return nil, err
		}
		if action := b.actions[t.run.Action]; action != nil && t.run.State == core.Running {
			t.source.InDoubt = action.InDoubt("the worker stopped before it could record the result")
		}
		if t.doc.unreadable != nil {
			t.source.Standing, t.source.Refusal = core.Overtaken, fmt.Errorf("the document cannot be read: %w", t.doc.unreadable)
		}
		if err := lag.ofRun(t); err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// standing is that of a document towards a run, given whether any of its revisions stands as current.
func (d *document) standing(isCurrent bool) core.Standing {
	switch {
	case d.noDatabase:
		return core.NoDatabase
	case isCurrent:
		return core.Current
	case d.tree.Current() == nil:
		return core.Deleted
	}
	return core.Overtaken
}

// revision reads one revision, deleted or not. It is nil if compaction has removed it.
func (b *batch) revision(ctx context.Context, doc *document, rev string) (couch.Object, error) {
	if current := doc.tree.Current(); current != nil && (current.Rev() == rev || doc.tree.EditBehind(current.Rev()) == rev) {
		return current, nil
	}
	if doc.noDatabase || rev == "" {
		return nil, nil
	}
	defer b.queries.hold()()
	found, err := doc.db.Read(ctx, couch.Key{ID: doc.id, Rev: rev})
	return bodyOf(found), err
}

func bodyOf(found couch.Found) couch.Object {
	return slices.Concat(found.Leaves, found.Tombstones, []couch.Object{nil})[0]
}
