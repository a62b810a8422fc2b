package registry

import (
	"context"
	"encoding/json"
	"log/slog"

	"couchbell/shared/couch"
)

// adopt makes a draft, or the later claim to a number, into the next version, and then removes it.
func (r *Registry) adopt(ctx context.Context, l leaf) error {
	found, err := r.db.ReadWithAttachments(ctx, l.Key)
	if err != nil || found.Winner() == nil {
		return err
	}
	origin := couch.Digest(l.name, l.number, l.content)
	if l.number == draft {
		origin = couch.Digest(l.Key)
	}

	keptAs := 0
	doc, created, err := r.add(ctx, l.name, found.Winner().With("adopted_from", origin), func(top couch.Object) (bool, error) {
		if latest := parse(top); top != nil && latest.Number > l.number && !latest.Archived && contentOf(top) == l.content {
			keptAs = latest.Number
			return false, nil
		}
		// This look comes after that at the top, so a copy made in between is either seen here or takes our number.
		copies, err := couch.View[string, json.RawMessage](ctx, r.db, adoptedView, couch.Range{Keys: []any{origin}, IncludeDocs: true})
		if len(copies) > 0 {
			keptAs = parse(copies[0].Doc).Number
		}
		return len(copies) == 0, err
	})
	if err != nil {
		return err
	}
	if created {
		keptAs = parse(doc).Number
		slog.Info("made a new version", "template", l.name, "version", keptAs, "from", l.ID)
	}
	return r.remove(ctx, l, keptAs)
}

// remove deletes a leaf whose content lives on as the version keptAs. After a conflict the feed brings it back.
func (r *Registry) remove(ctx context.Context, l leaf, keptAs int) error {
	tombstone := map[string]any{"_id": l.ID, "_rev": l.Rev, "_deleted": true, "kept_as": keptAs}
	if _, err := r.db.Save(ctx, tombstone); !couch.IsConflict(err) {
		return err
	}
	return nil
}
