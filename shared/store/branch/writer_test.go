package branch_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/branch"
)

func read(t *testing.T, db *couch.DB, id string) branch.Tree {
	t.Helper()
	tree, err := branch.Read(t.Context(), db, id)
	require.NoError(t, err)
	return tree
}

// write saves a result in the field "state", and checks that the tree which comes back is the one that is stored.
func write(t *testing.T, db *couch.DB, id, state string) branch.Tree {
	t.Helper()
	tree := read(t, db, id)
	tree, err := branch.NewWriter(db).Write(t.Context(), tree, tree.Current().With("state", state), 1)
	require.NoError(t, err)
	require.Equal(t, read(t, db, id).Line(), tree.Line())
	return tree
}

// live lists a field of each live leaf, the winner's first.
func live(t *testing.T, db *couch.DB, id, field string) (values []string) {
	t.Helper()
	found, err := db.Read(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	for _, leaf := range found.Leaves {
		values = append(values, couch.Field[string](leaf, field))
	}
	return values
}

// push stores a person's revision on top of a line, as a replica does, and returns the longer line.
func push(t *testing.T, db *couch.DB, id string, line []string, text string) []string {
	t.Helper()
	line = slices.Concat([]string{fmt.Sprint(couch.Generation(line[0])+1, "-", couch.Digest(line[0], text))}, line)
	require.NoError(t, db.SaveRevision(t.Context(), couchtest.Object(t, text).With("_id", id), line))
	return line
}

const deletion = `{"_deleted":true}`

// behind returns the database behind a proxy with a fault.
func behind(t *testing.T, db *couch.DB, fault couchtest.Fault) *couch.DB {
	t.Helper()
	proxy := couchtest.NewProxy(t, couchtest.URL)
	proxy.Inject(fault)
	client, err := couch.New(proxy.URL)
	require.NoError(t, err)
	return client.DB(db.Name)
}

// intercepted returns the database behind a proxy that calls before ahead of each bulk write.
func intercepted(t *testing.T, db *couch.DB, before func()) *couch.DB {
	t.Helper()
	return behind(t, db, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/_bulk_docs") {
			before()
		}
		forward.ServeHTTP(w, r)
	})
}

func TestALaterResultTakesThePlaceOfAnEarlier(t *testing.T) {
	db := couchtest.NewDB(t)
	edit := couchtest.Put(t, db, "doc", `{"big":9007199254740993}`)
	for _, state := range []string{"waiting", "running", "done", "running"} {
		tree := write(t, db, "doc", state)
		require.Equal(t, []string{state}, live(t, db, "doc", "state"))
		require.Equal(t, []string{edit}, tree.Line()[1:])
		require.True(t, branch.IsOwnRev(tree.Line()[0]))
		require.True(t, tree.IsEcho())
	}
	require.Contains(t, string(couchtest.Get(t, db, "doc").JSON()), "9007199254740993")
}

func TestWhatIsDoneToAnInterimResultWins(t *testing.T) {
	db := couchtest.NewDB(t)
	for text, want := range map[string][]string{`{"edit":"b"}`: {"b"}, deletion: nil} {
		id := couchtest.Name()
		couchtest.Put(t, db, id, `{"edit":"a"}`)
		interim := write(t, db, id, "running").Line()
		write(t, db, id, "done")
		line := push(t, db, id, interim, text)

		require.Equal(t, line, read(t, db, id).Line())
		require.NoError(t, branch.Repair(t.Context(), db, id))
		require.Equal(t, want, live(t, db, id, "edit"))
		require.Equal(t, line, read(t, db, id).Line())
		require.False(t, read(t, db, id).NeedsRepair())
	}
}

func TestAWriteToAChangedDocumentIsAConflict(t *testing.T) {
	db := couchtest.NewDB(t)
	for _, text := range []string{`{"edit":"b"}`, deletion} {
		id := couchtest.Name()
		couchtest.Put(t, db, id, `{}`)
		stale := read(t, db, id)
		couchtest.Put(t, db, id, text)
		_, err := branch.NewWriter(db).Write(t.Context(), stale, stale.Current().With("state", "done"), 1)
		require.True(t, couch.IsConflict(err), err)
		require.NotContains(t, live(t, db, id, "state"), "done")
	}
}

func TestOfTwoRacingWritesTheLaterPrevails(t *testing.T) {
	db := couchtest.NewDB(t)
	versions := map[string]int64{"running": 1_800_000_000_000, "done": 1_800_000_000_001}
	for _, order := range [][2]string{{"running", "done"}, {"done", "running"}, {"done", "done"}} {
		id := couchtest.Name()
		couchtest.Put(t, db, id, `{}`)
		tree := read(t, db, id)
		race := func(db *couch.DB, state string) {
			_, err := branch.NewWriter(db).Write(t.Context(), tree, tree.Current().With("state", state), versions[state])
			assert.NoError(t, err)
		}
		race(intercepted(t, db, func() { race(db, order[0]) }), order[1])
		require.Equal(t, "done", live(t, db, id, "state")[0])

		if found, _ := db.ReadWithHistory(t.Context(), couch.Key{ID: id}); order[0] != order[1] {
			// An application that sees both discards the loser, and does not mean the document.
			push(t, db, id, couch.History(found.Leaves[1]), deletion)
		} else {
			require.Len(t, found.Leaves, 1)
		}
		require.NoError(t, branch.Repair(t.Context(), db, id))
		require.Equal(t, []string{"done"}, live(t, db, id, "state"))
	}
}

func TestAConflictThatIsSettledBothWaysKeepsTheDocument(t *testing.T) {
	db := couchtest.NewDB(t)
	first := []string{couchtest.Put(t, db, "doc", `{}`)}
	lesser, greater := append([]string{"2-b"}, first...), append([]string{"2-c"}, first...)
	require.NoError(t, db.SaveRevision(t.Context(), couchtest.Object(t, `{"_id":"doc","edit":"b"}`), lesser))
	write(t, db, "doc", "done")
	// One replica has both edits, and another has the result too.
	push(t, db, "doc", lesser, deletion)
	push(t, db, "doc", greater, deletion)
	require.NoError(t, branch.Repair(t.Context(), db, "doc"))
	require.Equal(t, []string{"b"}, live(t, db, "doc", "edit"))
}

func TestResultsDoNotDecideAConflictBetweenPeople(t *testing.T) {
	db := couchtest.NewDB(t)
	offline := []string{couchtest.Put(t, db, "doc", `{}`)}
	for _, edit := range []string{"online 1", "online 2"} {
		write(t, db, "doc", "done")
		couchtest.Put(t, db, "doc", `{"edit":"`+edit+`"}`)
	}
	for _, edit := range []string{"offline 1", "offline 2", "offline 3"} {
		offline = push(t, db, "doc", offline, `{"edit":"`+edit+`"}`)
	}
	require.NoError(t, branch.Repair(t.Context(), db, "doc"))
	require.Equal(t, []string{"offline 3", "online 2"}, live(t, db, "doc", "edit"))
	require.False(t, write(t, db, "doc", "done").NeedsRepair())
	require.Equal(t, []string{"done", ""}, live(t, db, "doc", "state"))
}

func TestAValidationFunctionNeverCostsTheDocument(t *testing.T) {
	for refused, want := range map[string]string{
		"doc.state == 'done' && !doc._deleted": "running",
		"doc._deleted":                         "done",
		"!doc.type":                            "done",
		// Compaction leaves a result that replaces another with nothing to be compared to.
		"doc.state && !old": "done",
	} {
		db := couchtest.NewDB(t)
		validate(t, db, refused)
		first := couchtest.Put(t, db, "doc", `{"type":"order"}`)
		tree := write(t, db, "doc", "running")
		couchtest.Compact(t, db, couch.Key{ID: "doc", Rev: first})

		watched := intercepted(t, db, func() { assert.NotEmpty(t, live(t, db, "doc", "state"), refused) })
		_, err := branch.NewWriter(watched).Write(t.Context(), tree, tree.Current().With("state", "done"), 2)
		require.Equal(t, want != "done", couch.IsDenied(err), "%s: %v", refused, err)
		require.Equal(t, []string{want}, live(t, db, "doc", "state"), refused)

		push(t, db, "doc", []string{first}, `{"type":"edited"}`)
		require.NoError(t, branch.Repair(t.Context(), db, "doc"))
		types := live(t, db, "doc", "type")
		require.Equal(t, "edited", types[0], refused)
		require.Equal(t, refused == "doc._deleted", len(types) > 1, refused)
	}
}

func TestAResultThatIsTooLargeLeavesTheEarlierOne(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Put(t, db, "doc", `{}`)
	tree := write(t, db, "doc", "running")
	_, err := branch.NewWriter(db).Write(t.Context(), tree, tree.Current().With("state", strings.Repeat("x", 8_000_001)), 2)
	require.Equal(t, http.StatusRequestEntityTooLarge, couch.Status(err))
	require.Equal(t, []string{"running"}, live(t, db, "doc", "state"))
}

func TestAResultKeepsAttachmentsThatCompactionTookFromTheEdit(t *testing.T) {
	db := couchtest.NewDB(t)
	first := couchtest.Put(t, db, "doc", `{"_attachments":{"a":{"content_type":"text/plain","data":"aGk="},"b":{"content_type":"image/png","data":"aG8="}}}`)
	before := write(t, db, "doc", "waiting").Current().Raw("_attachments")
	couchtest.Compact(t, db, couch.Key{ID: "doc", Rev: first})

	watched := intercepted(t, db, func() { assert.NotEmpty(t, live(t, db, "doc", "state")) })
	require.Equal(t, []string{first}, write(t, watched, "doc", "done").Line()[1:])
	require.Equal(t, []string{"done"}, live(t, db, "doc", "state"))
	require.JSONEq(t, string(before), string(couchtest.Get(t, db, "doc").Raw("_attachments")))
}

func TestAUserCanStillLogInAfterResults(t *testing.T) {
	users, name := couchtest.Client.DB("_users"), couchtest.Name()
	require.NoError(t, users.Install(t.Context()))
	id := "org.couchdb.user:" + name
	couchtest.Put(t, users, id, `{"type":"user","roles":[],"password":"secret","name":"`+name+`"}`)
	write(t, users, id, "running")
	require.Len(t, write(t, users, id, "done").Line(), 2)
	require.Equal(t, []string{"done"}, live(t, users, id, "state"))
	require.NoError(t, couchtest.Client.Do(t.Context(), http.MethodPost, "/_session", map[string]string{"name": name, "password": "secret"}, nil))
}

func TestAFilteredReplicaHearsThatAResultWasClosed(t *testing.T) {
	db, replica := couchtest.NewDB(t), couchtest.NewDB(t)
	pull := func() []string {
		request := map[string]any{"source": couchtest.URL + "/" + db.Name, "target": couchtest.URL + "/" + replica.Name, "selector": map[string]string{"owner": "ada"}}
		require.NoError(t, couchtest.Client.Do(t.Context(), http.MethodPost, "/_replicate", request, nil))
		return live(t, replica, "doc", "state")
	}
	first := couchtest.Put(t, db, "doc", `{"owner":"ada"}`)
	write(t, db, "doc", "running")
	require.Equal(t, []string{"running"}, pull())
	write(t, db, "doc", "done")
	require.Equal(t, []string{"done"}, pull())
	push(t, db, "doc", []string{first}, `{"_deleted":true,"owner":"ada"}`)
	require.NoError(t, branch.Repair(t.Context(), db, "doc"))
	require.Empty(t, pull())
}

func TestNoTombstoneKeepsWhatAPersonHasRemoved(t *testing.T) {
	db := couchtest.NewDB(t)
	for _, text := range []string{`{}`, deletion} {
		id := couchtest.Name()
		couchtest.Put(t, db, id, `{"secret":"x"}`)
		write(t, db, id, "running")
		write(t, db, id, "done")
		couchtest.Put(t, db, id, text)
		require.True(t, read(t, db, id).NeedsRepair())
		require.NoError(t, branch.Repair(t.Context(), db, id))

		found, err := db.Read(t.Context(), couch.Key{ID: id})
		require.NoError(t, err)
		for _, leaf := range slices.Concat(found.Leaves, found.Tombstones) {
			require.Nil(t, leaf.Raw("secret"))
		}
	}
}

func TestTombstonesOfResultsDoNotPileUp(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Put(t, db, "doc", `{}`)
	writer, tree := branch.NewWriter(db), read(t, db, "doc")
	for i := range 110 {
		var err error
		tree, err = writer.Write(t.Context(), tree, tree.Current().With("state", fmt.Sprint(i)), 1)
		require.NoError(t, err)
	}
	found, err := db.Read(t.Context(), couch.Key{ID: "doc"})
	require.NoError(t, err)
	require.Less(t, len(found.Tombstones), 100)
	require.Equal(t, []string{"109"}, live(t, db, "doc", "state"))
}

func TestWritesGatherAndFailAlone(t *testing.T) {
	const docs = 60
	db := couchtest.NewDB(t)
	couchtest.Fill(t, db, "doc", docs, couchtest.Same(`{}`))
	validate(t, db, "doc._id == 'doc-7'")
	var requests atomic.Int32
	writer := branch.NewWriter(intercepted(t, db, func() { requests.Add(1) }))

	trees := make([]branch.Tree, docs)
	for i := range trees {
		trees[i] = read(t, db, fmt.Sprint("doc-", i))
	}
	writer.Expect(docs)
	var writes sync.WaitGroup
	for i, tree := range trees {
		writes.Go(func() {
			_, err := writer.Write(t.Context(), tree, tree.Current().With("state", "done"), 1)
			assert.Equal(t, i == 7, couch.IsDenied(err), err)
		})
	}
	writes.Wait()
	require.Less(t, int(requests.Load()), docs/3)
}

func TestADocumentWithTooMuchInItsBranchesIsRefused(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Put(t, db, "next", `{}`)
	large := couch.Object{}.With("_id", "large").With("text", strings.Repeat("x", 2_000_000))
	for i := range 17 {
		require.NoError(t, db.SaveRevision(t.Context(), large, []string{fmt.Sprint("1-", i)}))
	}
	_, err := branch.Read(t.Context(), db, "large")
	require.ErrorIs(t, err, couch.ErrTooLarge)

	var all []couch.Found
	require.NoError(t, db.ReadPages(t.Context(), couch.Keys([]string{"next", "large", "next"}), func(page []couch.Found) error {
		all = append(all, page...)
		return nil
	}))
	require.Equal(t, []bool{false, true, false}, []bool{all[0].TooLarge, all[1].TooLarge, all[2].TooLarge})
	require.NotNil(t, all[2].Winner())
}

// BenchmarkReadingTwoHundredLargeBranches reports what it allocates to refuse a document of 400 MB.
func BenchmarkReadingTwoHundredLargeBranches(b *testing.B) {
	db := couchtest.NewDB(b)
	large := couch.Object{}.With("_id", "large").With("text", strings.Repeat("x", 2_000_000))
	for i := range 200 {
		require.NoError(b, db.SaveRevision(b.Context(), large, []string{fmt.Sprint("1-", i)}))
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := branch.Read(b.Context(), db, "large")
		require.ErrorIs(b, err, couch.ErrTooLarge)
	}
}
