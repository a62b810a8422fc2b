package feed_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/heartbeat"
)

func TestEachStateOfADatabaseIsReported(t *testing.T) {
	t.Parallel()
	r := newRig(t).start(onlyNamed)
	require.Zero(t, r.awaitState(r.prefix, heartbeat.Missing).LagSeconds)

	r.couchDB.Inject(refusing("/"+r.prefix+"/", http.StatusForbidden))
	db := r.createDB("")
	require.Contains(t, r.awaitState(db.Name, heartbeat.Forbidden).Error, "403")

	r.aws.Inject(refusing("/", http.StatusBadRequest))
	r.couchDB.Inject(nil)
	ref := ask(t, db, "doc")
	require.Equal(t, 1, r.awaitStall(db.Name, "send to the queue").Pending)
	require.NoError(t, r.Health(time.Now()), "a restart would not bring SQS back")

	r.aws.Inject(nil)
	r.awaitRefs(ref)
	require.Equal(t, heartbeat.Database{Name: db.Name, State: heartbeat.Current}, r.awaitState(db.Name, heartbeat.Current))
}

func TestTheBacklogAndItsAgeOutliveAPoller(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db := r.createDB("")
	couchtest.Fill(t, db, "doc", 50, couchtest.Same(asking))
	backlog := func(beat heartbeat.Beat) heartbeat.Backlog { return beat.Queues["triggers"] }
	before := backlog(r.start(onlyNamed).awaitBeat("the backlog has aged", func(beat heartbeat.Beat) bool { return backlog(beat).OldestSeconds >= 1 }))
	require.Equal(t, 50, before.References)

	// A poller that stops may not get to save its checkpoint, and the next would then send them all again.
	awaitRelayed(t, db)
	after := backlog(r.start(onlyNamed).awaitBeat("it beats", func(heartbeat.Beat) bool { return true }))
	require.Equal(t, 50, after.References)
	require.GreaterOrEqual(t, after.OldestSeconds, before.OldestSeconds)

	r.drain()
	r.awaitBeat("the backlog is gone", func(beat heartbeat.Beat) bool { return backlog(beat) == heartbeat.Backlog{} })
}

func TestBackfillsAndBaselinesShowTheirProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db := r.createDB("")
	couchtest.Fill(t, db, "doc", 2500, couchtest.Same(`{"type":"order"}`))
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		// Only first pages pass.
		if query := request.URL.Query(); query.Has("include_docs") && strings.HasPrefix(query.Get("since"), "1000-") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, request)
	})
	const databases = `[{name: PREFIX, rules: [{name: all, when: {type: order}, backfill: true, command: ok}, {name: new, when: {type: order}, command: ok}]}]`
	awaitProgress := func(done int) {
		want := []heartbeat.Backfill{
			{DB: db.Name, Rule: "all", Done: done, Total: 2500, Finished: done == 2500},
			{DB: db.Name, Rule: "new", Done: done, Total: 2500, Finished: done == 2500, Baseline: true},
		}
		r.awaitBeat("the progress is told", func(beat heartbeat.Beat) bool { return slices.Equal(want, beat.Backfills) })
	}
	r.start(databases)
	awaitProgress(1000)
	r.stop()
	r.couchDB.Inject(nil)
	r.start(databases)
	awaitProgress(2500)
}

func TestTheHealthCheckFailsOnlyWhereARestartHelps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.createDB("")
	r.start(onlyNamed)
	later := func() time.Time { return time.Now().Add(3 * time.Minute) }
	require.ErrorContains(t, r.Health(later()), "has hung for 3m", "a feed is at a request that would never have ended")

	var status atomic.Int64
	status.Store(http.StatusServiceUnavailable)
	r.couchDB.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(int(status.Load())) })
	eventually(t, "an outage of any length passes for healthy", func() bool { return r.Health(later()) == nil })

	status.Store(http.StatusUnauthorized)
	eventually(t, "a refused password does not", func() bool {
		err := r.Health(later())
		return err != nil && strings.Contains(err.Error(), "password")
	})
}
