package rules

import (
	"crypto/rand"
	"encoding/json"
	"slices"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// Requests is the id under which a database's requests are treated as one more rule: a request that was overtaken
// before the database had `allow` must not run either.
const Requests = ""

// These are two values of Definition.Fires. Any other is the digest of a rule's key.
const (
	once        = ""
	everyChange = "change"
)

// Definition is the part of a rule that decides which documents are older than it.
type Definition struct {
	ID string `json:"id"`
	// When is kept as text, which keeps its numbers from being rounded.
	When     json.RawMessage `json:"when,omitempty"`
	Fires    string          `json:"fires,omitempty"`
	Backfill bool            `json:"backfill,omitempty"`
	OnDelete bool            `json:"on_delete,omitempty"`
	// Repeatable is set if a run too many does no harm, as when a copy is kept in sync.
	Repeatable bool `json:"repeatable,omitempty"`
	// Returned and Marked are the record's.
	Returned bool `json:"returned,omitempty"`
	Marked   bool `json:"marked,omitempty"`

	// Column names the rule's marks in one database. Each scan fills a new one.
	Column string `json:"column,omitempty"`
	// Scan is set until the database has been read for this definition.
	Scan *Scan `json:"scan,omitempty"`

	// unscanned is set for a rule of 930ccb3, which noted no generations.
	unscanned bool
}

// Scan is the order to mark one database's documents for one rule.
type Scan struct {
	// At is the end of the feed when the rule was added or changed. It is empty if the database could not be read.
	At string `json:"at,omitempty"`
	// Read is how far the feed had come by then. It is empty until the scan begins.
	Read string `json:"read,omitempty"`
	// SnapshotColumn has each document's Snapshot. It is empty until the documents have been listed.
	SnapshotColumn string `json:"snapshot,omitempty"`
	// Restarted is set if the selector, Fires or the ledger has changed since At. What was written in between may then have
	// fired already, or be older than this definition.
	Restarted bool `json:"restarted,omitempty"`
	// Previous is the definition that was last in force in the database, if any.
	Previous *Definition `json:"previous,omitempty"`
	// LedgerLost is set if the ledger cannot show which documents have fired.
	LedgerLost bool `json:"ledger_lost,omitempty"`
	StateLost  bool `json:"state_lost,omitempty"`
}

func (s *Scan) wasInForce() bool { return s.Previous != nil || s.StateLost }

func definitionOf(rule core.Rule, known record) Definition {
	d := Definition{
		ID: known.ID, When: couch.ObjectOf(rule.When).JSON(), Backfill: rule.Backfill, OnDelete: rule.OnDelete != nil,
		Repeatable: rule.EveryChange && !rule.HoldsSurges && rule.Schedule.At == "",
		Returned:   known.Returned, Marked: known.Marked && !rule.Backfill,
	}
	if rule.EveryChange {
		d.Fires = everyChange
	} else if rule.Key != "" {
		d.Fires = couch.Digest(rule.Key)
	}
	return d
}

// definitions lists those of each entry: its rules in their order, and then its requests.
func definitions(databases core.Databases, known []record) map[string][]Definition {
	byEntry := map[string][]Definition{}
	for _, entry := range databases.Entries {
		for _, rule := range entry.Rules {
			byEntry[entry.Name], known = append(byEntry[entry.Name], definitionOf(rule, known[0])), known[1:]
		}
		if entry.Allow != nil {
			byEntry[entry.Name] = append(byEntry[entry.Name], Definition{ID: Requests})
		}
	}
	return byEntry
}

func (d Definition) sameSelector(other Definition) bool {
	return couch.Digest(d.When) == couch.Digest(other.When)
}

// servesFor reports whether the marks that were made, or are being made, for d are right for wanted.
func (d Definition) servesFor(wanted Definition) bool {
	// A backfill is its scan, so one that is finished leaves nothing to stop.
	sameBackfill := d.Backfill == wanted.Backfill || (d.Backfill && d.Scan == nil)
	return d.ID == wanted.ID && d.sameSelector(wanted) && d.Fires == wanted.Fires && sameBackfill && !d.unscanned
}

// following returns d with the marks of the stored definition if they serve, and otherwise with a scan ordered.
func (d Definition) following(stored []Definition, ledgerLost bool) Definition {
	i := slices.IndexFunc(stored, func(old Definition) bool { return old.ID == d.ID })
	if i >= 0 && stored[i].servesFor(d) && !ledgerLost {
		d.Column, d.Scan = stored[i].Column, stored[i].Scan
		return d
	}
	d.Column, d.Scan = rand.Text()[:8], &Scan{LedgerLost: ledgerLost}
	switch {
	case i < 0:
	case stored[i].Scan == nil:
		d.Scan.Previous = &stored[i]
	default:
		// The stored one's scan was never finished.
		*d.Scan = *stored[i].Scan
		hasOtherRunIDs := stored[i].Fires != d.Fires
		d.Scan.LedgerLost = d.Scan.LedgerLost || ledgerLost || (hasOtherRunIDs && stored[i].Backfill)
		if ledgerLost || hasOtherRunIDs || !stored[i].sameSelector(d) {
			d.Scan.SnapshotColumn, d.Scan.Restarted = "", true
		}
	}
	return d
}
