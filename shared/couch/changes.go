package couch

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// Beginning is the sequence before a database's first change.
	Beginning = "0"

	pageMatches = 1000
	pageScan    = 5000
	// CouchDB holds rows back until it has 1,490 bytes of them, so one milestone would arrive only at the end.
	milestones = 12
)

// Change says that a live, ordinary document has a new winning revision.
type Change struct {
	ID  string
	Rev string
}

// Page is a stretch of a database's feed.
type Page struct {
	Changes []Change
	// End is where the next page starts. It moves on even if nothing matched.
	End string
	// More reports that a backlog remains.
	More bool
}

type feedRow struct {
	Seq     string `json:"seq"`
	ID      string `json:"id"`
	Deleted bool   `json:"deleted"`
	Changes []struct {
		Rev string `json:"rev"`
	} `json:"changes"`
	LastSeq string `json:"last_seq"`
}

type feedReply struct {
	Results []feedRow `json:"results"`
	LastSeq string    `json:"last_seq"`
}

func (p *Page) add(rows ...feedRow) {
	for _, row := range rows {
		if !row.Deleted && len(row.Changes) > 0 && !strings.HasPrefix(row.ID, "_design/") {
			p.Changes = append(p.Changes, Change{ID: row.ID, Rev: row.Changes[0].Rev})
		}
	}
}

// Changes returns the next page of documents that match selector, waiting up to wait for the database to change.
//
// A filtered feed cannot be bounded: its limit counts matches and its timeout counts idleness, so over many
// plain documents it reports no progress at all. An unfiltered request, which is cheap and does time out,
// therefore goes first, to wait and to measure the backlog.
func (db *DB) Changes(ctx context.Context, since string, selector Selector, wait time.Duration) (Page, error) {
	query := url.Values{"since": {since}, "limit": {strconv.Itoa(pageScan)}, "seq_interval": {strconv.Itoa(pageScan)}}
	if wait > 0 {
		query.Set("feed", "longpoll")
		query.Set("timeout", strconv.FormatInt(wait.Milliseconds(), 10))
	}
	ahead, err := db.feed(ctx, query, struct{}{})
	switch {
	case err != nil:
		return Page{}, err
	case len(ahead.Results) == 0:
		return Page{End: since}, nil
	case len(ahead.Results) == pageScan:
		return db.matchesUpTo(ctx, since, selector, ahead.Results[pageScan-milestones:])
	}

	query = url.Values{"since": {since}, "filter": {"_selector"}, "limit": {strconv.Itoa(pageMatches)}, "seq_interval": {strconv.Itoa(pageMatches)}}
	matches, err := db.feed(ctx, query, map[string]any{"selector": selector})
	page := Page{End: matches.LastSeq, More: len(matches.Results) == pageMatches}
	page.add(matches.Results...)
	return page, err
}

// matchesUpTo reads matches until it meets one of the rows in stops, which it lets through for their sequences' sake.
func (db *DB) matchesUpTo(ctx context.Context, since string, selector Selector, stops []feedRow) (Page, error) {
	var ids, revs []string
	for _, row := range stops {
		ids, revs = append(ids, row.ID), append(revs, row.Changes[0].Rev)
	}
	// Selectors take some different ids for the same, which the revisions guard against.
	isStop := Selector{"_id": Selector{"$in": ids}, "_rev": Selector{"$in": revs}}
	// The short timeout also makes CouchDB write blank lines, by which it soon learns that we have left.
	query := url.Values{"since": {since}, "filter": {"_selector"}, "feed": {"continuous"}, "timeout": {"50"}, "limit": {strconv.Itoa(pageMatches)}}
	body := map[string]any{"selector": Selector{"$or": []any{selector, isStop}}}
	page := Page{More: true}
	var last feedRow
	err := db.client.stream(ctx, http.MethodPost, db.path("/_changes?"+query.Encode()), body, func(reply *json.Decoder) error {
		for range pageMatches {
			last = feedRow{}
			if err := reply.Decode(&last); err != nil {
				return err
			}
			if page.End = last.Seq + last.LastSeq; page.End == "" {
				return errFeedBroke
			}
			if last.LastSeq != "" || slices.Contains(ids, last.ID) {
				break
			}
			page.add(last)
		}
		return errEnough
	})
	if !errors.Is(err, errEnough) {
		return Page{}, err
	}
	if slices.Contains(ids, last.ID) {
		matches, err := db.Matches(ctx, last.ID, selector)
		if err != nil {
			return Page{}, err
		}
		if matches {
			page.add(last)
		}
	}
	return page, nil
}

// CheckSelector returns CouchDB's 400 if it would not filter a feed by selector.
func (db *DB) CheckSelector(ctx context.Context, selector Selector) error {
	_, err := db.feed(ctx, url.Values{"since": {"now"}, "filter": {"_selector"}}, map[string]any{"selector": selector})
	return err
}

// ChangedSince returns those of ids that have been written after since.
func (db *DB) ChangedSince(ctx context.Context, since string, ids []string) ([]Change, error) {
	var page Page
	// Newer CouchDBs scan the whole feed when given more than 1000 ids.
	for chunk := range slices.Chunk(ids, 1000) {
		reply, err := db.feed(ctx, url.Values{"since": {since}, "filter": {"_doc_ids"}}, map[string]any{"doc_ids": chunk})
		if err != nil {
			return nil, err
		}
		page.add(reply.Results...)
	}
	return page.Changes, nil
}

// A feed that fails midway has already answered 200, and ends with an error in place of its sequence.
var errFeedBroke = errors.New("the changes feed ended without a sequence: see CouchDB's log")

func (db *DB) feed(ctx context.Context, query url.Values, body any) (feedReply, error) {
	var reply feedReply
	err := db.Do(ctx, http.MethodPost, "/_changes?"+query.Encode(), body, &reply)
	if err == nil && reply.LastSeq == "" {
		err = errFeedBroke
	}
	return reply, err
}
