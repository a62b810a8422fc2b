package feed

import (
	"context"
	"slices"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// filter drops the first revisions that ask for nothing and match nothing. Any later revision may have
// overtaken one that did.
func (f *feed) filter(c *cursor) couch.Filter {
	if f.entry == nil {
		return couch.Filter{Selector: f.poller.Templates.Selector}
	}
	// CouchDB collates a dash before any digit, so this passes every revision but "1-…".
	wanted := []any{couch.Selector{"_rev": couch.Selector{"$gte": "10"}}}
	for _, s := range f.subscribers {
		switch {
		case !c.serves(s):
		case s.rule == nil:
			wanted = append(wanted, core.TriggerSelector())
		default:
			wanted = append(wanted, s.rule.When)
		}
	}
	return couch.Filter{Selector: couch.Selector{"$or": wanted}, AllLeaves: true}
}

// passesFilter is what CouchDB would make of the filter, for a document with one leaf.
func (f *feed) passesFilter(c *cursor, doc couch.Object) bool {
	return couch.Generation(doc.Rev()) > 1 || slices.ContainsFunc(f.subscribers, func(s subscriber) bool {
		if s.rule == nil {
			return c.serves(s) && couch.Field[couch.Object](doc, "trigger") != nil
		}
		return c.serves(s) && s.rule.Selector.Matches(doc)
	})
}

// readFiltered reads the cursor's next page. While most changes pass the filter it applies that itself, as CouchDB opens
// each document once to try a selector and again to send it.
func (f *feed) readFiltered(ctx context.Context, c *cursor, read reader, wait time.Duration) (couch.Page, error) {
	if c.mostPass {
		if page, err := f.db.AllChanges(ctx, c.Since, wait); err == nil {
			page.Changes = slices.DeleteFunc(page.Changes, func(change couch.Change) bool {
				return change.Doc != nil && !f.passesFilter(c, change.Doc)
			})
			return page, nil
		}
		c.mostPass = false
	}
	return read(ctx, c.Since, f.filter(c), wait)
}

// expectsMostToPass judges the page that is to come by the one before it, which began at since.
func (f *feed) expectsMostToPass(since string, page couch.Page) bool {
	// A surge goes on through a backlog, which plain documents must not seem to make.
	if f.entry == nil || len(f.surges.surging) > 0 || len(page.Changes) < largePage {
		return false
	}
	hadRoomForAll := page.Changes[len(page.Changes)-1].Doc != nil
	return hadRoomForAll && 2*len(page.Changes) > couch.Generation(page.End)-couch.Generation(since)
}
