package e2e

import (
	"fmt"
	"net/http"
	"net/mail"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

const rulesConfig = `
email: {from: shop@example.com}
databases:
  - name: orders
    allow: {templates: [note]}
    rules:
      - name: confirm
        when: {type: order}
        surge: false
        email: {template: note, to: "{{ doc.name | default: '' }} <{{ doc.email }}>"}
  - name: archive
    rules:
      - {name: everyone, when: {}, backfill: true, email: {template: note, to: "{{ doc.email }}"}}
  - name: tickets
    allow: {}
    rules:
      - {name: edits, when: {open: true}, every: change, email: {template: note, to: "{{ doc.email }}", data: {text: "{{ doc.text }}"}}}
`

func startRules(t *testing.T, prepare func(*dev)) *dev {
	t.Parallel()
	d := newDev(t, rulesConfig)
	d.withSES()
	d.withCouchDB()
	couchtest.Put(t, d.createDB("couchbell_templates"), "note", `{"name":"note","version":1,"subject":"{{ data.text | default: 'Note' }}","body":"x"}`)
	prepare(d)
	return d.start()
}

func order(box inbox, user, more string) string {
	return fmt.Sprintf(`{"type":"order","email":%q%s}`, box.at(user), more)
}

func TestRules(t *testing.T) {
	old, archived := newInbox(), newInbox()
	d := startRules(t, func(d *dev) {
		couchtest.Fill(t, d.createDB("orders"), "old", 1200, couchtest.Same(order(old, "old", "")))
		couchtest.Put(t, d.admin.DB("orders"), "old-cart", order(old, "cart", `,"type":"cart"`))
		couchtest.Put(t, d.createDB("archive"), "old", order(archived, "old", ""))
	})
	orders := d.admin.DB("orders")

	t.Run("a rule fires once and leaves its document alone", func(t *testing.T) {
		box := newInbox()
		const name = `Doe, "Jane" <spy@example.com>`
		rev := couchtest.Put(t, orders, "new", order(box, "new", fmt.Sprintf(`,"name":%q`, name)))
		d.awaitQuiet(orders)
		require.Equal(t, rev, couchtest.Get(t, orders, "new").Rev())
		to, err := box.last(t).AddressList("To")
		require.NoError(t, err)
		require.Equal(t, []*mail.Address{{Name: name, Address: box.at("new")}}, to)

		couchtest.Put(t, orders, "new", order(box, "edited", ""))
		couchtest.Put(t, orders, "list", order(box, "a", `,"email":"`+box.at("a")+`, spy@example.com"`))
		couchtest.Put(t, orders, "tombstone", order(box, "deleted", `,"_deleted":true`))
		couchtest.Put(t, orders, "_design/x", order(box, "design", ""))
		couchtest.Put(t, orders, "nameless", `{"type":"order"}`)
		d.awaitQuiet(orders)
		require.Equal(t, []string{"new"}, box.recipients(t))
		d.awaitLog("`to` of the rule confirm: {{ doc.email }} has no value")
	})

	t.Run("an old document fires only if it did not match before, or by backfill", func(t *testing.T) {
		couchtest.Put(t, orders, "old-0", order(old, "old", `,"edited":true`))
		couchtest.Put(t, orders, "old-cart", order(old, "cart", ""))
		d.awaitQuiet(orders)
		d.awaitQuiet(d.admin.DB("archive"))
		require.Equal(t, []string{"cart"}, old.recipients(t))
		require.Equal(t, []string{"old"}, archived.recipients(t))
	})

	t.Run("every change, in a database that is newer than the rule", func(t *testing.T) {
		box, tickets := newInbox(), d.createDB("tickets")
		for _, text := range []string{"first", "second"} {
			couchtest.Put(t, tickets, "t", order(box, "a", `,"open":true,"text":"`+text+`"`))
			d.awaitQuiet(tickets)
			require.Equal(t, text, box.last(t).subject)
		}
		require.Len(t, box.received(t), 2)

		couchtest.Put(t, tickets, "t", order(box, "a", `,"open":true,"text":"third","trigger":{}`))
		awaitEnd(t, tickets, "t")
		d.awaitQuiet(tickets)
		require.Len(t, box.received(t), 3, "writing a result is not a change")
	})

	t.Run("a wider selector passes over the old, and keeps what came while it was stopped", func(t *testing.T) {
		box := newInbox()
		couchtest.Put(t, orders, "old-gift", order(box, "old-gift", `,"type":"gift"`))
		require.NoError(t, d.stop(syscall.SIGINT))
		couchtest.Put(t, orders, "while-stopped", order(box, "while-stopped", ""))
		d.configure(strings.Replace(rulesConfig, "{type: order}", "{type: {$in: [order, gift]}}", 1))
		d.start()
		couchtest.Put(t, orders, "new-gift", order(box, "new-gift", `,"type":"gift"`))
		d.awaitQuiet(orders)
		require.ElementsMatch(t, []string{"while-stopped", "new-gift"}, box.recipients(t))
		require.Equal(t, []string{"cart"}, old.recipients(t))
	})

	t.Run("a rule that comes back passes over what came while it was gone", func(t *testing.T) {
		box := newInbox()
		require.NoError(t, d.stop(syscall.SIGINT))
		d.configure("databases: []")
		require.NoError(t, d.start().stop(syscall.SIGINT))
		couchtest.Put(t, orders, "while-gone", order(box, "while-gone", ""))
		d.configure(rulesConfig)
		d.start()
		couchtest.Put(t, orders, "after", order(box, "after", ""))
		d.awaitQuiet(orders)
		require.Equal(t, []string{"after"}, box.recipients(t))
	})
}

func TestARewindRepeatsNothing(t *testing.T) {
	d, box := startRules(t, func(*dev) {}), newInbox()
	orders, runs := d.createDB("orders"), d.admin.DB("couchbell_runs")
	couchtest.Fill(t, orders, "asked", 500, couchtest.Same(`{"trigger":`+emailTo("note", box.at("a"), "")+`}`))
	couchtest.Fill(t, orders, "order", 500, couchtest.Same(order(box, "b", "")))
	awaitDone(t, orders, 500)
	// A run that is held or put off under load is in no queue, and a rule's run shows in no document.
	eventually(t, "every run is done and owes nothing more", func() bool {
		return count(t, runs, couch.Selector{"state": "done", "due": couch.Selector{"$exists": false}}) == 1000
	})
	d.awaitQuiet(orders)
	require.Len(t, box.received(t), 1000)
	orderWrites, runWrites := updates(t, orders), updates(t, runs)

	require.NoError(t, d.stop(syscall.SIGINT))
	for _, checkpoint := range rig.CheckpointsOf(t, orders) {
		require.NoError(t, orders.PutLocal(t.Context(), checkpoint.ID(), checkpoint.With("since", couch.Beginning)))
	}
	d.start().awaitQuiet(orders)
	require.Len(t, box.received(t), 1000)
	require.Equal(t, []int{orderWrites, runWrites}, []int{updates(t, orders), updates(t, runs)})

	t.Run("nor does a restore from a copy", func(t *testing.T) {
		backup := d.admin.DB("backup")
		d.replicate(orders, backup)
		require.NoError(t, orders.Do(t.Context(), http.MethodDelete, "", nil, nil))
		d.replicate(backup, orders)
		couchtest.Put(t, orders, "after", order(box, "after", ""))
		eventually(t, "the new order is confirmed", func() bool { return len(box.received(t)) > 1000 })
		d.awaitQuiet(orders)
		require.Len(t, box.received(t), 1001)
	})
}
