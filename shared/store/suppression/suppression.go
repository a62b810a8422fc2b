// Package suppression keeps who is not to be mailed, and makes the links by which readers leave a list.
package suppression

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"couchbell/shared/couch"
)

const (
	format   = 1
	idPrefix = "suppression:"
)

// Reason says why an address is not mailed.
type Reason string

// Only Unsubscribed is for one list. The others stop all mail.
const (
	Bounced      Reason = "bounced"
	Complained   Reason = "complained"
	Unsubscribed Reason = "unsubscribed"
)

// Entry keeps mail from one address.
type Entry struct {
	Address string    `json:"address" doc:"Empty once it has been forgotten, after which it is still not mailed"`
	Reason  Reason    `json:"reason" enum:"bounced,complained,unsubscribed"`
	List    string    `json:"list,omitempty" doc:"Absent if no mail at all is sent"`
	Detail  string    `json:"detail,omitempty" doc:"What the receiving server said"`
	At      time.Time `json:"at"`
	Run     string    `json:"run,omitempty" doc:"The run whose email led to it"`
	// Forgotten has Add keep only the address's hash, as the run's personal data has been erased.
	Forgotten bool `json:"-"`
}

type document struct {
	ID     string `json:"_id"`
	Rev    string `json:"_rev,omitempty"`
	Format int    `json:"format"`
	Entry
}

// An id outlasts its document's deletion, so it holds only the address's hash.
func idOf(address, list string) string {
	return fmt.Sprintf("%s%x:%s", idPrefix, sha256.Sum256([]byte(strings.ToLower(address))), strings.ToLower(list))
}

func decode(object couch.Object) (doc document, _ error) {
	if err := json.Unmarshal(object.JSON(), &doc); err != nil || doc.Format != format {
		return doc, fmt.Errorf("%s is damaged, or has a format that this Couchbell cannot read", object.ID())
	}
	return doc, nil
}

// Store keeps the entries. Open one for each batch or request, whose callers then share their reads.
type Store struct {
	db    *couch.DB
	reads *couch.Batcher[[]string, read]

	keysMutex sync.Mutex
	keys      []cipher.AEAD
}

type read struct {
	docs map[string]couch.Object
	err  error
}

// Open makes no request.
func Open(db *couch.DB) *Store {
	s := &Store{db: db}
	s.reads = couch.NewBatcher(s.readAll)
	return s
}

// Add stores entries. One that is there already stays as it is.
func (s *Store) Add(ctx context.Context, entries ...Entry) error {
	docs := make([]any, len(entries))
	for i, entry := range entries {
		entry.At = entry.At.UTC().Truncate(time.Millisecond)
		id := idOf(entry.Address, entry.List)
		if entry.Forgotten {
			entry.Address, entry.Detail = "", ""
		}
		docs[i] = document{ID: id, Format: format, Entry: entry}
	}
	return s.db.SaveUnlessBeaten(ctx, docs...)
}

// Find returns, by address, what keeps a mail from its recipients. List is empty for mail that belongs to none.
func (s *Store) Find(ctx context.Context, addresses []string, list string) (map[string]Entry, error) {
	lists := []string{""}
	if list != "" {
		// The later one prevails.
		lists = []string{list, ""}
	}
	var ids []string
	for _, address := range addresses {
		for _, list := range lists {
			ids = append(ids, idOf(address, list))
		}
	}
	stored := s.reads.Submit(ctx, ids)
	if stored.err != nil {
		return nil, stored.err
	}
	found := map[string]Entry{}
	for i, id := range ids {
		if object := stored.docs[id]; object != nil {
			doc, err := decode(object)
			if err != nil {
				return nil, err
			}
			found[addresses[i/len(lists)]] = doc.Entry
		}
	}
	return found, nil
}

func (s *Store) readAll(ctx context.Context, wanted [][]string) []read {
	var keys []couch.Key
	for _, ids := range wanted {
		keys = append(keys, couch.Keys(ids)...)
	}
	all := read{docs: map[string]couch.Object{}}
	all.err = s.db.ReadPages(ctx, keys, func(page []couch.Found) error {
		for _, found := range page {
			all.docs[found.Key.ID] = found.Winner()
		}
		return nil
	})
	return slices.Repeat([]read{all}, len(wanted))
}
