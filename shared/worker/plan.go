package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"couchbell/shared/baseline"
	"couchbell/shared/couch"
	"couchbell/shared/ledger"
	"couchbell/shared/queue"
	"couchbell/shared/trigger"
)

// task is one run with all that has been read for it.
type task struct {
	ref    queue.Ref
	db     *couch.DB
	writer *couch.Writer
	// doc is the latest revision seen, or nil if the document is gone.
	doc couch.Object
	run ledger.Run

	request trigger.Request
	// obstacle keeps the run from starting: a *trigger.Refusal, or errWithdrawn.
	obstacle error
	// when is the rule's selector.
	when couch.Selector
	// checkAge is set if a rule must not fire for a document that is older than itself.
	checkAge bool
}

var errWithdrawn = errors.New("the document, its trigger or its rule was changed or removed before this could run")

// plan finds the distinct runs that a page of references stands for, as the ledger has them.
func (b *batch) plan(ctx context.Context, refs []queue.Ref, docs []document) ([]*task, error) {
	var tasks []*task
	var ids []string
	planned := map[string]bool{}
	for i, ref := range refs {
		t, err := b.identify(ref, docs[i].current)
		b.leave(ref, err)
		if t != nil && !planned[t.run.ID] {
			planned[t.run.ID], tasks, ids = true, append(tasks, t), append(ids, t.run.ID)
		}
	}
	stored, err := b.Ledger.Load(ctx, ids)
	if err != nil {
		return nil, err
	}

	var matches []baseline.Match
	for _, t := range tasks {
		if run, ok := stored[t.run.ID]; ok {
			t.run = run
		} else if t.checkAge {
			matches = append(matches, t.match())
		}
	}
	old, err := b.Baselines.Old(ctx, matches)
	var kept []*task
	for _, t := range tasks {
		if t.run.Stored() || (t.ref.Run == "" && !old[t.match()]) {
			kept = append(kept, t)
		}
	}
	return kept, err
}

func (t *task) match() baseline.Match {
	return baseline.Match{DB: t.ref.DB, Rule: t.ref.Rule, Doc: t.ref.ID}
}

// identify returns the task for a reference, or nil if it calls for nothing.
func (b *batch) identify(ref queue.Ref, doc couch.Object) (*task, error) {
	t := &task{ref: ref, doc: doc}
	var configured bool
	if ref.Rule != "" {
		configured = b.identifyRule(t)
	} else {
		configured = b.identifyRequest(t)
	}

	switch {
	case ref.Run != "" && t.run.ID != ref.Run:
		t.run, t.obstacle = ledger.Run{ID: ref.Run}, errWithdrawn
	case !configured:
		// During a deployment the poller can be ahead. It has moved its checkpoint, so this must not be dropped.
		return nil, fmt.Errorf("this worker's configuration lacks what the poller sent for: database %q, rule %q", ref.DB, ref.Rule)
	case t.run.ID == "":
		return nil, nil //nolint:nilnil // as documented
	}
	return t, nil
}

func (b *batch) identifyRule(t *task) (configured bool) {
	entry := b.Config.Database(t.ref.DB)
	if entry == nil || entry.Rule(t.ref.Rule) == nil {
		return false
	}
	if t.doc != nil {
		rule, rev := entry.Rule(t.ref.Rule), ""
		if rule.EveryChange() {
			rev = trigger.EditBehind(t.ref.Rev, t.doc)
		}
		t.request, t.when, t.checkAge = rule.Request, rule.When, !rule.Backfill
		t.begin(cmp.Or(t.ref.Run, trigger.RuleRun(t.ref.DB, rule.Name, t.ref.ID, rev)), t.ref.Rev)
	}
	return true
}

func (b *batch) identifyRequest(t *task) (configured bool) {
	entry := b.Config.Database(t.ref.DB)
	if entry == nil || entry.Allow == nil {
		return false
	}
	// A document that shows its final result is the echo of our own write, or a replay.
	if asked, ok := trigger.Read(t.ref.DB, t.doc); ok && (!asked.Shown.Final() || t.ref.Run != "") {
		if t.request, t.obstacle = asked.Request(); t.obstacle == nil {
			t.obstacle = entry.Allow.Check(t.ref.DB, t.request)
		}
		t.begin(asked.Run, t.doc.Rev())
	}
	return true
}

// begin sets the run as it will be if the ledger does not know it yet.
func (t *task) begin(id, docRev string) {
	t.run = ledger.New(id, ledger.Subject{DB: t.ref.DB, Doc: t.ref.ID, DocRev: docRev, Rule: t.ref.Rule}, now())
	if t.obstacle == nil {
		t.run.Action, t.run.Target = t.request.Action()
		t.run.Due = max(t.run.Due, ledger.At(t.request.At))
	}
}
