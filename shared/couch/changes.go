package couch

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	// Beginning is the sequence before a database's first change.
	Beginning = "0"

	pageMatches = 1000
	pageScan    = 5000
	// CouchDB holds rows back until it has 1,490 bytes of them, so one milestone would arrive only at the end.
	milestones = 12
	// A proxy may hold back as much as 16 kB more. Each milestone slows the scan a little, so only a proxy gets these.
	milestonesBehindProxy = 128
)

// Filter says which changes are wanted.
type Filter struct {
	Selector Selector
	// AllLeaves has the selector tried on every leaf, deleted or not, and has documents come with their changes.
	// A few changes that do not match may come too.
	AllLeaves bool
}

// Change says that a document other than a design document has a new revision.
type Change struct {
	ID  string
	Rev string
	// Doc is that revision, if the filter has AllLeaves, the document has no other leaf that is live or matches, and the
	// page had room for it. Otherwise the document has to be read.
	Doc Object
}

// Page is a stretch of a database's feed.
type Page struct {
	Changes []Change
	// End is where the next page starts. It moves on even if nothing matched.
	End string
	// More reports that a backlog remains, and Pending is about how many changes it has, matching or not.
	More    bool
	Pending int
}

func (p *Page) add(filter Filter, rows ...feedRow) {
	for _, row := range rows {
		if (filter.AllLeaves || !row.Deleted) && row.isOrdinary() {
			p.Changes = append(p.Changes, Change{ID: row.ID, Rev: row.Changes[0].Rev, Doc: row.Doc})
		}
	}
}

// Changes returns the matches among the next few thousand changes, waiting up to wait for the database to change.
//
// A filtered feed cannot be bounded: its limit counts matches and its timeout counts idleness, so over many
// plain documents it reports no progress at all. An unfiltered request, which is cheap and does time out,
// therefore goes first, to wait and to measure the backlog.
func (db *DB) Changes(ctx context.Context, since string, filter Filter, wait time.Duration) (Page, error) {
	ahead, err := db.feed(ctx, waiting(unfiltered(since, pageScan), wait), struct{}{})
	switch {
	case err != nil:
		return Page{}, err
	case len(ahead.Results) == 0:
		return Page{End: since}, nil
	case len(ahead.Results) == pageScan:
		return filter.read(func(withDocs bool) (Page, error) { return db.matchesUpTo(ctx, since, filter, withDocs, ahead) })
	}
	return db.NextMatches(ctx, since, filter, 0)
}

// NextMatches returns the next page of matches, however far it has to look, waiting for about wait if there is none.
// It takes one request where Changes takes two, but all of it is lost if it is cut short. If wait ends while changes
// keep coming that do not match, the page is empty, ends where it began, and has More set.
func (db *DB) NextMatches(ctx context.Context, since string, filter Filter, wait time.Duration) (Page, error) {
	return filter.read(func(withDocs bool) (Page, error) {
		query, body := filter.request(since, withDocs)
		query.Set("seq_interval", strconv.Itoa(pageMatches))
		matches, err := db.timedFeed(ctx, waiting(query, wait), body, wait)
		switch {
		case errors.Is(err, errBusy):
			return Page{End: since, More: true}, nil
		case err != nil:
			return Page{}, err
		}
		return matches.page(since, filter), nil
	})
}

// AllChanges is NextMatches for a filter with AllLeaves that every change passes. It fails, without reading on, if a
// document is too deep or the page has no room for it.
func (db *DB) AllChanges(ctx context.Context, since string, wait time.Duration) (Page, error) {
	filter := Filter{AllLeaves: true}
	query, _ := filter.request(since, true)
	query.Del("filter")
	query.Set("seq_interval", strconv.Itoa(pageMatches))
	var all feedReply
	err := db.client.exchange(ctx, http.MethodPost, db.path("/_changes?"+waiting(query, wait).Encode()), struct{}{}, func(text io.Reader) error {
		rows := rowDecoder{json.NewDecoder(io.LimitReader(text, maxFeedDocBytes))}
		return all.decode(rows, func(row feedRow) { all.Results = append(all.Results, row) })
	})
	if err == nil && all.LastSeq == "" {
		err = errFeedBroke
	}
	return all.page(since, filter), err
}

func (r *feedReply) page(since string, filter Filter) Page {
	if len(r.Results) == 0 && Generation(r.LastSeq) == Generation(since) {
		// CouchDB has many spellings for one position.
		return Page{End: since}
	}
	page := Page{End: r.LastSeq, More: len(r.Results) == pageMatches, Pending: r.Pending}
	page.add(filter, r.Results...)
	return page
}

// matchesUpTo reads matches until it meets one of the last rows of ahead, which it lets through for their sequences' sake.
func (db *DB) matchesUpTo(ctx context.Context, since string, filter Filter, withDocs bool, ahead feedReply) (Page, error) {
	count := milestones
	if db.client.behindProxy.Load() {
		count = milestonesBehindProxy
	}
	var ids, revs []string
	for _, row := range ahead.Results[pageScan-count:] {
		ids, revs = append(ids, row.ID), append(revs, row.Changes[0].Rev)
	}
	// Selectors take some different ids for the same, which the revisions guard against.
	query, body := filter.request(since, withDocs, Selector{"_rev": Selector{"$in": slices.Compact(revs)}, "_id": Selector{"$in": ids}})
	// The short timeout also makes CouchDB write blank lines, by which it soon learns that we have left.
	query.Set("feed", "continuous")
	query.Set("timeout", "50")
	page := Page{More: true, Pending: ahead.Pending + pageScan - pageMatches}
	var last feedRow
	err := db.client.exchange(ctx, http.MethodPost, db.path("/_changes?"+query.Encode()), body, func(text io.Reader) (err error) {
		rows := rowDecoder{Decoder: json.NewDecoder(text)}
		for range pageMatches {
			if last, err = rows.next(); err != nil {
				return err
			}
			if page.End = last.Seq + last.LastSeq; page.End == "" {
				return errFeedBroke
			}
			if last.LastSeq != "" || slices.Contains(ids, last.ID) {
				page.Pending = ahead.Pending
				break
			}
			page.add(filter, last)
		}
		return errEnough
	})
	if !errors.Is(err, errEnough) {
		return Page{}, err
	}
	if !slices.Contains(ids, last.ID) {
		return page, nil
	}
	matches := filter.AllLeaves
	if !matches {
		if matches, err = db.Matches(ctx, last.ID, filter.Selector); err != nil {
			return Page{}, err
		}
	}
	if matches {
		page.add(filter, last)
	}
	return page, nil
}

// Generations calls each with the generation of every document that has been written after since, deleted or not.
// However long that takes, it describes the database as it was when the first call came.
func (db *DB) Generations(ctx context.Context, since string, each func(id string, generation int)) error {
	query := url.Values{"since": {since}, "seq_interval": {strconv.Itoa(math.MaxInt32)}}
	_, err := db.streamFeed(ctx, query, struct{}{}, 0, func(row feedRow) {
		if row.isOrdinary() {
			each(row.ID, Generation(row.Changes[0].Rev))
		}
	})
	return err
}

// Pending counts the documents that have been written after since.
func (db *DB) Pending(ctx context.Context, since string) (int, error) {
	reply, err := db.feed(ctx, url.Values{"since": {since}, "limit": {"0"}}, struct{}{})
	return reply.Pending, err
}

func unfiltered(since string, limit int) url.Values {
	return url.Values{"since": {since}, "limit": {strconv.Itoa(limit)}, "seq_interval": {strconv.Itoa(limit)}}
}

// CheckSelector returns CouchDB's 400 if it would not filter a feed by selector.
func (db *DB) CheckSelector(ctx context.Context, selector Selector) error {
	_, err := db.feed(ctx, url.Values{"since": {"now"}, "filter": {"_selector"}}, map[string]any{"selector": selector})
	return err
}

// request returns the query and the body that apply the filter, and also let through whatever matches one of more.
func (f Filter) request(since string, withDocs bool, more ...any) (url.Values, map[string]any) {
	query := url.Values{"since": {since}, "filter": {"_selector"}, "limit": {strconv.Itoa(pageMatches)}}
	if f.AllLeaves {
		query.Set("style", "all_docs")
	}
	if withDocs {
		query.Set("include_docs", "true")
		query.Set("conflicts", "true")
	}
	if len(more) > 0 {
		return query, map[string]any{"selector": Selector{"$or": append([]any{f.Selector}, more...)}}
	}
	return query, map[string]any{"selector": f.Selector}
}

// read reads a page with its documents if they are wanted, and again without if one is too deep to be decoded.
func (f Filter) read(page func(withDocs bool) (Page, error)) (Page, error) {
	read, err := page(f.AllLeaves)
	if isTooDeep(err) {
		return page(false)
	}
	return read, err
}
