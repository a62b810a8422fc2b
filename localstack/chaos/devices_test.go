package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
)

// device is an offline client's copy of one document, as PouchDB would keep it. Unlike real replicas, thousands of them
// can share their requests.
type device struct {
	doc couch.Object
	// history has the hashes of its revisions, newest first.
	history []string
}

func (d device) rev() string { return fmt.Sprintf("%d-%s", len(d.history), d.history[0]) }

// saved has a random hash, so between branches of one length either may win.
func (d device) saved(random *rand.Rand, doc couch.Object) device {
	return device{doc, slices.Concat([]string{fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())}, d.history)}
}

func (d device) deleted(random *rand.Rand) device {
	return d.saved(random, couch.Object{}.With("_id", d.doc.ID()).With("_deleted", true))
}

func (d device) replicated() couch.Object {
	return d.doc.With("_rev", d.rev()).With("_revisions", map[string]any{"start": len(d.history), "ids": d.history})
}

// offlineEdits is how often someone saves between two syncs.
func (p person) offlineEdits() int { return []int{1, 1, 2, 5}[p.random.IntN(4)] }

func (p person) editOffline(d device, note string) device {
	for i := range p.offlineEdits() {
		d = d.saved(p.random, d.doc.With("note", note).With("edits", i+1))
	}
	return d
}

// push sends a device's edit, together with the tombstones of any losers that it has discarded.
func (p person) push(d device, discarded ...device) device {
	d.doc = p.numbered(d.doc)
	docs := []couch.Object{d.replicated()}
	for _, loser := range discarded {
		docs = append(docs, loser.deleted(p.random).replicated())
	}
	everywhere := p.w.replicate(p.ctx, p.dbName, docs...)
	p.did("replicated %s in, with %d losers discarded (seemingly on every copy: %t)", d.rev(), len(discarded), everywhere)
	p.history = append(p.history, revision{doc: d.doc.With("_rev", d.rev()), everywhere: everywhere})
	p.written()
	return d
}

// pull returns the server's live leaves, with the winner first.
func (p person) pull() (leaves []device) {
	insist(p.ctx, func() error {
		found, err := p.read()
		if err == nil && len(found.Leaves) == 0 {
			return fmt.Errorf("%s is not there", p.id)
		}
		for _, leaf := range found.Leaves {
			p.did("replicated %s out", leaf.Rev())
			leaves = append(leaves, device{leaf.Without("_revisions"), couch.Field[[]string](couch.Field[couch.Object](leaf, "_revisions"), "ids")})
		}
		return err
	})
	return leaves
}

// createOffline writes the document on a device, which syncs at once and then loses its connection.
func (p person) createOffline() device {
	d := p.push(device{}.saved(p.random, p.document()))
	p.stayOffline(d.rev())
	return d
}

// stayOffline mostly lasts until Couchbell has written on top of a revision, as only then is there a conflict.
func (p person) stayOffline(rev string) {
	if p.pause(); p.random.IntN(4) == 0 {
		return
	}
	for range 8 {
		if found, _ := p.read(); (found.Winner() != nil && found.Winner().Rev() != rev) || !retry.Sleep(p.ctx, time.Second) {
			return
		}
	}
}

// twoDevices makes a conflict that is the users' own, whose winner must be the one that CouchDB alone would choose.
func twoDevices(p person) {
	shared := p.createOffline()
	phone, laptop := p.editOffline(shared, "phone"), p.editOffline(shared, "laptop")
	if p.note, p.rivalNote = "phone", "laptop"; couch.CompareRevs(laptop.rev(), phone.rev()) > 0 {
		p.note, p.rivalNote = p.rivalNote, p.note
	}
	p.push(phone)
	p.pause()
	p.push(laptop)
}

// settledConflict has the application discard the side that has lost.
func settledConflict(p person) {
	twoDevices(p)
	p.pause()
	for _, leaf := range p.pull() {
		if couch.Field[string](leaf.doc, "note") == p.rivalNote {
			p.w.replicate(p.ctx, p.dbName, leaf.deleted(p.random).replicated())
			p.did("discarded %s", leaf.rev())
		}
	}
	p.rivalNote = ""
}

// discardingLosers edits offline, pulls, and before it pushes deletes whichever revisions lose on the device.
func discardingLosers(p person) {
	p.note = "edited offline"
	mine := p.editOffline(p.createOffline(), p.note)
	leaves := append(slices.DeleteFunc(p.pull(), func(leaf device) bool { return slices.Contains(mine.history, leaf.history[0]) }), mine)
	slices.SortFunc(leaves, func(a, b device) int { return couch.CompareRevs(b.rev(), a.rev()) })
	p.push(leaves[0], leaves[1:]...)
}

// saveInTurn writes a revision of each type, one quickly after the other, and each to the server as it is made.
// A type can be followed by a tracking number, and "deleted" deletes.
func (p person) saveInTurn(d device, types ...string) device {
	for _, word := range types {
		if kind, tracking, _ := strings.Cut(word, " "); kind == "deleted" {
			d = p.push(d.deleted(p.random))
		} else {
			p.note = fmt.Sprint("edit ", len(p.history)+1)
			d = p.push(d.saved(p.random, p.document().With("type", kind).With("tracking", tracking).With("note", p.note)))
		}
		p.hurry()
	}
	return d
}
