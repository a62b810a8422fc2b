package ledger

import "context"

// Known says which of the runs exist, more cheaply than Load.
func (l *Ledger) Known(ctx context.Context, ids []string) (map[string]bool, error) {
	return l.db.Existing(ctx, ids)
}

// Created is when the ledger's database was created, in Unix seconds. It changes if the ledger is lost or restored.
func (l *Ledger) Created(ctx context.Context) (int64, error) {
	info, err := l.db.Info(ctx)
	return info.Created, err
}

// HasOneCopy reports whether CouchDB is known to keep each run only once. Its first answer stands.
func (l *Ledger) HasOneCopy(ctx context.Context) bool {
	if l.copies.Load() == 0 {
		info, _ := l.db.Info(ctx) // A failure leaves it unknown.
		l.copies.Store(info.Cluster.Copies)
	}
	return l.copies.Load() == 1
}
