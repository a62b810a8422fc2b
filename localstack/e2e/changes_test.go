package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

const changingConfig = `
email: {from: shop@example.com}
databases:
  - name: orders
    allow: {templates: [note]}
    rules:
      - {name: receipt, when: {status: paid}, email: {template: note, to: "{{ doc.email }}", data: {text: "{{ doc.status }}"}}}
  - name: bookings
    rules:
      - {name: remind, when: {type: booking}, at: "{{ doc.at }}", email: {template: note, to: "{{ doc.email }}"}}
  - name: visits
    rules:
      - {name: away, when: {type: visit}, at: "{{ doc.at }}", email: {template: note, to: "{{ doc.email }}"}}
      - {name: often, when: {type: call}, at: "{{ doc.at }}", email: {template: note, to: "{{ doc.email }}"}}
  - name: archive
    rules:
      - {name: everyone, when: {}, backfill: true, email: {template: note, to: "{{ doc.email }}"}}
  - name: restored
    rules:
      - {name: confirm, when: {type: order}, email: {template: note, to: "{{ doc.email }}"}}
`

func TestNothingIsMissedOrRepeatedAcrossOutagesAndChanges(t *testing.T) {
	t.Parallel()
	d := newDev(t, changingConfig)
	d.withSES()
	couchDB := d.throughProxy(d.withCouchDB())
	couchtest.Put(t, d.createDB("couchbell_templates"), "note", `{"name":"note","version":1,"subject":"{{ data.text | default: 'Note' }}","body":"x"}`)
	orders, bookings, archive := d.createDB("orders"), d.createDB("bookings"), d.createDB("archive")
	archived, customers, guests, askers := newInbox(), newInbox(), newInbox(), newInbox()
	couchtest.Put(t, archive, "old", order(archived, "old", ""))
	payAndShip := func(id string) {
		couchtest.Put(t, orders, id, order(customers, id, `,"status":"paid"`))
		couchtest.Put(t, orders, id, order(customers, id, `,"status":"shipped"`))
	}
	payAndShip("before")
	d.start()
	couchtest.Put(t, bookings, "guest", order(guests, "guest", `,"type":"booking","at":"2999-01-01T00:00:00Z"`))
	d.awaitQuiet(bookings)
	d.awaitQuiet(archive)

	t.Run("while it is down, rules are renamed and revisions are overtaken", func(t *testing.T) {
		require.NoError(t, d.stop(syscall.SIGINT))
		d.configure(strings.NewReplacer("receipt", "thanks", "remind", "reminder", "everyone", "all").Replace(changingConfig))
		payAndShip("during")
		couchtest.Put(t, orders, "before", order(customers, "before", `,"status":"delivered"`))
		for _, user := range []string{"first", "second"} {
			couchtest.Put(t, orders, "asks", `{"trigger":`+emailTo("note", askers.at(user), "")+`}`)
		}
		d.start()
		couchtest.Put(t, bookings, "guest", order(guests, "guest", fmt.Sprintf(`,"type":"booking","at":%d`, time.Now().Unix())))
		eventually(t, "the reminder has been sent", func() bool { return len(guests.received(t)) > 0 })
		for _, db := range []*couch.DB{orders, bookings, archive} {
			d.awaitQuiet(db)
		}
		require.Equal(t, []string{"during"}, customers.recipients(t))
		require.Equal(t, "paid", customers.last(t).subject)
		require.ElementsMatch(t, []string{"first", "second"}, askers.recipients(t))
		require.Len(t, guests.received(t), 1)
		require.Len(t, archived.received(t), 1)
	})

	t.Run("reminders outlast a change of every, and their rule's time away", func(t *testing.T) {
		box, visits := newInbox(), d.createDB("visits")
		for _, kind := range []string{"visit", "call"} {
			couchtest.Put(t, visits, kind, order(box, kind, fmt.Sprintf(`,"type":%q,"at":%d`, kind, time.Now().Unix()+6)))
		}
		d.awaitQuiet(visits)
		changed := strings.Replace(changingConfig, "name: often,", "name: often, every: change,", 1)
		for _, config := range []string{strings.Replace(changed, "- {name: away", "# ", 1), changed} {
			require.NoError(t, d.stop(syscall.SIGINT))
			d.configure(config)
			d.start()
		}
		eventually(t, "both have been sent", func() bool { return len(box.received(t)) >= 2 })
		d.awaitQuiet(visits)
		require.ElementsMatch(t, []string{"visit", "call"}, box.recipients(t))
	})

	t.Run("a restore is held, and a real order after it is not", func(t *testing.T) {
		box, backup, restored := newInbox(), d.createDB("backup"), d.admin.DB("restored")
		couchtest.Fill(t, backup, "past", 50, couchtest.Same(order(box, "past", "")))
		// The feed is kept waiting, as it would take a stall of the replicator for the end of the restore.
		_, release := couchDB.Hold(func(r *http.Request) bool { return r.URL.Path == "/restored/_changes" })
		d.replicate(backup, restored)
		release()
		eventually(t, "health says what to do", func() bool {
			status, _ := d.run("status")
			return strings.Contains(status, "as in a restore")
		})
		// The lull that ends a surge counts from when the feed has read the last of it.
		d.awaitQuiet(restored)
		time.Sleep(time.Second)
		couchtest.Put(t, restored, "real", order(box, "real", ""))
		d.awaitQuiet(restored)
		require.Equal(t, []string{"real"}, box.recipients(t))
	})

	t.Run("a lost ledger sends nothing again", func(t *testing.T) {
		couchtest.Put(t, orders, "paid", order(customers, "paid", `,"status":"paid"`))
		d.awaitQuiet(orders)
		require.NoError(t, d.stop(syscall.SIGINT))
		require.NoError(t, d.admin.DB("couchbell_runs").Do(t.Context(), http.MethodDelete, "", nil, nil))
		d.start()
		for _, db := range []*couch.DB{orders, bookings, archive} {
			d.awaitQuiet(db)
		}
		status, _ := d.run("status")
		require.Contains(t, status, "The ledger was lost")
		require.Equal(t, []int{2, 2, 1, 1}, []int{len(customers.received(t)), len(askers.received(t)), len(guests.received(t)), len(archived.received(t))})
	})
}
