package branch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/branch"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

// grow writes branches with results in the form that earlier releases stored, each a revision after another from the
// oldest, and returns the document's id.
// A small letter is a person's edit, a capital a result, a dash a deletion, ? an edit that replaces the trigger, and
// ! Couchbell's own tombstone. Within a generation, later letters win.
func grow(t *testing.T, db *couch.DB, branches string) string {
	t.Helper()
	id := couchtest.Name()
	for path := range strings.FieldsSeq(branches) {
		var history, after []string
		doc := couchtest.Object(t, `{"trigger":{"command":"c"}}`).With("_id", id)
		for i, step := range path {
			switch {
			case step == '-':
				doc = couch.Object{}.With("_id", id).With("_deleted", true)
			case step == '!':
				doc = couch.Object{}.With("trigger", map[string]any{"after": after}).With("_id", id).With("_deleted", true)
			case step == '?':
				doc, after = doc.With("edit", "?").With("trigger", map[string]any{"command": "new"}), nil
			case step < 'a':
				after = append(after, doc.Rev())
				doc = doc.With("trigger", couch.Field[couch.Object](doc, "trigger").With("state", "done").With("after", after))
			default:
				doc = doc.With("edit", string(step))
			}
			history = slices.Insert(history, 0, fmt.Sprintf("%d-%02x%s", i+1, strings.ToLower(string(step)), couch.Digest(path[:i+1])[2:]))
			if step == '!' {
				history[0] = fmt.Sprint(i+1, "-ffffffffcbe1", couch.Digest(path)[12:])
			}
			doc = doc.With("_rev", history[0])
		}
		// As by replication, only the leaf's body arrives.
		require.NoError(t, db.SaveRevision(t.Context(), doc, history))
	}
	return id
}

// mend returns the last edit on each live branch, the winner's first, once nothing is left to mend.
func repair(t *testing.T, db *couch.DB, id string) (edits string) {
	t.Helper()
	before, err := branch.Read(t.Context(), db, id)
	require.NoError(t, err)
	require.NoError(t, branch.Repair(t.Context(), db, id))
	seq, err := db.UpdateSeq(t.Context())
	require.NoError(t, err)
	require.NoError(t, branch.Repair(t.Context(), db, id))
	again, err := db.UpdateSeq(t.Context())
	require.NoError(t, err)
	require.Equal(t, couch.Generation(seq), couch.Generation(again), "mending must come to rest")

	found, err := db.Read(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	require.Equal(t, before.Current().Without("_rev"), found.Winner().Without("_rev"))
	for _, leaf := range found.Leaves {
		edits += couch.Field[string](leaf, "edit")
	}
	return edits
}

func TestResultsOfEarlierReleasesGiveWayUnlessATombstoneIsInDoubt(t *testing.T) {
	db := couchtest.NewDB(t)
	for _, c := range []struct{ why, branches, want string }{
		{"a result hides an edit", "aR ab", "b"},
		{"an edit beats a result", "aR az", "z"},
		{"two results hide an edit", "aQR ab", "b"},
		{"an edit of the first result", "aQR aQb", "b"},
		{"an edit that has its own result", "aQR abS", "b"},
		{"two results of one edit", "aR aS", "a"},
		{"two edits under a result", "aQR ab ac", "cb"},

		{"people's conflict with no result", "ab acd", "db"},
		{"a result on the loser", "abR ac", "cb"},
		{"a result on the winner", "acR ab", "cb"},
		{"a result under the loser's edit", "aRz acd", "dz"},
		{"many results under the loser's edits", "aQRxSTyUV abcd", "dy"},
		{"shared results that one side has forgotten", "aQbRcd aQbR?", "d?"},
		{"documents that share no ancestor", "aR b", "ba"},

		{"a deletion", "aR a-", ""},
		{"edits and then a deletion", "aQR abcd-", ""},
		{"an edit that loses, and is deleted or discarded", "aQR ab-", "a"},
		{"a deletion of the first result", "aQR aQ-", ""},
		{"a deletion of the edit that was winning", "aR az az-", ""},
		{"a deletion loses to a person's edit", "aRb a-", "b"},
		{"a deletion of people's losing branch", "acR ab-", "c"},
		{"an application discards the loser", "aR ab ab-", "a"},
		{"a replica discards the loser, which has had its result here", "aR aR! abS ab-", "b"},
		{"a replica deletes its edit, which was winning there", "aR aR! azS az-", ""},
		{"a replica deletes the edit with its result", "aR aR! abS-", ""},
		{"an application discards one of two results", "aS aR aR-", "a"},
	} {
		require.Equal(t, c.want, repair(t, db, grow(t, db, c.branches)), c.why)
	}
}

func TestCompactionChangesNothing(t *testing.T) {
	db := couchtest.NewDB(t)
	discarded := grow(t, db, "aR ab ab-")
	require.Equal(t, "a", repair(t, db, discarded))
	ids := map[string]string{discarded: "a", grow(t, db, "a aQ aQR ab"): "b", grow(t, db, "a aR aRz ac acd"): "dz", grow(t, db, "a aR a-"): ""}

	overtaken := []couch.Key{{ID: discarded, Rev: "2-62" + couch.Digest("ab")[2:]}}
	for id := range ids {
		overtaken = append(overtaken, couch.Key{ID: id, Rev: "1-61" + couch.Digest("a")[2:]})
	}
	couchtest.Compact(t, db, overtaken...)
	for id, want := range ids {
		require.Equal(t, want, repair(t, db, id))
	}
}

func TestAnEditWinsEvenWhereNothingMayBeDeleted(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Put(t, db, "_design/guard", `{"validate_doc_update":"function (doc) { if (doc._deleted) throw {forbidden: 'never'} }"}`)
	require.Equal(t, "ba", repair(t, db, grow(t, db, "aQR ab")))
}

func TestAWinnerKeepsItsAttachments(t *testing.T) {
	db := couchtest.NewDB(t)
	id := grow(t, db, "aQRz")
	edit := couchtest.Object(t, `{"edit":"d","_attachments":{"f":{"data":"aGk="}}}`).With("_id", id)
	require.NoError(t, db.SaveRevision(t.Context(), edit, []string{"3-d", "2-c", "1-61" + couch.Digest("a")[2:]}))
	require.NoError(t, branch.Repair(t.Context(), db, id))
	found, err := db.ReadWithAttachments(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	require.Contains(t, string(found.Winner().JSON()), `"data":"aGk="`)
}

func TestCouchbellsRevisionsAreNeverTakenForEdits(t *testing.T) {
	db := couchtest.NewDB(t)
	for _, branches := range []string{"aQR", "aQR ab", "aRz acd"} {
		id := grow(t, db, branches)
		for range 2 {
			tree, err := branch.Read(t.Context(), db, id)
			require.NoError(t, err)
			found, err := db.ReadWithHistory(t.Context(), couch.Key{ID: id})
			require.NoError(t, err)
			for _, leaf := range slices.Concat(found.Leaves, found.Tombstones) {
				for _, rev := range couch.History(leaf) {
					require.Regexp(t, `^\d-(61|62|63|64|7a)`, tree.EditBehind(rev), branches)
				}
			}
			require.NoError(t, branch.Repair(t.Context(), db, id))
		}
	}
}

func TestAListThatWasCopiedProvesNothing(t *testing.T) {
	db := couchtest.NewDB(t)
	id := grow(t, db, "ab")
	copied := couchtest.Object(t, `{"edit":"d","trigger":{"after":["2-elsewhere"]}}`).With("_id", id)
	require.NoError(t, db.SaveRevision(t.Context(), copied, []string{"3-d", "2-c", "1-61" + couch.Digest("a")[2:]}))
	require.Equal(t, "db", repair(t, db, id))
}

func TestAnEditThatPosesAsAResultIsKept(t *testing.T) {
	db := couchtest.NewDB(t)
	first := "1-61" + couch.Digest("a")[2:]
	// Without the first revision's body, as after compaction, nothing tells which of the two is the result.
	for branches, want := range map[string]string{"a aR": "m", "aR": "am"} {
		id := grow(t, db, branches)
		require.NoError(t, db.SaveRevision(t.Context(), couchtest.Get(t, db, id).With("edit", "m"), []string{"2-0", first}))
		require.Equal(t, want, repair(t, db, id))
	}
}
