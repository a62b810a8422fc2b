package rules

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"couchbell/shared/couch"
)

// Snapshot is how a document stood when a scan began, which tells an edit of an old document from an edit of a new one.
// It is stored with the marks until the scan is finished, as CouchDB cannot say it afterwards.
type Snapshot struct {
	// Generation is 0 if the document did not exist at the moment when the rule was added or changed.
	Generation int
	// Uncertain is set if the revision of that moment is not known, and a later one stands for it.
	Uncertain bool
	// Unread is set if the feed had not come to this revision under the rule as it was.
	Unread bool
}

// These are the bits of a stored Snapshot that are below its generation.
const (
	uncertainBit = 1 << iota
	unreadBit
	snapshotBits = iota
)

func (s Snapshot) cell() cell {
	packed := cell(s.Generation) << snapshotBits
	if s.Uncertain {
		packed |= uncertainBit
	}
	if s.Unread {
		packed |= unreadBit
	}
	return packed
}

func (c cell) snapshot() Snapshot {
	return Snapshot{Generation: int(c >> snapshotBits), Uncertain: c&uncertainBit != 0, Unread: c&unreadBit != 0}
}

// Snapshot says how a document stood when the scan for one of Rules began.
func (b *Baseline) Snapshot(doc DocKey, rule int) Snapshot {
	return b.table.cellOf(doc, b.Rules[rule].Scan.SnapshotColumn).snapshot()
}

// TakeSnapshot lists the database's documents for each Scan that has no snapshot yet, and stores the result.
func (b *Baseline) TakeSnapshot(ctx context.Context, db *couch.DB) error {
	lacking := slices.DeleteFunc(slices.Clone(b.Rules), func(rule Definition) bool {
		return rule.Scan == nil || rule.Scan.SnapshotColumn != ""
	})
	if len(lacking) == 0 {
		return nil
	}
	lists := listsFor(lacking)
	if err := lists.read(ctx, db); err != nil {
		return err
	}
	first := len(b.table.columns)
	for _, rule := range lacking {
		rule.Scan.SnapshotColumn = rand.Text()[:8]
		b.table.columns = append(b.table.columns, rule.Scan.SnapshotColumn)
	}
	for doc := range lists.all {
		row := b.table.get(doc)
		for i, rule := range lacking {
			row[first+i] = lists.snapshot(rule, doc).cell()
		}
		b.update(doc, row)
	}
	return b.saveWith(ctx, b.unsaved)
}

type generations map[DocKey]int32

func (g generations) note(id string, generation int) { g[KeyOf(id)] = int32(generation) }

// documentLists are what snapshots are made from.
type documentLists struct {
	all generations
	// written has, by a place in the feed, the documents that were written between it and just after the full list's moment.
	written map[string]generations
}

func listsFor(rules []Definition) documentLists {
	lists := documentLists{all: generations{}, written: map[string]generations{}}
	for _, rule := range rules {
		if rule.ID == Requests {
			continue
		}
		if lists.written[rule.Scan.At] = (generations{}); rule.Scan.wasInForce() {
			lists.written[rule.Scan.Read] = generations{}
		}
	}
	delete(lists.written, "")
	return lists
}

// read asks for what was written as soon as the full list's moment is fixed: before it, those lists would lack a new
// document that the full one has, and long after it they would put many edits in doubt.
func (l documentLists) read(ctx context.Context, db *couch.DB) error {
	reading, ctx := errgroup.WithContext(ctx)
	listWritten := sync.OnceFunc(func() {
		for since, written := range l.written {
			reading.Go(func() error {
				err := db.Generations(ctx, since, written.note)
				if couch.IsRefused(err) {
					return db.Generations(ctx, couch.Beginning, written.note)
				}
				return err
			})
		}
	})
	reading.Go(func() error {
		return db.Generations(ctx, couch.Beginning, func(id string, generation int) {
			listWritten()
			l.all.note(id, generation)
		})
	})
	return reading.Wait()
}

func (l documentLists) snapshot(rule Definition, doc DocKey) Snapshot {
	generation, written := l.all[doc], l.written[rule.Scan.At][doc]
	switch {
	case generation == 1 && rule.ID == Requests:
		// Nothing is older than a first revision, so it is not worth its room.
		return Snapshot{}
	case rule.ID == Requests:
		return Snapshot{Generation: int(generation)}
	case generation == 1 && written == 1 && !rule.Scan.Restarted:
		// It was created between the rule's moment and the full list's.
		return Snapshot{}
	}
	return Snapshot{Generation: int(generation), Uncertain: written > 0, Unread: rule.Scan.wasInForce() && l.written[rule.Scan.Read][doc] > 0}
}
