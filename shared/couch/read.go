package couch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

const (
	maxPageDocs  = 750
	maxPageBytes = 16 << 20
)

const (
	// MaxFoundBytes is the most that is read of one document: all its leaves together, without attachments.
	MaxFoundBytes  = 32 << 20
	maxFoundLeaves = 5000
)

const withAttachments = "?attachments=true"

// These are the reasons why a document that exists cannot be read.
var (
	ErrTooDeep  = errors.New("the document is nested more than 9,990 levels deep")
	ErrTooLarge = errors.New("the document has more than 5,000 branches, or more than 32 MiB in all of them; purge those that lose")
)

// ErrLagging is for a read that lacks a revision which is known to exist.
var ErrLagging = errors.New("CouchDB answered without a revision that it has shown before; is a node down or cut off?")

// errOthersReply is what roundTrip prevents, where it is a proxy that has kept the connection.
var errOthersReply = errors.New("the reply is that of another request; a proxy in front of CouchDB must not reuse its connections")

var errEnough = errors.New("the rest of the reply is not wanted")

// Key asks for a document: one revision of it, or without Rev all its leaves.
type Key struct {
	ID  string `json:"id"`
	Rev string `json:"rev,omitempty"`
}

// Keys asks for all the leaves of each document.
func Keys(ids []string) []Key {
	keys := make([]Key, len(ids))
	for i, id := range ids {
		keys[i].ID = id
	}
	return keys
}

// Found is the answer to one Key.
type Found struct {
	Key Key
	// Leaves are the live revisions with the winner first: none if the document is missing or deleted.
	Leaves []Object
	// Tombstones are the deleted leaves.
	Tombstones []Object
	// TooDeep marks a document nested beyond encoding/json's limit of about 10,000 levels. It has no Leaves.
	TooDeep bool
	// TooLarge marks a document with too many leaves, or more than MaxFoundBytes in them. It has no Leaves.
	TooLarge bool
	// Bytes is the size of the answer.
	Bytes int64
}

// Unreadable returns ErrTooDeep or ErrTooLarge for a document that has no Leaves and yet may exist.
func (f Found) Unreadable() error {
	switch {
	case f.TooDeep:
		return ErrTooDeep
	case f.TooLarge:
		return ErrTooLarge
	}
	return nil
}

// Winner is the revision that a plain GET would give, or nil.
func (f Found) Winner() Object {
	if len(f.Leaves) == 0 {
		return nil
	}
	return f.Leaves[0]
}

// ReadPages reads documents in bulk, in the order of keys, and hands them to use a page at a time. Pages are
// bounded in bytes, so memory does not depend on how large the documents turn out to be.
func (db *DB) ReadPages(ctx context.Context, keys []Key, use func([]Found) error) error {
	return db.readPages(ctx, keys, "", use)
}

// ReadPagesWithHistory is ReadPages for leaves that History can be asked about.
func (db *DB) ReadPagesWithHistory(ctx context.Context, keys []Key, use func([]Found) error) error {
	return db.readPages(ctx, keys, "?revs=true", use)
}

func (db *DB) readPages(ctx context.Context, keys []Key, query string, use func([]Found) error) error {
	for ask := maxPageDocs; len(keys) > 0; {
		ask = min(ask, len(keys))
		page, err := db.readPage(ctx, keys[:ask], query)
		if ask > 1 && Status(err) == http.StatusRequestEntityTooLarge {
			// Long ids can pass a proxy's limit, which is 1 MB by nginx's default.
			ask /= 2
			continue
		}
		if err != nil {
			return err
		}
		if err := use(page); err != nil {
			return err
		}
		keys = keys[len(page):]
		// CouchDB loads all that is asked for, so after a short page ask for less.
		ask = min(2*len(page), maxPageDocs)
	}
	return nil
}

// Read reads one document, whatever its id.
func (db *DB) Read(ctx context.Context, key Key) (Found, error) {
	return db.readOne(ctx, key, "")
}

// ReadWithAttachments is Read with the data of attachments in place of their stubs.
func (db *DB) ReadWithAttachments(ctx context.Context, key Key) (Found, error) {
	return db.readOne(ctx, key, withAttachments)
}

// ReadWithHistory is Read for leaves that History can be asked about.
func (db *DB) ReadWithHistory(ctx context.Context, key Key) (Found, error) {
	return db.readOne(ctx, key, "?revs=true")
}

// History lists a leaf's revision and then its ancestors, as far back as the database remembers.
func History(leaf Object) []string {
	revisions := Field[Object](leaf, "_revisions")
	newest, revs := Field[int](revisions, "start"), Field[[]string](revisions, "ids")
	for i, hash := range revs {
		revs[i] = fmt.Sprintf("%d-%s", newest-i, hash)
	}
	return revs
}

// Covers reports whether a leaf's history has the revision, or is so short that the database may have forgotten it.
func Covers(history []string, rev string) bool {
	return len(history) > 0 && (slices.Contains(history, rev) || Generation(rev) < Generation(history[len(history)-1]))
}

// WithHistory returns doc as the first revision of history, in the form that History reads and SaveRevisions stores.
func WithHistory(doc Object, history []string) Object {
	hashes := make([]string, len(history))
	for i, rev := range history {
		_, hashes[i], _ = strings.Cut(rev, "-")
	}
	return doc.With("_rev", history[0]).With("_revisions", map[string]any{"start": Generation(history[0]), "ids": hashes})
}

func (db *DB) readOne(ctx context.Context, key Key, query string) (Found, error) {
	page, err := db.readPage(ctx, []Key{key}, query)
	if err != nil {
		return Found{}, err
	}
	return page[0], nil
}

// readPage answers the first of keys, and as many more as fit a page.
func (db *DB) readPage(ctx context.Context, keys []Key, query string) ([]Found, error) {
	var page []Found
	err := db.client.exchange(ctx, http.MethodPost, db.path("/_bulk_get"+query), map[string]any{"docs": keys}, func(body io.Reader) error {
		// The allowance is topped up after each document by what that has used.
		allowance := &io.LimitedReader{R: body, N: MaxFoundBytes}
		if query == withAttachments {
			allowance.N = math.MaxInt64 / 2
		}
		reply := json.NewDecoder(allowance)
		const openingTokens = 3 // {"results":[
		for range openingTokens {
			if _, err := reply.Token(); err != nil {
				return err
			}
		}
		for _, key := range keys {
			if reply.InputOffset() > maxPageBytes {
				return errEnough
			}
			before := reply.InputOffset()
			found, err := decodeLeaves(reply, key.ID)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && strings.Contains(syntax.Error(), "max depth") {
				page = append(page, Found{Key: key, TooDeep: true})
				return errEnough
			}
			if errors.Is(err, io.ErrUnexpectedEOF) && allowance.N == 0 {
				page = append(page, Found{Key: key, TooLarge: true})
				return errEnough
			}
			if err != nil {
				return err
			}
			found.Key, found.Bytes = key, reply.InputOffset()-before
			allowance.N += found.Bytes
			page = append(page, found)
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, fmt.Errorf("read from %s: %w", db.Name, err)
	}
	return page, nil
}

func decodeLeaves(reply *json.Decoder, id string) (found Found, _ error) {
	var result struct {
		ID   string `json:"id"`
		Docs []struct {
			OK    Object `json:"ok"`
			Error *Error `json:"error"`
		} `json:"docs"`
	}
	if err := reply.Decode(&result); err != nil {
		return found, err
	}
	// As runes, the id has what JSON made of any bytes that are not UTF-8.
	if result.ID != string([]rune(id)) {
		return found, errOthersReply
	}
	if len(result.Docs) > maxFoundLeaves {
		return Found{TooLarge: true}, nil
	}
	for _, doc := range result.Docs {
		switch {
		case doc.Error != nil && doc.Error.Kind != "not_found" && !strings.HasPrefix(doc.Error.Kind, "illegal_"):
			return found, rowError(doc.Error.Kind, doc.Error.Reason)
		case doc.OK == nil:
		case Field[bool](doc.OK, "_deleted"):
			found.Tombstones = append(found.Tombstones, doc.OK)
		default:
			found.Leaves = append(found.Leaves, doc.OK)
		}
	}
	slices.SortFunc(found.Leaves, func(a, b Object) int { return CompareRevs(b.Rev(), a.Rev()) })
	return found, nil
}

// CompareRevs orders revisions as CouchDB does when it picks a winner: the greatest wins.
func CompareRevs(a, b string) int {
	return cmp.Or(cmp.Compare(Generation(a), Generation(b)), strings.Compare(a, b))
}

// Generation is the number before the dash in a revision: 1 for a document that was never edited.
func Generation(rev string) int {
	digits, _, _ := strings.Cut(rev, "-")
	generation, _ := strconv.Atoi(digits)
	return generation
}
