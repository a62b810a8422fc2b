package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

// edit changes one field of the winning revision, as an application does.
func edit(t testing.TB, db *couch.DB, id, field string, value any) {
	t.Helper()
	couchtest.Put(t, db, id, string(couchtest.Get(t, db, id).With(field, value).JSON()))
}

func remove(t testing.TB, db *couch.DB, id string) {
	t.Helper()
	eventually(t, id+" is deleted", func() bool {
		_, err := db.Save(t.Context(), couch.Key{ID: id, Rev: couchtest.Get(t, db, id).Rev()}.Tombstone())
		return err == nil
	})
}

// quantities lists the field qty of each live branch, the winner's first.
func quantities(t testing.TB, db *couch.DB, id string) (all []int) {
	t.Helper()
	found, err := db.Read(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	for _, leaf := range found.Leaves {
		all = append(all, couch.Field[int](leaf, "qty"))
	}
	return all
}

// testOfflineClients has a site with no Couchbell write requests, replicate them in, go on writing, and replicate again.
func testOfflineClients(t *testing.T, d *dev, db *couch.DB) {
	box, phone := newInbox(), d.createDB("phone")
	// With one edit the branches tie, and which of them CouchDB prefers is a toss-up, so there are several.
	edits := map[string]int{"once-1": 1, "once-2": 1, "once-3": 1, "once-4": 1, "once-5": 1, "five-times": 5, "untouched": 0, "edited-then-deleted": 2, "both": 2}
	ids := []string{"deleted", "lost-request"}
	for id := range edits {
		ids = append(ids, id)
	}
	for _, id := range ids {
		couchtest.Put(t, phone, id, `{"qty":0,"trigger":`+emailTo("hello", box.at(id), "")+`}`)
	}
	d.replicate(phone, db)
	for _, id := range ids {
		done[sent](t, awaitEnd(t, db, id))
		for qty := 1; qty <= edits[id]; qty++ {
			edit(t, phone, id, "qty", qty)
		}
	}
	remove(t, phone, "deleted")
	remove(t, phone, "edited-then-deleted")
	// The result makes this one edit as long a branch as the phone's two.
	edit(t, db, "both", "qty", 99)
	edit(t, db, "lost-request", "qty", 98)
	edit(t, db, "lost-request", "qty", 99)
	edit(t, phone, "lost-request", "trigger", couchtest.Object(t, emailTo("hello", box.at("second-request"), "")))
	lostRun, _ := core.ReadTrigger(db.Name, couchtest.Get(t, phone, "lost-request"))

	commonAncestor := couch.Key{ID: "once-1", Rev: d.ledgerRun(resultOf(t, db, "once-1").Run).DocRev}
	couchtest.Compact(t, db, commonAncestor)
	d.replicate(phone, db)
	d.awaitQuiet(db)
	d.replicate(db, phone)

	t.Run("the winner has the edit and the result", func(t *testing.T) {
		for id, times := range edits {
			if id != "both" && !strings.HasSuffix(id, "deleted") {
				require.Equal(t, []int{times}, quantities(t, phone, id), id)
				done[sent](t, resultOf(t, phone, id))
			}
		}
	})
	t.Run("a deletion stays one", func(t *testing.T) {
		require.Empty(t, quantities(t, phone, "deleted"))
		require.Empty(t, quantities(t, phone, "edited-then-deleted"))
	})
	t.Run("a conflict between people keeps both sides, and its own winner", func(t *testing.T) {
		require.Equal(t, []int{2, 99}, quantities(t, phone, "both"))
		done[sent](t, resultOf(t, phone, "both"))
	})
	t.Run("a request on the losing side runs, and the ledger says where its result is", func(t *testing.T) {
		require.Equal(t, []int{99, 0}, quantities(t, phone, "lost-request"))
		run := d.ledgerRun(lostRun.Run)
		require.Equal(t, core.Done, run.State)
		require.Contains(t, run.Unreported, "losing side of a conflict")

		remove(t, db, "lost-request")
		eventually(t, "the side that now wins has its result", func() bool { return resultOf(t, db, "lost-request").Run == run.ID })
	})
	require.ElementsMatch(t, append(ids, "second-request"), box.recipients(t), "one email for each request")

	testPouchDBReplicas(t, d, db)
}
