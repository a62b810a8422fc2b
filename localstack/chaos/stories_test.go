package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"

	"couchbell/shared/couch"
)

// story is what people do to one document. The model says what must come of it.
type story struct {
	plot       *plot
	dbName, id string
	random     *rand.Rand
	// request is the action that its trigger asks for, if it has one.
	request        string
	olderThanRules bool

	history []revision
	// note must be in the winning revision, and rivalNote in one that is still in conflict with it.
	note, rivalNote string
	diary           []string
}

func (s *story) document() couch.Object { return s.asking(1, "note") }

// asking gives the document with its first or a later request.
func (s *story) asking(key int, template string) couch.Object {
	doc, trigger, label := couch.Object{}.With("_id", s.id), couch.Object{}.With("key", key), s.id+"+"+requestCause(key)
	switch s.request {
	case email:
		return doc.With("trigger", trigger.With("email", map[string]string{"template": template, "to": label + domain}))
	case command:
		return doc.With("trigger", trigger.With("command", "record").With("args", []string{label}))
	case webhook:
		return doc.With("trigger", trigger.With("webhook", "crm"))
	}
	return doc
}

// plot is a kind of story.
type plot struct {
	name   string
	weight int
	// requests are the actions to choose its request from, and databases the places.
	requests, databases []string
	// fires is how often it sets off a rule.
	fires int
	act   func(person)
}

var (
	anyAction = []string{email, email, email, command, webhook}
	// A command's file does not say when it ran.
	timedActions = []string{email, webhook}
	onlyEmail    = []string{email}
	noRequest    = []string{""}
)

var plain = &plot{"plain", 30, anyAction, requestDatabases, 0, func(p person) { p.create(p.document()) }}

var plots = []*plot{
	plain,
	{bouncing, 2, onlyEmail, requestDatabases, 0, plain.act},
	{"late-template", 1, onlyEmail, requestDatabases, 0, func(p person) { p.create(p.asking(1, lateTemplate)) }},
	{"edited", 10, anyAction, requestDatabases, 0, func(p person) { p.createAndEdit(p.document()) }},
	{"saved-again", 3, anyAction, requestDatabases, 0, func(p person) {
		p.create(p.document())
		p.pause()
		p.note = "saved without its result"
		p.edit(func(doc couch.Object) couch.Object { return p.document().With("_rev", doc.Rev()).With("note", p.note) })
	}},
	{"two-requests", 3, anyAction, ruleDatabases, 1, func(p person) {
		first := p.push(device{}.saved(p.random, p.document()))
		p.hurry()
		p.push(first.saved(p.random, p.asking(2, "note")))
	}},

	{"offline", 8, anyAction, requestDatabases, 0, func(p person) {
		p.note = "edited offline"
		p.push(p.editOffline(p.createOffline(), p.note))
	}},
	{"offline-twice", 3, anyAction, requestDatabases, 0, func(p person) {
		d := p.push(p.editOffline(p.createOffline(), "first edit"))
		p.pause()
		p.note = "second edit"
		p.push(p.editOffline(d, p.note))
	}},
	{"offline-after-pull", 3, anyAction, requestDatabases, 0, func(p person) {
		p.createOffline()
		p.note = "edited offline"
		d := p.editOffline(p.pull()[0], p.note)
		p.pause()
		p.push(d)
	}},
	{"offline-deleted", 3, anyAction, requestDatabases, 0, func(p person) { p.push(p.createOffline().deleted(p.random)) }},
	{"offline-edited-deleted", 3, anyAction, requestDatabases, 0, func(p person) {
		d := p.push(p.editOffline(p.createOffline(), "edited offline"))
		p.pause()
		p.push(d.deleted(p.random))
	}},
	{"offline-discarding", 3, anyAction, requestDatabases, 0, discardingLosers},
	{"two-devices", 3, anyAction, requestDatabases, 0, twoDevices},
	{"two-devices-settled", 2, anyAction, requestDatabases, 0, settledConflict},
	{"pouchdb-discarding", 1, anyAction, requestDatabases, 0, discardingOnPouchDB},
	{"pouchdb-settled", 1, anyAction, requestDatabases, 0, settlingOnPouchDB},
	{"pouchdb-deleted", 1, anyAction, requestDatabases, 0, deletingOnPouchDB},

	{"order", 6, noRequest, ruleDatabases, 2, placeOrder},
	{"order-edited", 3, []string{"", command}, ruleDatabases, 2, func(p person) { p.createAndEdit(p.document().With("type", "order")) }},
	{"order-drafted", 2, noRequest, ruleDatabases, 2, func(p person) {
		p.create(p.document().With("type", "draft"))
		p.pause()
		p.edit(func(doc couch.Object) couch.Object { return doc.With("type", "order") })
	}},
	{"paid-and-shipped", 4, noRequest, ruleDatabases, 1, saving("draft", "paid", "sent", "delivered")},
	{"signup", 1, noRequest, ruleDatabases, 1, saving("signup", "member")},
	{"parcel", 2, noRequest, ruleDatabases, 2, saving("parcel a", "parcel a", "returned", "parcel b", "parcel a")},
	{"product", 2, noRequest, ruleDatabases, 4, saving("product", "product", "hidden", "product")},
	{"product-deleted", 2, noRequest, ruleDatabases, 3, func(p person) {
		d := p.saveInTurn(device{}, "product", "product")
		p.pause()
		p.saveInTurn(d, "deleted")
	}},
	{"review", 2, noRequest, ruleDatabases, 3, func(p person) {
		d := p.saveInTurn(device{}, "review")
		p.pause()
		p.saveInTurn(d, "review", "review")
	}},
	{"restored", 2, anyAction, restoredDatabases, 2, func(p person) { p.createBackedUp(p.document().With("type", "order")) }},

	{"scheduled", 5, timedActions, requestDatabases, 0, func(p person) { p.create(p.requestAt(p.soon())) }},
	{"scheduled-deleted", 2, timedActions, requestDatabases, 0, func(p person) {
		p.create(p.requestAt(p.soonOrFar()))
		p.pause()
		p.edit(deleting)
	}},
	{"booking", 2, noRequest, ruleDatabases, 1, func(p person) { p.create(booked(p.soon())(p.document())) }},
	{"booking-moved", 2, noRequest, ruleDatabases, 1, func(p person) {
		p.create(booked(p.soonOrFar())(p.document()))
		p.pause()
		p.edit(booked(p.soon().Add(3 * time.Second)))
	}},
	{"booking-called-off", 1, noRequest, ruleDatabases, 1, func(p person) {
		p.create(booked(p.soonOrFar())(p.document()))
		p.pause()
		p.edit(func(doc couch.Object) couch.Object { return doc.With("type", "called off") })
	}},
}

// An order from before the rules must never fire them, whatever happens to it or to the feed.
var oldOrder = &plot{"old-order", 0, noRequest, []string{orders}, 0, func(p person) {
	p.written()
	p.note = "edited"
	p.edit(noting(p.note))
}}

func placeOrder(p person) { p.create(p.document().With("type", "order")) }

func saving(types ...string) func(person) {
	return func(p person) { p.saveInTurn(device{}, types...) }
}

func (p person) createAndEdit(doc couch.Object) {
	p.create(doc)
	p.pause()
	p.note = "edited"
	p.edit(noting(p.note))
}

func (p person) soon() time.Time {
	return time.Now().Add(time.Second + upTo(p.random, 4*time.Second)).Truncate(time.Millisecond)
}

// soonOrFar is as often so far ahead that the run counts as stuck unless the next edit reaches it.
func (p person) soonOrFar() time.Time {
	return p.soon().Add(time.Duration(p.random.IntN(2)) * 100 * 24 * time.Hour)
}

func (p person) requestAt(at time.Time) couch.Object {
	doc := p.document()
	return doc.With("trigger", couch.Field[couch.Object](doc, "trigger").With("at", at))
}

// booked makes a booking whose reminder, a day before it starts, is due at the given time.
func booked(at time.Time) func(couch.Object) couch.Object {
	return func(doc couch.Object) couch.Object {
		return doc.With("type", "booking").With("starts_at", at.Add(24*time.Hour))
	}
}

func (p *plot) story(random *rand.Rand, number int) *story {
	return &story{
		plot: p, id: fmt.Sprintf("%s-%06d", p.name, number), random: rand.New(rand.NewPCG(random.Uint64(), random.Uint64())),
		request: p.requests[random.IntN(len(p.requests))], dbName: p.databases[random.IntN(len(p.databases))],
	}
}

// invent makes stories with at least so many triggers between them, beginning with one of each plot.
func invent(random *rand.Rand, triggers int) (stories []*story) {
	var weighted []*plot
	for _, p := range plots {
		for range p.weight {
			weighted = append(weighted, p)
		}
	}
	for i := 0; triggers > 0; i++ {
		next := weighted[random.IntN(len(weighted))]
		if i < len(plots) {
			next = plots[i]
		}
		stories = append(stories, next.story(random, i))
		if triggers -= next.fires; stories[i].request != "" {
			triggers--
		}
	}
	return stories
}

func (w *world) writeOldOrders(random *rand.Rand, count int) (stories []*story) {
	for i := range count {
		s := oldOrder.story(random, i)
		s.olderThanRules, stories = true, append(stories, s)
		placeOrder(person{s, w.t.Context(), w, w.couchDB.DB(orders), func() {}})
	}
	return stories
}
