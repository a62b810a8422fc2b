package feed_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

// outcome counts what has been queued to run, and to be held.
func (r *rig) outcome(databases ...*couch.DB) (counts [2]int) {
	for _, text := range r.fired(databases...) {
		if strings.HasSuffix(text, " held") {
			counts[1]++
		} else {
			counts[0]++
		}
	}
	return counts
}

// requireOrderRuns waits out the moment in which an order could be the last of a surge.
func (r *rig) requireOrderRuns(db *couch.DB) {
	time.Sleep(time.Second)
	edit(r.t, db, "real", paid)
	require.Equal(r.t, []string{"real@1"}, r.fired(db))
}

func backup(t *testing.T, orders int) *couch.DB {
	db := couchtest.NewDB(t)
	couchtest.Fill(t, db, "restored", orders, couchtest.Same(paid))
	return db
}

// holdReads keeps the poller's next requests for a database's changes waiting until release. Held closes with the first.
func (r *rig) holdReads(db *couch.DB) (held <-chan struct{}, release func()) {
	return r.couchDB.Hold(func(request *http.Request) bool { return request.URL.Path == "/"+db.Name+"/_changes" })
}

// restore keeps the poller from reading on until the replicator has finished. On a busy machine its batches can come
// further apart than the lull after which a new database's first matches are counted.
func (r *rig) restore(from, to *couch.DB) {
	_, release := r.holdReads(to)
	defer release()
	couchtest.Replicate(r.t, from, to)
}

// recreateUnseen deletes a database and creates it again, with some documents, between two of the poller's reads.
func (r *rig) recreateUnseen(db *couch.DB) {
	held, release := r.holdReads(db)
	defer release()
	<-held
	require.NoError(r.t, db.Do(r.t.Context(), http.MethodDelete, "", nil, nil))
	couchtest.Fill(r.t, r.createDB(""), "setting", 2, couchtest.Same(`{}`))
}

func TestARestoreIntoANewDatabaseIsHeldWhole(t *testing.T) {
	t.Parallel()
	withAPast := func(r *rig) *couch.DB {
		db := r.createDB("")
		r.start(receipt)
		edit(r.t, db, "first", paid)
		require.Equal(r.t, []string{"first@1"}, r.fired(db))
		awaitNewCreationTime()
		return db
	}
	for name, restore := range map[string]func(r *rig, copyIn func()){
		"missing": func(r *rig, copyIn func()) {
			r.start(receipt).createDB("")
			copyIn()
		},
		"empty while nothing watched": func(r *rig, copyIn func()) {
			db := r.createDB("")
			r.start(receipt).fired(db)
			r.stop()
			copyIn()
			r.start(receipt)
		},
		"deleted and created again": func(r *rig, copyIn func()) {
			db := withAPast(r)
			require.NoError(r.t, db.Do(r.t.Context(), http.MethodDelete, "", nil, nil))
			r.createDB("")
			copyIn()
		},
		"created again unseen, and given a checkpoint first": func(r *rig, copyIn func()) {
			db := withAPast(r)
			r.recreateUnseen(db)
			require.Empty(r.t, r.fired(db))
			copyIn()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, orders := newMemoryRig(t), backup(t, 50)
			db := couchtest.Client.DB(r.prefix)
			restore(r, func() { r.restore(orders, db) })
			require.Equal(t, [2]int{0, 50}, r.outcome(db))
			r.requireOrderRuns(db)
		})
	}
}

func TestAnImportIsHeldButNoBacklogAndNoEditOfWhatHasFired(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	r.start(receipt).fired(db)
	r.stop()
	couchtest.Fill(t, db, "backlog", 150, couchtest.Same(paid))
	require.Equal(t, [2]int{150, 0}, r.start(receipt).outcome(db))

	rows, err := couch.View[string, any](t.Context(), db, "", couch.Range{IncludeDocs: true})
	require.NoError(t, err)
	var ids []string
	var edits []any
	for _, row := range rows {
		ids, edits = append(ids, row.ID), append(edits, row.Doc.With("migrated", true))
	}
	r.record(db, ids...)
	require.NoError(t, db.SaveUnlessBeaten(t.Context(), edits...))
	require.Zero(t, r.outcome(db)[1])

	couchtest.Fill(t, db, "imported", 1020, couchtest.Same(paid))
	require.Equal(t, [2]int{0, 1020}, r.outcome(db))
	r.requireOrderRuns(db)
}

// imported fits in one page, and is a surge even for a feed that is kept waiting for half a minute, as each second of
// delay allows for 25 more matches.
const imported = 900

func TestASurgeOutlastsThePoller(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	r.memory.gate = make(chan struct{})
	db := r.createDB("")
	couchtest.Fill(t, db, "old", 10, couchtest.Same(open))
	r.start(receipt).fired(db)
	couchtest.Fill(t, db, "imported", imported, couchtest.Same(paid))
	eventually(t, "the import is queued", func() bool { return len(r.drain()) > 0 })
	r.stop()
	close(r.memory.gate)
	couchtest.Fill(t, db, "the rest", 20, couchtest.Same(paid))
	require.Equal(t, [2]int{0, imported + 20}, r.start(receipt).outcome(db))
}

func TestASurgeEndsThoughLaterChangesAreStillOnTheirWay(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.inUse()
	couchtest.Fill(t, db, "imported", imported, couchtest.Same(paid))
	require.Equal(t, [2]int{0, imported}, r.outcome(db))

	time.Sleep(2 * time.Second)
	r.memory.stopStoring()
	edit(t, db, "real", paid)
	eventually(t, "the surge is over", func() bool { return checkpointOf(t, db).Raw("surging") == nil })
}

func TestASurgeThatWasLeftInSQSIsStillHeldWhenItIsReadAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t).start(receipt)
	db := r.createDB("")
	couchtest.Fill(t, db, "restored", 50, couchtest.Same(paid))
	eventually(t, "the surge is over", func() bool {
		checkpoint := checkpointOf(t, db)
		return checkpoint.Raw("surged") != nil && checkpoint.Raw("surging") == nil
	})
	r.stop()
	r.memory = &memory{}
	require.Equal(t, [2]int{0, 50}, r.start(receipt).outcome(db))
}

func TestManyUsersRestoredAtOnceAreHeldButNotOneNewUser(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t).start(changed("PREFIX", "PREFIX-user-*"))
	regular := r.createDB("-user-regular")
	couchtest.Fill(t, regular, "first", 5, couchtest.Same(paid))
	require.Equal(t, [2]int{5, 0}, r.outcome(regular))

	users := r.createUsers(15)
	for i, db := range users {
		couchtest.Fill(t, db, fmt.Sprint("restored-", i), 15, couchtest.Same(paid))
	}
	require.Equal(t, [2]int{75, 150}, r.outcome(users...))
	r.requireOrderRuns(regular)
}

// restoreEdited writes documents that have been edited, which CouchDB's filter cannot drop, so that they take many pages.
func restoreEdited(t *testing.T, db *couch.DB, count int, body func(i int) string) {
	docs := make([]couch.Object, count)
	for i := range docs {
		docs[i] = couchtest.Object(t, body(i)).With("_id", fmt.Sprintf("restored-%05d", i)).With("_rev", "2-a")
	}
	require.NoError(t, db.Do(t.Context(), http.MethodPost, "/_bulk_docs", map[string]any{"new_edits": false, "docs": docs}, nil))
}

func onePaidIn(n int) func(int) string {
	return func(i int) string { return map[bool]string{true: paid, false: open}[i%n == 0] }
}

func TestANewDatabaseIsJudgedByAllItsPages(t *testing.T) {
	t.Parallel()
	for paidOneIn, want := range map[int][2]int{30: {0, 70}, 70: {30, 0}} {
		r := newMemoryRig(t).start(receipt)
		r.stop()
		db := r.createDB("")
		restoreEdited(t, db, 2100, onePaidIn(paidOneIn))
		require.Equal(t, want, r.start(receipt).outcome(db))
		r.stop()
	}
}

// inUse starts the poller on a database that is not new.
func (r *rig) inUse() *couch.DB {
	db := r.createDB("")
	couchtest.Fill(r.t, db, "old", 10, couchtest.Same(open))
	r.start(receipt).fired(db)
	return db
}

func TestAFailedReadDoesNotMakeAnImportABacklog(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	var failed atomic.Bool
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, request)
		if strings.Contains(reply.Body.String(), "imported") && !failed.Swap(true) {
			reply.Code = http.StatusServiceUnavailable
		}
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	db := r.inUse()
	couchtest.Fill(t, db, "imported", imported, couchtest.Same(paid))
	require.Equal(t, [2]int{0, imported}, r.outcome(db))
}

func TestWhatABusyQueueKeptWaitingIsJudgedByItsRate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		docs, paidOneIn int
		want            [2]int
	}{
		"ordinary orders": {110, 1, [2]int{111, 0}},
		"an import":       {4000, 4, [2]int{1, 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMemoryRig(t)
			r.memory.full = make(chan struct{})
			db := r.inUse()
			edit(t, db, "first", paid)
			<-r.memory.full
			// Only a wait that is longer than the meter's window allows for any more matches.
			longEnough := time.After(4500 * time.Millisecond)
			restoreEdited(t, db, c.docs, onePaidIn(c.paidOneIn))
			<-longEnough
			close(r.memory.full)
			require.Equal(t, c.want, r.outcome(db))
		})
	}
}

func TestAPageThatIsSentAgainIsCountedOnce(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.inUse()
	r.memory.failures.Store(2)
	couchtest.Fill(t, db, "order", 60, couchtest.Same(paid))
	require.Equal(t, [2]int{60, 0}, r.outcome(db))
}
