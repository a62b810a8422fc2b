package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/heartbeat"
)

func (r *rig) createUsers(count int) []*couch.DB {
	users := make([]*couch.DB, count)
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range users {
		creating.Go(func() error {
			users[i] = r.createDB(fmt.Sprint("-user-", i))
			return nil
		})
	}
	_ = creating.Wait()
	return users
}

func TestHundredsOfDatabasesShareAFewConnections(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	users := r.createUsers(200)
	var mutex sync.Mutex
	connections, visited := map[string]bool{}, map[string]bool{}
	var requests atomic.Int64
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		mutex.Lock()
		connections[request.RemoteAddr] = true
		if strings.Contains(request.URL.Path, "-user-") {
			requests.Add(1)
			visited[request.URL.Path] = true
		}
		mutex.Unlock()
		forward.ServeHTTP(w, request)
	})
	r.start(onlyUsers)

	var want []core.Ref
	for _, db := range append(slices.Clone(users[100:105]), r.createDB("-user-a/b+c")) {
		want = append(want, ask(t, db, "doc"))
	}
	r.awaitRefs(want...)
	eventually(t, "every database has been read", func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		return !slices.ContainsFunc(users, func(db *couch.DB) bool { return !visited["/"+db.Name+"/_changes"] })
	})
	beat := r.awaitBeat("all are watched", func(beat heartbeat.Beat) bool { return beat.Watched == 202 })
	require.Len(t, beat.Databases, heartbeat.MaxListed)
	eventually(t, "idle databases are left alone", func() bool {
		before, now := requests.Load(), time.Now()
		r.awaitBeat("two beats have passed", func(beat heartbeat.Beat) bool { return beat.At.After(now.Add(heartbeat.Every)) })
		return requests.Load() == before
	})
	mutex.Lock()
	defer mutex.Unlock()
	require.LessOrEqual(t, len(connections), 64, "that is all that were ever opened")
}

func TestTheDatabasesOfAPatternComeAndGo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db, named, stranger := r.createDB("-user-1"), r.createDB("-user-named"), r.createDB("-stranger")
	const databases = `[{name: "PREFIX-user-*", allow: {commands: [ok]}}, {name: PREFIX-user-named, rules: [{name: none, when: {n: 1}, command: ok}]}]`
	r.start(databases)
	ask(t, named, "not allowed by its own entry")
	ask(t, stranger, "not watched")
	awaitRelayed(t, named)
	ask(t, db, "first time")
	require.Equal(t, []string{"first time"}, r.relayed(db))

	require.NoError(t, db.Do(t.Context(), http.MethodDelete, "", nil, nil))
	r.awaitRefs(ask(t, r.createDB("-user-1"), "second time"))
	r.awaitBeat("it is watched", func(beat heartbeat.Beat) bool { return beat.Watched == 3 })
	require.NoError(t, db.Do(t.Context(), http.MethodDelete, "", nil, nil))
	r.awaitBeat("it is forgotten", func(beat heartbeat.Beat) bool { return beat.Watched == 2 })

	known := r.createDB("-user-2")
	ask(t, known, "relayed")
	r.relayed(known)
	r.stop()
	ask(t, known, "while down")
	created := r.createDB("-user-3")
	ask(t, created, "created while down")
	r.start(databases)
	awaitRelayed(t, created)
	require.Equal(t, []string{"created while down", "while down"}, r.relayed(known))
}

func TestAnUpdateThatCouchDBLosesIsMadeUpFor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	db := r.createDB("-user-1")
	r.start(onlyUsers).awaitRefs(ask(t, db, "first"))

	var down atomic.Bool
	down.Store(true)
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		switch {
		case request.URL.Path != "/_db_updates":
			forward.ServeHTTP(w, request)
		case down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			time.Sleep(50 * time.Millisecond)
			_, _ = w.Write([]byte(`{"results":[],"last_seq":"1-a"}`))
		}
	})
	r.awaitStall(db.Name, "503")
	lost := ask(t, db, "lost")
	down.Store(false)
	r.awaitRefs(lost)
	r.awaitState(db.Name, heartbeat.Current)
}

func TestWhatPatternsLackIsSaid(t *testing.T) {
	t.Parallel()
	for problem, c := range map[string]struct {
		fault    couchtest.Fault
		isServed bool
	}{
		"there is no _global_changes database":     {refusing("/_db_updates", http.StatusNotFound), true},
		"only a server admin may read _db_updates": {refusing("/_db_updates", http.StatusUnauthorized), true},
		"this user may not read _all_dbs":          {refusing("/_all_dbs", http.StatusUnauthorized), false},
	} {
		t.Run(problem, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.couchDB.Inject(c.fault)
			r.start(onlyUsers).awaitProblem(problem)
			ref := ask(t, r.createDB("-user-1"), "doc")
			if !c.isServed {
				r.couchDB.Inject(nil)
			}
			r.awaitRefs(ref)
			r.couchDB.Inject(nil)
			r.awaitBeat("it is mended", func(beat heartbeat.Beat) bool { return len(beat.Problems)+len(beat.Notices) == 0 })
		})
	}
}

func TestABusyOrBrokenDatabaseDoesNotStarveTheRest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	broken, busy, quiet := r.createUsers(20), r.createDB("-user-busy"), r.createDB("-user-quiet")
	const backlog = 12_000
	couchtest.Fill(t, busy, "doc", backlog, couchtest.Same(asking))
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if slices.ContainsFunc(broken, func(db *couch.DB) bool { return strings.HasPrefix(request.URL.Path, "/"+db.Name+"/") }) {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, request)
	})
	// A worker is at its first message, and stays there.
	r.start(onlyUsers)
	seen, _ := r.receive(20)
	require.Positive(t, r.awaitState(busy.Name, heartbeat.Behind).Pending)
	r.awaitState(broken[0].Name, heartbeat.Forbidden)

	lone := ask(t, quiet, "lone")
	awaitRelayed(t, quiet)
	eventually(t, "the backlog is relayed", func() bool {
		seen = append(seen, r.drain()...)
		return len(seen) > backlog
	})
	require.Less(t, slices.Index(seen, lone), backlog, "it did not wait behind the whole backlog")
	require.Contains(t, seen, lone)
}

func TestAPatternsRuleFiresForAllButWhatWasThereBeforeIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const order, databases = `{"type":"order"}`, `[{name: "PREFIX-user-*", rules: [{name: confirm, when: {type: order}, command: ok}]}]`
	old, empty := r.createDB("-user-old"), r.createDB("-user-empty")
	couchtest.Put(t, old, "old", order)
	r.start(databases)
	awaitRelayed(t, old)

	later := r.createDB("-user-later")
	r.stop()
	whileDown := r.createDB("-user-while-down")
	all := []*couch.DB{old, empty, later, whileDown}
	for _, db := range all {
		couchtest.Put(t, db, "new", order)
	}
	r.start(databases)
	for _, db := range all {
		awaitRelayed(t, db)
	}
	var firing []string
	for _, ref := range r.drain() {
		firing = append(firing, strings.TrimPrefix(ref.DB, r.prefix+"-user-")+"/"+ref.ID)
	}
	require.ElementsMatch(t, []string{"old/new", "empty/new", "later/new", "while-down/new"}, firing)
}
