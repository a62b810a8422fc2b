package worker_test

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/engine/worker"
)

// justSent dates a reference ahead, so that it counts as just sent however slow the test is.
func justSent(ref core.Ref) core.Ref {
	ref.Sent = time.Now().Add(time.Hour).Unix()
	return ref
}

func (r *rig) countLookups() (lookups *atomic.Int64) {
	lookups = new(atomic.Int64)
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if request.URL.Path == "/"+r.runsDB.Name+"/_bulk_get" {
			lookups.Add(1)
		}
		forward.ServeHTTP(w, request)
	})
	return lookups
}

func TestOnlyANewDocumentThatComesAloneIsClaimedWithoutALookup(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	lookups := r.countLookups()
	r.work(justSent(r.put("request", "", request)))
	r.work(justSent(r.put("order", "paid", `{"status":"paid"}`)))
	require.Len(t, r.runs(core.Done), 2)
	require.Zero(t, lookups.Load())

	r.put("edited", "paid", `{"status":"open"}`)
	for name, refs := range map[string][]core.Ref{
		"an edit":               {justSent(r.put("edited", "paid", `{"status":"paid"}`))},
		"two documents":         {justSent(r.put("first", "", request)), justSent(r.put("second", "", request))},
		"a message from before": {r.put("late", "", request)},
	} {
		lookups.Store(0)
		r.work(refs...)
		require.EqualValues(t, 1, lookups.Load(), name)
	}
}

func TestOnAClusterEveryRunIsLookedUp(t *testing.T) {
	r := newRig(t)
	var lookups atomic.Int64
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		switch request.URL.Path {
		case "/" + r.runsDB.Name:
			_, _ = io.WriteString(w, `{"cluster":{"n":3}}`)
			return
		case "/" + r.runsDB.Name + "/_bulk_get":
			lookups.Add(1)
		}
		forward.ServeHTTP(w, request)
	})
	r.work(justSent(r.put("job", "", request)))
	require.EqualValues(t, 1, lookups.Load())
}

func TestAReferenceToARunThatWillNotStartUsesNoneOfItsDatabasesLimit(t *testing.T) {
	r := newRig(t)
	entry, ref := r.watch(r.db, rule("paid", nil)), justSent(r.put("sent", "paid", `{"status":"paid","n":1}`))
	r.work(ref)
	entry.Limit = core.Limit{Recipients: 1, Per: time.Hour}
	r.work(ref)
	r.work(justSent(r.put("next", "paid", `{"status":"paid","n":2}`)))
	require.Equal(t, []int{1, 2}, r.acted())
}

func TestANewDocumentsReferenceThatComesTwiceLeavesItsRunAsItIs(t *testing.T) {
	for name, first := range map[string]core.Outcome{
		"done": success, "to be retried": passing, "held": throttled, "in doubt": {State: core.Unknown, Error: "no reply"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rule("paid", nil))
			r.answer(always(first))
			ref := justSent(r.put("order", "paid", `{"status":"paid","n":1}`))
			r.work(ref)
			before := r.runs(first.State)
			require.Len(t, before, 1)

			r.work(ref)
			require.Equal(t, []int{1}, r.acted())
			require.Equal(t, before, r.runs(first.State))
		})
	}
}

func TestANewRequestWhoseResultWasNotWrittenGetsItWithoutRunningAgain(t *testing.T) {
	r := newRig(t)
	r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if request.URL.Path == "/"+r.db.Name+"/_bulk_docs" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, request)
	})
	ref := justSent(r.put("job", "", request))
	require.Len(t, worker.New(r.options).Work(t.Context(), []core.Ref{ref}), 1)

	r.proxy.Inject(nil)
	r.work(ref)
	require.Len(t, r.acted(), 1)
	require.Equal(t, core.Done, r.result(r.db, "job").State)
}
