package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"couchbell/shared/couch"
)

// Selector matches every document that Settle may have to look at.
func Selector() couch.Selector {
	return couch.Selector{"name": couch.Selector{"$type": "string"}}
}

// leaf is one revision of a template's document, without its bodies.
type leaf struct {
	couch.Key
	name      string
	number    int
	createdAt string
	content   string
}

// draft is the number of a document that has none yet.
const draft = -1

// Settle makes the histories right that the changed documents belong to, and returns the ids for which it failed.
// It writes only what is wrong, so its own writes come back through the feed and end there.
//
// It is safe to stop at any write and to run at several sites at once: content is copied before its old place is
// deleted, a copy says where it came from, and every site keeps the same one of several rivals.
func (r *Registry) Settle(ctx context.Context, ids []string) map[string]error {
	failed := map[string]error{}
	changed, err := r.leaves(ctx, ids)
	if err != nil {
		for _, id := range ids {
			failed[id] = err
		}
		return failed
	}
	byName := map[string][]leaf{}
	for _, l := range changed {
		byName[l.name] = append(byName[l.name], l)
	}
	for name, leaves := range byName {
		if err := r.settleName(ctx, name, leaves); err != nil {
			for _, l := range leaves {
				failed[l.ID] = err
			}
		}
	}
	return failed
}

func (r *Registry) leaves(ctx context.Context, ids []string) ([]leaf, error) {
	var leaves []leaf
	err := r.db.ReadPages(ctx, couch.Keys(ids), func(page []couch.Found) error {
		for _, found := range page {
			for _, doc := range found.Leaves {
				if l, ok := leafOf(doc); ok {
					leaves = append(leaves, l)
				}
			}
		}
		return nil
	})
	return leaves, err
}

func leafOf(doc couch.Object) (leaf, bool) {
	number, isVersion := numberOf(doc)
	if !isVersion {
		numbered := couch.Field[any](doc, "version") != nil
		if !numbered && couch.Field[*string](doc, "body") == nil {
			return leaf{}, false
		}
		if numbered || CheckName(nameOf(doc)) != nil {
			slog.Warn("left a document alone: its name is not a template name, or its version is not a whole number", "id", doc.ID())
			return leaf{}, false
		}
		number = draft
	}
	return leaf{
		Key: couch.Key{ID: doc.ID(), Rev: doc.Rev()}, name: nameOf(doc), number: number,
		createdAt: couch.Field[string](doc, "created_at"), content: contentOf(doc),
	}, true
}

// contentOf identifies all that a person put into a document, including fields and attachments of their own.
func contentOf(doc couch.Object) string {
	type attachment struct {
		Digest string `json:"digest"`
	}
	content := doc.Without("_id", "_rev", "_attachments", "version", "latest", "archived", "created_at", "adopted_from")
	if couch.Field[int](doc, "format") == versionFormat {
		content = content.Without("format")
	}
	return couch.Digest(content, couch.Field[map[string]attachment](doc, "_attachments"))
}

// earlierFirst is the same order at every site. Between copies of one document it follows CouchDB's own choice,
// which a later write can only confirm, so two sites never each delete the copy that the other keeps.
func earlierFirst(a, b leaf) int {
	return cmp.Or(strings.Compare(a.createdAt, b.createdAt), strings.Compare(a.content, b.content),
		strings.Compare(a.ID, b.ID), couch.CompareRevs(b.Rev, a.Rev))
}

func (r *Registry) settleName(ctx context.Context, name string, changed []leaf) error {
	rivals, err := r.rivals(ctx, name, changed)
	if err != nil {
		return err
	}
	var errs []error
	for _, number := range slices.Sorted(maps.Keys(rivals)) {
		leaves := slices.SortedFunc(slices.Values(rivals[number]), earlierFirst)
		for _, later := range leaves[1:] {
			if later.content == leaves[0].content {
				errs = append(errs, r.remove(ctx, later, number))
			} else {
				errs = append(errs, r.adopt(ctx, later))
			}
		}
	}
	// Drafts have no order but that of the feed.
	for _, l := range changed {
		if l.number == draft {
			errs = append(errs, r.adopt(ctx, l))
		}
	}
	return errors.Join(append(errs, r.settleLatest(ctx, name))...)
}

// rivals finds, for each changed number, every leaf that claims it: in the same document or under another id.
func (r *Registry) rivals(ctx context.Context, name string, changed []leaf) (map[int][]leaf, error) {
	rivals, known := map[int][]leaf{}, map[string]bool{}
	var keys []any
	for _, l := range changed {
		if known[l.ID] = true; l.number != draft {
			rivals[l.number], keys = append(rivals[l.number], l), append(keys, []any{name, l.number})
		}
	}
	if len(keys) == 0 {
		return rivals, nil
	}
	rows, err := couch.View[json.RawMessage, json.RawMessage](ctx, r.db, byNameView, couch.Range{Keys: keys})
	if err != nil {
		return nil, err
	}
	var others []string
	for _, row := range rows {
		if !known[row.ID] {
			known[row.ID], others = true, append(others, row.ID)
		}
	}
	leaves, err := r.leaves(ctx, others)
	for _, l := range leaves {
		if l.name == name && rivals[l.number] != nil {
			rivals[l.number] = append(rivals[l.number], l)
		}
	}
	return rivals, err
}

// settleLatest moves the flag to the highest version. If a publish overtakes it, that write brings it here again.
func (r *Registry) settleLatest(ctx context.Context, name string) error {
	rows, err := couch.View[string, couch.Object](ctx, r.db, latestView, couch.Range{Keys: []any{name}})
	if err != nil {
		return err
	}
	top, err := r.top(ctx, name)
	if err != nil || top == nil {
		return err
	}
	if !couch.Field[bool](top, "latest") {
		if _, err := r.db.Save(ctx, top.With("latest", true)); err != nil && !couch.IsConflict(err) {
			return err
		}
	}
	var outdated []string
	for _, row := range rows {
		if parse(row.Value).Number < parse(top).Number {
			outdated = append(outdated, row.ID)
		}
	}
	return r.db.ReadPages(ctx, couch.Keys(outdated), func(page []couch.Found) error {
		var unmarked []any
		for _, found := range page {
			if couch.Field[bool](found.Winner(), "latest") {
				unmarked = append(unmarked, found.Winner().With("latest", false))
			}
		}
		for _, saved := range r.db.SaveAll(ctx, unmarked) {
			if saved.Err != nil && !couch.IsConflict(saved.Err) {
				return saved.Err
			}
		}
		return nil
	})
}
