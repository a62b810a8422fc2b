package feed

import (
	"context"
	"math"
	"slices"
	"strings"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/branch"
	"couchbell/shared/store/rules"
)

const heldInDoubt = "Couchbell cannot tell whether this is older than the rule, or has fired it before. " +
	"`couchbell rules resume` runs what the rule holds, and `--discard` cancels it."

// pageRefs are the references that a page of changes gives.
type pageRefs struct {
	all  []core.Ref
	docs []*document
	// isLive is set if no other cursor will come by these documents for the same subscribers.
	isLive bool
}

func (f *feed) refsOf(ctx context.Context, c *cursor, changes []couch.Change) (refs pageRefs, err error) {
	if f.entry == nil {
		for _, change := range changes {
			refs.all = append(refs.all, core.Ref{DB: f.db.Name, ID: change.ID, Rev: change.Rev})
		}
		return refs, nil
	}
	served := slices.DeleteFunc(slices.Clone(f.subscribers), func(s subscriber) bool { return !c.serves(s) })
	isScan := f.scan != nil && c == f.main
	refs.isLive = c == f.live || (f.live == nil && !isScan)
	if refs.docs, err = f.readDocuments(ctx, changes, func(id string) int { return f.floor(served, id) }, refs.isLive); err != nil {
		return refs, err
	}
	if isScan {
		if err := f.markOld(ctx, refs.docs); err != nil {
			return refs, err
		}
	}
	if err := f.reportUnreadable(ctx, refs.docs); err != nil {
		return refs, err
	}
	for _, doc := range refs.docs {
		refs.all = append(refs.all, f.documentRefs(served, doc, isScan)...)
	}
	refs.all, err = rules.WithoutMarked(ctx, f.poller.State, refs.all, func(ref core.Ref) bool { return f.subscriberOf(ref).Marked })
	if isScan && err == nil {
		refs.all = f.withoutRepeats(ctx, refs.all)
	}
	return refs, err
}

// floor is the generation up to which no subscriber needs a document's ancestors.
func (f *feed) floor(served []subscriber, id string) int {
	key, lowest := rules.KeyOf(id), math.MaxInt32
	marks := f.baseline.Marks(key)
	for _, s := range served {
		switch mark := marks[s.index]; {
		case s.Scan != nil && mark == rules.Mark{}:
			lowest = min(lowest, floorOfUnmarked(f.baseline.Snapshot(key, s.index)))
		case mark.Kind == rules.Overtaken:
			return 0
		case mark.Kind != rules.Old:
			lowest = min(lowest, mark.Floor)
		}
	}
	return lowest
}

// reportUnreadable has the health say that rules may have missed a document. Its next readable revision is judged as usual.
func (f *feed) reportUnreadable(ctx context.Context, docs []*document) error {
	found := false
	for _, doc := range docs {
		if doc.unreadable != nil && len(f.entry.Rules) > 0 {
			f.log.Error("no rule can judge a document", "id", doc.id, "error", doc.unreadable)
			found = true
		}
	}
	if !found {
		return nil
	}
	defer f.poller.noticesDue.Store(true)
	return f.poller.plan.ReportUnreadable(ctx, f.entry.Name)
}

func (f *feed) documentRefs(served []subscriber, doc *document, isScan bool) (refs []core.Ref) {
	plain := core.Ref{DB: f.db.Name, ID: doc.id, Rev: doc.winner().rev}
	if doc.unreadable != nil {
		if f.entry.Allow != nil {
			// The worker says why it cannot run.
			refs = append(refs, plain)
		}
		return refs
	}
	marks, writes := f.baseline.Marks(rules.KeyOf(doc.id)), false
	for _, s := range served {
		mark := marks[s.index]
		if s.Scan != nil && !isScan {
			// These are the requests, which the scan has yet to mark.
			mark = rules.Mark{Floor: doc.winner().generation}
		}
		if writes = writes || s.rule == nil || s.rule.Save != ""; s.rule != nil {
			refs = append(refs, s.ruleRefs(f.forRule(plain, s), doc, mark)...)
			continue
		}
		for _, rev := range doc.overtakenRequests(mark) {
			refs = append(refs, core.Ref{DB: plain.DB, ID: plain.ID, Rev: rev})
		}
	}
	if writes && (doc.hasResultBesideRival() || (f.entry.Allow != nil && doc.winner().asks(isScan))) {
		plain.Rivals = doc.rivalRevs()
		refs = append(refs, plain)
	}
	return refs
}

// asks is false for the echo of a result, which would cost a message and a second reading for each run. A result that
// a person has saved may be outdated, but a scan comes by every result there has been, and takes all for echoes.
func (r revision) asks(isScan bool) bool {
	isEcho := r.request.shown.Final() && (isScan || branch.IsOwnRev(r.rev))
	return r.request.present && !isEcho
}

// rivalRevs lets a worker on a cluster wait until it too can see the leaves that matter.
func (d *document) rivalRevs() string {
	var revs []string
	for _, rival := range d.rivals {
		if rival.deleted || rival.request.present {
			revs = append(revs, rival.rev)
		}
	}
	return strings.Join(revs, " ")
}

// overtakenRequests returns a revision for each request that the document made and no longer shows, unless someone has
// answered it.
func (d *document) overtakenRequests(mark rules.Mark) (revs []string) {
	answered := map[string]bool{d.winner().request.run: true, "": true}
	line := d.unseen()
	for i, r := range line {
		// What another tool has finished names no run of ours, so it is taken to be the request before it.
		finishedElsewhere := i+1 < len(line) && line[i+1].request.present && line[i+1].request.run == ""
		if r.request.shown != "" || finishedElsewhere {
			answered[r.request.run] = true
		}
	}
	for _, r := range line {
		if fires, _ := mark.Admits(r.generation, false); fires && !answered[r.request.run] {
			revs, answered[r.request.run] = append(revs, r.rev), true
		}
	}
	return revs
}

// forRule adds to a reference all that a worker needs if the rule or the ledger is gone by the time that it arrives.
func (f *feed) forRule(ref core.Ref, s subscriber) core.Ref {
	if ref.Rule, ref.EveryChange = s.rule.Name, s.rule.EveryChange; s.ID != s.rule.Name {
		ref.RuleID = s.ID
	}
	if s.rule.Key != "" {
		ref.Key, ref.Save = s.rule.Key, s.rule.Save
	}
	if !s.Repeatable {
		ref.Ledger = f.poller.created[0]
	}
	return ref
}

// ruleRefs returns the references that a document gives for one rule, the earliest first.
func (s subscriber) ruleRefs(ref core.Ref, doc *document, mark rules.Mark) (refs []core.Ref) {
	winner := doc.winner()
	if !s.rule.EveryChange && min(doc.seen, winner.generation-1) > mark.Floor {
		ref.Earliest = mark.Floor + 1
	}
	add := func(r revision, held bool) {
		if ref.Rev, ref.Hold = r.rev, ""; held {
			ref.Hold = heldInDoubt
		}
		refs = append(refs, ref)
	}
	for _, r := range doc.unseen() {
		if fires, held := mark.Admits(r.generation, r.rev == winner.rev); fires && r.matches[s.index] {
			if add(r, held); s.rule.Key != "" && ref.Earliest == 0 {
				// The next match may have the same key, and reach a worker in another batch.
				ref.Earliest = r.generation
			}
		}
	}
	switch {
	case s.rule.EveryChange:
		fires, held := mark.Admits(winner.generation, false)
		if len(refs) == 0 && (!s.OnDelete || !fires || !s.mayHaveStoppedMatching(doc, mark)) {
			return nil
		}
		// The worker reads the revisions itself, and keeps them in order.
		refs, ref.Since, ref.OnDelete = nil, min(mark.Floor, winner.generation-1), s.OnDelete && !winner.matches[s.index]
		add(winner, held)
	case s.rule.Key == "" && len(refs) > 1:
		first := max(0, slices.IndexFunc(refs, func(ref core.Ref) bool { return ref.Hold == "" }))
		refs = refs[first : first+1]
	}
	return refs
}

func (s subscriber) mayHaveStoppedMatching(doc *document, mark rules.Mark) bool {
	ancestors := doc.line[:len(doc.line)-1]
	if len(ancestors) == 0 {
		// The database has forgotten its history.
		return doc.winner().generation > 1
	}
	// A branch that matched may have been the winner until now.
	return len(doc.rivals) > 0 || slices.ContainsFunc(ancestors, func(r revision) bool {
		return r.generation >= max(doc.seen, mark.Floor) && (r.gone || r.matches[s.index])
	})
}

func (f *feed) subscriberOf(ref core.Ref) subscriber {
	return f.subscribers[slices.IndexFunc(f.subscribers, func(s subscriber) bool { return s.ID == ref.StableRule() })]
}

// remember notes what has been sent.
func (f *feed) remember(refs pageRefs) {
	for _, doc := range refs.docs {
		winner := doc.winner()
		if refs.isLive && !winner.gone {
			f.poller.seen.put(f.seed, doc.id, winner.rev)
		}
		if len(doc.rivals) > 0 || (winner.generation > 1 && !branch.IsOwnRev(winner.rev)) {
			f.noteEdit(doc.id)
		}
	}
}

// knownRuns reports for which of some references the ledger has a run. That cannot be said for a rule with a key, whose
// value only a worker knows, nor while the ledger fails, which must not stop a feed.
func (f *feed) knownRuns(ctx context.Context, refs []core.Ref) map[core.Ref]bool {
	ids := make([]string, len(refs))
	for i, ref := range refs {
		rev := ""
		if f.subscriberOf(ref).rule.EveryChange {
			rev = ref.Rev
		}
		ids[i] = core.RuleRun(ref.DB, ref.StableRule(), ref.ID, rev)
	}
	stored, err := f.poller.Ledger.Known(ctx, ids)
	if err != nil && ctx.Err() == nil {
		f.faults.note(f.log.With("job", "known runs"), err)
	}
	known := map[core.Ref]bool{}
	for i, ref := range refs {
		known[ref] = stored[ids[i]] && f.subscriberOf(ref).rule.Key == ""
	}
	return known
}
