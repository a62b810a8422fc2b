package worker_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/actions"
	"couchbell/shared/core"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/engine/worker"
)

// block has the action wait until the returned function is called.
func (r *rig) block() (unblock func()) {
	blocked, unblock := context.WithCancel(r.Context())
	r.answer(func(actions.Job) core.Outcome {
		<-blocked.Done()
		return success
	})
	return unblock
}

// failOutcomes has CouchDB fail every write to the ledger that has a run which is done.
func (r *rig) failOutcomes() (failures *atomic.Int64) {
	failures = new(atomic.Int64)
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if request.URL.Path == "/"+r.runsDB.Name+"/_bulk_docs" && strings.Contains(string(couchtest.Body(request)), `"done"`) {
			failures.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, request)
	})
	return failures
}

func TestNoMoreThan64RunsAreInDoubtAndAStopLeavesNone(t *testing.T) {
	r := newRig(t)
	couchtest.Fill(t, r.db, "job", 200, couchtest.Same(request))
	refs := make([]core.Ref, 200)
	for i := range refs {
		refs[i] = core.Ref{DB: r.db.Name, ID: fmt.Sprint("job-", i)}
	}
	unblock, w := r.block(), worker.New(r.options)
	ctx, stop := context.WithCancel(t.Context())
	go w.Work(ctx, refs[:100])
	require.Empty(t, w.Work(ctx, refs[100:]))
	r.await("every run is in the ledger", func() bool { return len(r.runs(core.Running))+len(r.runs(core.Waiting)) == len(refs) })
	require.Len(t, r.runs(core.Running), 64)

	stop()
	unblock()
	w.Wait()
	require.Len(t, r.runs(core.Done), 64)
	require.Len(t, r.runs(core.Waiting), len(refs)-64)
}

func TestASlowRunKeepsItsLeaseAndHoldsUpNothingElse(t *testing.T) {
	r := newRig(t)
	r.options.Lease = 300 * time.Millisecond
	const slow = `{"trigger":{"note":"b"}}`
	unblock, w := r.block(), worker.New(r.options)
	require.Empty(t, w.Work(t.Context(), []core.Ref{r.put("1", "", slow), r.put("2", "", slow), r.put("3", "", slow)}))
	first := r.runs(core.Running)
	require.Len(t, first, 2)
	r.await("the lease is renewed", func() bool {
		run, err := r.ledger.Reload(t.Context(), first[0].ID)
		return err == nil && run.Due > first[0].Due && r.result(r.db, run.Doc).State == core.Running
	})

	r.answer(nil)
	require.Empty(t, w.Work(t.Context(), []core.Ref{r.put("quick", "", request)}))
	r.await("the quick run is done while the slow ones go on", func() bool { return r.result(r.db, "quick").State == core.Done })
	unblock()
	w.Wait()
	r.work(r.due(r.runs(core.Waiting)...)...)
	for _, run := range r.runs(core.Done) {
		require.Equal(t, []any{core.Pending{}, run.Result()}, []any{run.Pending, r.result(r.db, run.Doc)})
	}
	require.Len(t, r.runs(core.Done), 4)
}

func TestAnOutcomeIsRecordedHoweverLongCouchDBTakes(t *testing.T) {
	r := newRig(t)
	failures, w := r.failOutcomes(), worker.New(r.options)
	ref := r.put("job", "", request)
	go w.Work(t.Context(), []core.Ref{ref})
	r.await("the outcome has been refused", func() bool { return failures.Load() > 0 })

	r.work(r.due(r.runs(core.Running)...)...)
	require.Equal(t, core.Unknown, r.result(r.db, "job").State)
	r.proxy.Inject(nil)
	w.Wait()
	require.Equal(t, core.Done, r.result(r.db, "job").State)
	require.Len(t, r.runs(core.Done)[0].Attempts, 1)
	require.Len(t, r.acted(), 1)
}

func TestAResultReachesItsDocumentThoughItsWorkerNeverHearsThatItWasStored(t *testing.T) {
	r := newRig(t)
	stored := make(chan struct{})
	var dead atomic.Bool
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if strings.Contains(string(couchtest.Body(request)), `"done"`) && dead.CompareAndSwap(false, true) {
			forward.ServeHTTP(httptest.NewRecorder(), request)
			close(stored)
			<-t.Context().Done()
			return
		}
		forward.ServeHTTP(w, request)
	})
	r.answer(always(throttled))
	r.work(r.put("job", "", request))
	r.answer(nil)
	go worker.New(r.options).Work(t.Context(), r.due(r.runs(core.Waiting)...))
	<-stored

	run := r.runs(core.Done)[0]
	require.NotZero(t, run.Due, "no message will come again")
	r.work(run.Ref())
	require.Equal(t, core.Done, r.result(r.db, "job").State)
	require.Zero(t, r.runs(core.Done)[0].Due)
}

func TestWhatCannotEndBeforeTheDeadlineIsNotClaimed(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	defer cancel()
	require.Empty(t, worker.New(r.options).Work(ctx, []core.Ref{r.put("job", "", request)}))
	require.Empty(t, r.acted())
	require.Empty(t, r.result(r.db, "job").State)
	require.LessOrEqual(t, r.runs(core.Waiting)[0].Due, core.Now())
}
