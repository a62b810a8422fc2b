package worker

import (
	"context"
	"slices"

	"couchbell/shared/core"
)

// lookUp returns those of the candidates' runs that the ledger has.
//
// It does not ask for a new document that has come alone, as that would be a tenth of its wait. If the run exists after
// all, its first write conflicts as in any race, and the next visit asks. A cluster's copy that lags would take the write.
func (b *batch) lookUp(ctx context.Context, p *page, candidates []task) (map[string]core.Run, error) {
	var ids []string
	isAlone := len(p.docs) == 1 && p.visit == 1
	if !isAlone || slices.ContainsFunc(candidates, task.needsLookup) || !b.Ledger.HasOneCopy(ctx) {
		for _, t := range candidates {
			ids = append(ids, t.run.ID)
		}
	}
	return b.Ledger.Load(ctx, ids)
}

func (t task) needsLookup() bool {
	isLikelyNew := t.run.State != "" && isOfNewDocument(t.ref) && t.doc.tree.Current().Rev() == t.ref.Rev
	// A sequence is stored, and recipients are counted, before the write that would conflict.
	hasEarlierWrite := len(t.doc.sequences) > 0 || (t.doc.entry != nil && t.doc.entry.Limit != core.Limit{})
	return !isLikelyNew || hasEarlierWrite
}
