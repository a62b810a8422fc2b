package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"couchbell/shared/couch"
	"couchbell/shared/trigger"
)

// document is a user's document as its people last left it.
type document struct {
	// current is the revision that wins once the outdated ones are gone, or nil if the document is.
	current couch.Object
	// outdated are branches of nothing but results, which an offline client's edit has overtaken.
	outdated []couch.Key
}

func untangle(ctx context.Context, db *couch.DB, found couch.Found) (document, error) {
	if !trigger.MayBeOutdated(found.Leaves) {
		return document{current: found.Winner()}, nil
	}
	found, err := db.ReadWithHistory(ctx, found.Key)
	var doc document
	for _, leaf := range found.Leaves {
		if trigger.IsOutdated(leaf, found.Leaves) {
			doc.outdated = append(doc.outdated, couch.Key{ID: leaf.ID(), Rev: leaf.Rev()})
		} else if doc.current == nil {
			doc.current = leaf.Without("_revisions")
		}
	}
	return doc, err
}

func reread(ctx context.Context, db *couch.DB, id string) (couch.Object, error) {
	found, err := db.Read(ctx, couch.Key{ID: id})
	if err != nil && !couch.IsNotFound(err) {
		return nil, err
	}
	doc, err := untangle(ctx, db, found)
	return doc.current, err
}

// prune deletes the outdated branches. It comes after the result has been written on the edit, so that the
// document survives an application that is at that moment deleting the edit as the conflict's loser.
func (d document) prune(ctx context.Context, db *couch.DB) error {
	for _, leaf := range d.outdated {
		err := db.SaveUnlessBeaten(ctx, leaf.Tombstone())
		switch {
		case couch.IsDenied(err):
			slog.Warn("an old result may hide an edit, as its branch may not be deleted", "db", db.Name, "id", leaf.ID, "error", err)
		case err != nil && !couch.IsNotFound(err) && !errors.Is(err, couch.ErrNoQuorum):
			return fmt.Errorf("delete an outdated result in %s: %w", db.Name, err)
		}
	}
	return nil
}
