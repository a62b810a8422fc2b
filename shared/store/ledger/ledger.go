// Package ledger stores every run, and is the only judge of whether something has been done.
package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// Ledger stores runs.
type Ledger struct {
	db *couch.DB
	// copies is 0 until HasOneCopy has had an answer.
	copies atomic.Int64
}

// Open returns the ledger in db.
func Open(db *couch.DB) *Ledger { return &Ledger{db: db} }

// Load returns those of the runs that exist.
func (l *Ledger) Load(ctx context.Context, ids []string) (map[string]core.Run, error) {
	found, err := l.leaves(ctx, ids)
	runs := map[string]core.Run{}
	var contested []branches
	for id, leaves := range found {
		if len(leaves) == 0 {
			continue
		}
		b := reconcile(leaves)
		if runs[id] = b.truth; len(b.losers) > 0 {
			contested = append(contested, b)
		}
	}
	for _, run := range l.repair(ctx, contested) {
		runs[run.ID] = run
	}
	return runs, err
}

// Reload is Load for a run that is known to exist.
func (l *Ledger) Reload(ctx context.Context, id string) (core.Run, error) {
	runs, err := l.Load(ctx, []string{id})
	if err == nil && len(runs) == 0 {
		err = fmt.Errorf("%w: %s", ErrNoRun, id)
	}
	return runs[id], err
}

// read returns the runs behind some rows of an index. They may be newer than their rows.
func (l *Ledger) read(ctx context.Context, index string, rows couch.Range) ([]core.Run, error) {
	rows.IncludeDocs = true
	found, err := couch.View[json.RawMessage, json.RawMessage](ctx, l.db, designName+"/"+index, rows)
	if err != nil {
		return nil, err
	}
	var docs []couch.Object
	for _, row := range found {
		if row.Doc != nil {
			docs = append(docs, row.Doc)
		}
	}
	return decodeAll(docs)
}
