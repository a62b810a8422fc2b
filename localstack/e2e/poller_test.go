package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/heartbeat"
)

const (
	pollerConfig = `
commands: {ok: {run: ["true"]}}
databases:
  - {name: jobs, allow: {commands: [ok]}}
  - {name: other, allow: {commands: [ok]}}
  - {name: "user/*", allow: {commands: [ok]}}
`
	okRequest = `{"command":"ok"}`
	okDoc     = `{"trigger":` + okRequest + `}`
)

var stateWritten = regexp.MustCompile(`"state":"\w+"`)

func awaitDone(t testing.TB, db *couch.DB, want int) {
	t.Helper()
	eventually(t, fmt.Sprint(want, " triggers are done"), func() bool {
		time.Sleep(200 * time.Millisecond) // Counting is work for CouchDB.
		return count(t, db, couch.Selector{"trigger.state": "done"}) == want
	})
}

func TestPollerAndCouchDBFaults(t *testing.T) {
	t.Parallel()
	d := newDev(t, pollerConfig).usually(emulated)
	proxy := d.throughProxy(d.withCouchDB())
	d.start()

	t.Run("databases may be created later", func(t *testing.T) {
		d.awaitLog("waiting for the database to be created")
		for _, name := range []string{"jobs", "other", "user/a+b"} {
			done[string](t, ask(t, d.createDB(name), "first", okRequest))
		}
	})
	jobs, other := d.admin.DB("jobs"), d.admin.DB("other")

	t.Run("a silent feed is noticed", func(t *testing.T) {
		silenced := make(chan struct{})
		noteSilenced := sync.OnceFunc(func() { close(silenced) })
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.URL.Path != "/jobs/_changes" {
				forward.ServeHTTP(w, r)
				return
			}
			noteSilenced()
			<-r.Context().Done()
		})
		<-silenced
		couchtest.Fill(t, jobs, "silenced", 3, couchtest.Same(okDoc))
		eventually(t, "the heartbeat shows the stall", func() bool {
			beat, err := heartbeat.Read(t.Context(), d.admin.DB("couchbell_state"))
			require.NoError(t, err)
			return beat.Databases[0].Name == "jobs" && beat.Databases[0].State == heartbeat.Stalled && beat.Databases[0].LagSeconds > 5
		})
		proxy.Inject(nil)
		awaitDone(t, jobs, 4)
		d.awaitLog("went silent")
	})

	t.Run("an outage loses nothing", func(t *testing.T) {
		var failed sync.Map
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "/_bulk_docs") {
				forward.ServeHTTP(w, r)
				return
			}
			// The claim, its taking back, the outcome and the write-back each fail once.
			if _, already := failed.LoadOrStore(r.URL.Path+string(stateWritten.Find(couchtest.Body(r))), true); !already {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			forward.ServeHTTP(w, r)
		})
		defer proxy.Inject(nil)
		result := ask(t, other, "outage", okRequest)
		done[string](t, result)
		require.Len(t, couch.Field[[]any](d.ledgerEntry(result.Run), "attempts"), 1)
	})

	t.Run("a claim without a quorum is not acted on", func(t *testing.T) {
		var claims atomic.Int64
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.URL.Path != "/couchbell_runs/_bulk_docs" || string(stateWritten.Find(couchtest.Body(r))) != `"state":"running"` {
				forward.ServeHTTP(w, r)
				return
			}
			recorded := httptest.NewRecorder()
			forward.ServeHTTP(recorded, r)
			claims.Add(1)
			w.WriteHeader(http.StatusAccepted)
			_, _ = io.WriteString(w, strings.ReplaceAll(recorded.Body.String(), `"ok":true`, `"ok":true,"accepted":true`))
		})
		defer proxy.Inject(nil)
		couchtest.Put(t, other, "minority", okDoc)
		eventually(t, "the run has been claimed again", func() bool { return claims.Load() >= 2 })
		require.NotRegexp(t, `run done"? +db=other +id=minority`, d.log())

		proxy.Inject(nil)
		result := awaitEnd(t, other, "minority")
		done[string](t, result)
		require.Len(t, couch.Field[[]any](d.ledgerEntry(result.Run), "attempts"), 1)
	})

	t.Run("a bad checkpoint means the start, never now", func(t *testing.T) {
		for i, since := range []any{"garbage", "", "now", "7-g1AAAA", nil} {
			d.awaitQuiet(jobs)
			before, err := jobs.UpdateSeq(t.Context())
			require.NoError(t, err)
			complaints := strings.Count(d.log(), "the checkpoint is unusable")
			pids := d.pids("poller")
			require.NoError(t, syscall.Kill(pids[len(pids)-1], syscall.SIGSTOP))
			checkpoint := rig.CheckpointsOf(t, jobs)[0]
			require.NoError(t, jobs.PutLocal(t.Context(), checkpoint.ID(), checkpoint.With("since", since)))
			id := fmt.Sprint("rewound-", i)
			couchtest.Put(t, jobs, id, okDoc)
			d.restart("poller", syscall.SIGKILL)

			result := awaitEnd(t, jobs, id)
			done[string](t, result)
			d.awaitQuiet(jobs)
			require.Equal(t, complaints+1, strings.Count(d.log(), "the checkpoint is unusable"))
			var changes struct{ Results []struct{ ID string } }
			require.NoError(t, jobs.Do(t.Context(), http.MethodGet, "/_changes?since="+before, nil, &changes))
			require.Equal(t, []struct{ ID string }{{id}}, changes.Results, "nothing else was written")
			if wasQuick(result) {
				require.Equal(t, couch.Generation(before)+2, updates(t, jobs), "the request and its result")
			}
		}
	})

	t.Run("SIGTERM stops the poller cleanly", func(t *testing.T) {
		d.skipOnServe(t)
		before := len(d.log())
		d.restart("poller", syscall.SIGTERM)
		d.awaitLogAfter(before, "following from the checkpoint  db=jobs")
		require.Contains(t, d.log()[before:], "restarting it  error=null")
		require.NotContains(t, d.log()[before:], "trying again")
	})

	t.Run("a database is deleted with work queued, and recreated", func(t *testing.T) {
		couchtest.Put(t, jobs, "scheduled", `{"trigger":{"command":"ok","at":"2999-01-01T00:00:00Z"}}`)
		awaitState(t, jobs, "scheduled", core.Waiting)
		scheduled := resultOf(t, jobs, "scheduled").Run
		d.awaitQuiet(jobs)

		queued, deleted := make(chan struct{}, 100), make(chan struct{})
		proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.URL.Path == "/jobs/_bulk_get" {
				queued <- struct{}{}
				<-deleted
			}
			forward.ServeHTTP(w, r)
		})
		couchtest.Fill(t, jobs, "doomed", 20, couchtest.Same(okDoc))
		<-queued
		require.NoError(t, jobs.Do(t.Context(), http.MethodDelete, "", nil, nil))
		close(deleted)

		d.makeDue(scheduled)
		d.awaitRun(scheduled, core.Cancelled)
		done[string](t, ask(t, other, "meanwhile", okRequest))
		d.awaitQuiet(other)
		for round := range 2 {
			_ = jobs.Do(t.Context(), http.MethodDelete, "", nil, nil)
			// While a feed still reads a database that has been deleted, CouchDB answers 500 for it as often as 404.
			eventually(t, "jobs is created again", func() bool { return jobs.Install(t.Context()) == nil })
			couchtest.Fill(t, jobs, fmt.Sprint("again-", round), 3, couchtest.Same(okDoc))
			awaitDone(t, jobs, 3)
		}
	})
}

func TestTheCheckpointAdvancesOverPlainDocuments(t *testing.T) {
	t.Parallel()
	d := newDev(t, pollerConfig).only(emulated)
	proxy := d.throughProxy(d.withCouchDB())
	jobs := d.createDB("jobs")
	couchtest.Fill(t, jobs, "plain", 50_000, couchtest.Same(`{}`))
	couchtest.Put(t, jobs, "last", okDoc)

	// Each poller lives for four filtered requests, and for none that would go to the end at once. Only one that
	// resumes, and that has learnt to take the backlog in parts, can reach the end.
	var requests atomic.Int64
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		query := r.URL.Query()
		if r.URL.Path == "/jobs/_changes" && query.Has("filter") {
			toTheEnd := !query.Has("feed") && couch.Generation(query.Get("since")) < 40_000
			if toTheEnd || requests.Add(1)%5 == 0 {
				d.awaitLog("Couchbell is running")
				pids := d.pids("poller")
				_ = syscall.Kill(pids[len(pids)-1], syscall.SIGKILL)
				<-r.Context().Done()
				return
			}
		}
		forward.ServeHTTP(w, r)
	})
	d.start()
	// On a busy machine the whole backlog outlasts one wait.
	hasEnded := func() bool { return resultOf(t, jobs, "last").State.Final() }
	for pollers := 1; !hasEnded(); pollers++ {
		require.Less(t, pollers, 20, "the pollers get no further")
		eventually(t, "the poller is replaced, or has reached the end", func() bool { return len(d.pids("poller")) > pollers || hasEnded() })
	}
	done[string](t, resultOf(t, jobs, "last"))
	require.Greater(t, len(d.pids("poller")), 2)
	require.Equal(t, 1, strings.Count(d.log(), "following from the start  db=jobs"))
}

func TestEntriesThatSQSRefusesAreSentAgain(t *testing.T) {
	t.Parallel()
	d := newDev(t, pollerConfig).only(emulated)
	d.withCouchDB()
	proxy := couchtest.NewProxy(t, emulator())
	d.env = append(d.env, "AWS_ENDPOINT_URL="+proxy.URL)
	jobs := d.createDB("jobs")
	couchtest.Fill(t, jobs, "job", 500, couchtest.Same(okDoc))

	var refusals atomic.Int64
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Header.Get("X-Amz-Target") != "AmazonSQS.SendMessageBatch" {
			forward.ServeHTTP(w, r)
			return
		}
		var request, reply couch.Object
		_ = json.Unmarshal(couchtest.Body(r), &request)
		entries := couch.Field[[]couch.Object](request, "Entries")
		refused := entries[:min(3, len(entries))]
		if accepted := entries[len(refused):]; len(accepted) > 0 {
			couchtest.SetBody(r, request.With("Entries", accepted).JSON())
			recorded := httptest.NewRecorder()
			forward.ServeHTTP(recorded, r)
			_ = json.Unmarshal(recorded.Body.Bytes(), &reply)
		}
		for i, entry := range refused {
			refused[i] = entry.Without("MessageBody").With("Code", "InternalError").With("SenderFault", false)
		}
		refusals.Add(1)
		_, _ = w.Write(reply.With("Failed", refused).JSON())
	})
	d.start()
	eventually(t, "the poller has tried again", func() bool { return refusals.Load() > 6 })
	require.Empty(t, rig.CheckpointsOf(t, jobs), "the checkpoint follows the send")
	d.restart("poller", syscall.SIGKILL)
	proxy.Inject(nil)
	awaitDone(t, jobs, 500)
}
