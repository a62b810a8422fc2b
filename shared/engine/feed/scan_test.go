package feed_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/heartbeat"
)

// holdScan lets a scan of db list the documents, and read none.
func (r *rig) holdScan(db *couch.DB) (release func()) {
	_, release = r.couchDB.Hold(func(request *http.Request) bool {
		return request.URL.Path == "/"+db.Name+"/_changes" && request.URL.Query().Has("filter")
	})
	return release
}

// kill stops the poller, and lets it store nothing more.
func (r *rig) kill() {
	r.couchDB.Inject(refusing("/", http.StatusServiceUnavailable))
	r.stop()
	r.couchDB.Inject(nil)
}

func (r *rig) loseLedger() {
	awaitNewCreationTime()
	require.NoError(r.t, couchtest.Client.DB(r.ledger()+"_runs").Do(r.t.Context(), http.MethodDelete, "", nil, nil))
}

func TestWhatIsWrittenDuringTheFirstScanIsToldFromWhatIsOld(t *testing.T) {
	t.Parallel()
	const paidAndAsking = `{"status":"paid","trigger":{"command":"ok"}}`
	for name, c := range map[string]struct {
		databases string
		want      []string
	}{
		"a rule":     {receipt, []string{"moved on@1", "new@1", "old and open@2"}},
		"a backfill": {changed("command", "backfill: true, command"), []string{"moved on@1", "new@1", "old and open@2", "old@1"}},
		"requests":   {onlyNamed, []string{"moved on@1", "old and open@2"}},
	} {
		for _, isKilled := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, killed=%t", name, isKilled), func(t *testing.T) {
				t.Parallel()
				r := newMemoryRig(t)
				db := r.createDB("")
				edit(t, db, "old", paid)
				edit(t, db, "old and open", open)
				edit(t, db, "old and shipped", paidAndAsking, shipped)
				release := r.holdScan(db)
				r.start(c.databases)
				edit(t, db, "old", paid, paid)
				edit(t, db, "old and open", paidAndAsking, shipped)
				edit(t, db, "new", paid, paid)
				edit(t, db, "moved on", paidAndAsking, shipped)
				if isKilled {
					r.kill()
					r.start(c.databases)
				}
				release()
				require.Equal(t, c.want, r.fired(db))
			})
		}
	}
}

func TestADatabaseThatHadOnlyADesignDocumentHasNoOldOnesAfterAKill(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "_design/app", `{}`)
	r.holdScan(db)
	r.start(receipt).kill()
	edit(t, db, "new", open, paid)
	require.Equal(t, []string{"new@2"}, r.start(receipt).fired(db))
}

func TestARuleThatIsAddedDuringAnothersScanHasItsOwnMoment(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	r.holdScan(db)
	r.start(receipt).kill()
	edit(t, db, "between", open, paid)
	r.holdScan(db)
	both := changed("command: ok}", "command: ok}, {name: later, when: {status: paid}, command: other}")
	r.start(both).kill()
	edit(t, db, "old", paid)
	edit(t, db, "new", open, paid)
	require.Equal(t, []string{"between@2", "new@2", "new@2 later"}, r.start(both).fired(db))
}

func TestAScanThatMustBeginAgainHoldsWhatMayHaveFiredOrBeOld(t *testing.T) {
	t.Parallel()
	const key = `key: "{{ doc.n }}", command`
	backfill := changed("command", "backfill: true, command")
	for name, c := range map[string]struct {
		before, after string
		losesLedger   bool
		alsoHeld      []string
	}{
		"another selector":         {before: changed("status: paid", "status: open"), after: receipt},
		"given a key":              {before: receipt, after: changed("command", key)},
		"a lost ledger":            {before: receipt, after: receipt, losesLedger: true},
		"a backfill's lost ledger": {before: backfill, after: backfill, losesLedger: true, alsoHeld: []string{"old@1 held"}},
		"a backfill given a key":   {before: backfill, after: strings.Replace(backfill, "command", key, 1), alsoHeld: []string{"old@1 held"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMemoryRig(t)
			db := r.createDB("")
			edit(t, db, "old", paid)
			r.holdScan(db)
			r.start(c.before).kill()
			edit(t, db, "created", paid)
			edit(t, db, "edited", open, paid)
			if c.losesLedger {
				r.loseLedger()
			}
			require.Equal(t, append([]string{"created@1 held", "edited@2 held"}, c.alsoHeld...), r.start(c.after).fired(db))
			edit(t, db, "new", paid)
			require.Equal(t, []string{"new@1"}, r.fired(db))
		})
	}
}

func TestABackfillThatIsTurnedOnHoldsWhatTheFeedHadNotReadAndHasMovedOn(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	require.Empty(t, r.start(receipt).fired(db))
	r.stop()
	edit(t, db, "while down", paid, shipped)
	require.Equal(t, []string{"old@1", "while down@1 held"}, r.start(changed("command", "backfill: true, command")).fired(db))
}

func TestABackfillThatIsTurnedOnWithALostLedgerHoldsTheOldDocuments(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	require.Empty(t, r.start(receipt).fired(db))
	r.stop()
	r.loseLedger()
	require.Equal(t, []string{"old@1 held"}, r.start(changed("command", "backfill: true, command")).fired(db))
}

func TestABackupThatLacksSomeMarksOpensAndHoldsTheirDocuments(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	require.Empty(t, r.start(receipt).fired(db))
	r.stop()
	parts, err := couch.View[string, any](t.Context(), r.app.State, "", couch.Range{Start: "marks:", End: "marks;"})
	require.NoError(t, err)
	require.Len(t, parts, 1, "the snapshot has gone with its scan")
	couchtest.Put(t, r.app.State, parts[0].ID, deleted)
	r.loseLedger()
	require.Equal(t, []string{"old@1 held"}, r.start(receipt).fired(db))
}

func TestARequestIsToldFromOlderOnesWhenCompactionHasRemovedThose(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "doc", open, open)
	release := r.holdScan(db)
	r.start(onlyNamed)
	edit(t, db, "doc", open)
	couchtest.Compact(t, db)
	edit(t, db, "doc", asking, open)
	release()
	require.Equal(t, []string{"doc@4"}, r.fired(db))
}

func TestAScanShowsFromItsStartAndEndsThoughItsSnapshotCannotBeDeleted(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	release := r.holdScan(db)
	r.start(receipt)
	require.Equal(t, 1, r.awaitState(db.Name, heartbeat.Behind).Pending)
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if strings.HasPrefix(request.URL.Path, "/"+r.app.State.Name) && strings.Contains(string(couchtest.Body(request)), `"_deleted":true`) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, request)
	})
	release()
	r.awaitBeat("the scan is finished", func(beat heartbeat.Beat) bool { return len(beat.Backfills) == 1 && beat.Backfills[0].Finished })
}

func TestADocumentThatIsCreatedAsTheFirstScanBeginsIsNew(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	create := sync.OnceFunc(func() { edit(t, db, "new", paid) })
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		query := request.URL.Query()
		if request.URL.Path == "/"+db.Name+"/_changes" && query.Get("since") == couch.Beginning && !query.Has("limit") {
			create()
		}
		forward.ServeHTTP(w, request)
	})
	require.Equal(t, []string{"new@1"}, r.start(receipt).fired(db))
}

func TestAScanThatCouldNotListTheDocumentsInTimeHoldsWhatItCannotPlace(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	edit(t, db, "edited", paid)
	r.couchDB.Inject(refusing("/"+db.Name+"/_changes", http.StatusServiceUnavailable))
	r.start(receipt).stop()
	edit(t, db, "edited", paid)
	edit(t, db, "new", paid)
	r.couchDB.Inject(nil)
	require.Equal(t, []string{"edited@2 held", "new@1"}, r.start(receipt).fired(db))
}
