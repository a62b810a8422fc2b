package chaos

import (
	"slices"

	"couchbell/shared/couch"
)

// replica is a real PouchDB database on one of a person's devices.
type replica struct {
	person
	name string
}

func (p person) replica(device string) replica { return replica{p, p.id + "-" + device} }

func (r replica) server() string { return r.w.couchDBURL + "/" + r.dbName }

// save adds a revision to the story. PouchDB does not say how many copies it reaches, so once overtaken it need not count.
func (r replica) save(doc couch.Object) couch.Object {
	doc = r.w.pouch.Put(r.w.t, r.name, r.numbered(doc))
	r.history = append(r.history, revision{doc: doc})
	r.did("saved %s in %s", doc.Rev(), r.name)
	return doc
}

func (r replica) saveOften(doc couch.Object, note string) {
	for range r.offlineEdits() {
		doc = r.save(doc.With("note", note))
	}
}

func (r replica) pushAll() {
	insist(r.ctx, func() error { return r.w.pouch.TryReplicate(r.w.t, r.name, r.server(), []string{r.id}) })
	r.did("pushed from %s", r.name)
	r.written()
}

// pullUntil returns the replica's live leaves, with the winner first, once one of them has the note. The feed of a copy
// that lags can lack a leaf.
func (r replica) pullUntil(note string) (leaves []couch.Object) {
	until(r.ctx, func() bool {
		err := r.w.pouch.TryReplicate(r.w.t, r.server(), r.name, []string{r.id})
		leaves = r.w.pouch.Leaves(r.w.t, r.name, r.id)
		return err == nil && slices.ContainsFunc(leaves, hasNote(note))
	})
	for _, leaf := range leaves {
		r.did("pulled into %s, which has %s", r.name, leaf.Rev())
	}
	return leaves
}

func hasNote(note string) func(couch.Object) bool {
	return func(leaf couch.Object) bool { return couch.Field[string](leaf, "note") == note }
}

// createAndLeave writes the document, syncs at once and then loses its connection.
func (r replica) createAndLeave() couch.Object {
	doc := r.save(r.document())
	r.pushAll()
	r.stayOffline(doc.Rev())
	return doc
}

// discardingOnPouchDB edits offline, pulls, and before it pushes deletes whichever revisions lose on the device.
func discardingOnPouchDB(p person) {
	phone := p.replica("phone")
	p.note = "edited offline"
	phone.saveOften(phone.createAndLeave(), p.note)
	p.w.pouch.Delete(p.w.t, phone.name, phone.pullUntil(p.note)[1:]...)
	phone.pushAll()
}

// settlingOnPouchDB edits on two devices, and the first then settles their conflict for either side.
func settlingOnPouchDB(p person) {
	phone, laptop := p.replica("phone"), p.replica("laptop")
	first := phone.createAndLeave()
	if pulled := laptop.pullUntil(""); len(pulled) > 0 {
		laptop.saveOften(pulled[0], "laptop")
	}
	phone.saveOften(first, "phone")
	laptop.pushAll()
	p.pause()
	phone.pushAll()
	p.pause()

	p.note = []string{"phone", "laptop"}[p.random.IntN(2)]
	p.w.pouch.Delete(p.w.t, phone.name, slices.DeleteFunc(phone.pullUntil("laptop"), hasNote(p.note))...)
	p.did("kept the edit of the %s", p.note)
	phone.pushAll()
}

// deletingOnPouchDB deletes what the device shows, which may or may not have the result.
func deletingOnPouchDB(p person) {
	phone := p.replica("phone")
	shown := phone.createAndLeave()
	if p.random.IntN(2) == 0 {
		if pulled := phone.pullUntil(""); len(pulled) > 0 {
			shown = pulled[0]
		}
	}
	p.pause()
	phone.save(deleting(shown))
	phone.pushAll()
}
