package worker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/engine/worker"
)

func TestARunThatWaitsOutlastsEditsAndCompaction(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	padding := strings.Repeat("x", 100_000)
	r.answer(always(throttled))
	first := r.put("small", "paid", `{"status":"paid","n":1}`)
	r.work(first, r.put("large", "paid", `{"status":"paid","n":2,"padding":%q}`, padding), r.put("request", "", `{"n":3,"trigger":{"note":"a"}}`))
	r.answer(always(passing))
	r.work(r.put("retried", "paid", `{"status":"paid","n":4}`))

	for _, id := range []string{"small", "large", "request", "retried"} {
		r.put(id, "", `{"status":"shipped"}`)
	}
	r.compact(first)
	r.answer(nil)
	r.work(r.due(r.runs(core.Waiting)...)...)

	require.ElementsMatch(t, []int{1, 2, 3, 4}, r.acted())
	for _, run := range r.runs(core.Done) {
		require.Zero(t, run.Snapshot)
		require.Nil(t, couchtest.Get(t, r.runsDB, run.ID).Raw("_attachments"))
	}
}

func TestEveryRevisionThatWasOvertakenCountsUntilADeletion(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	refs := []core.Ref{
		r.put("order", "paid", `{"status":"paid","n":1}`), r.put("order", "paid", `{"status":"paid","n":-1}`), r.put("order", "", `{"status":"shipped"}`),
		r.put("asking", "", `{"n":2,"trigger":{"note":"a"}}`), r.put("asking", "", `{"n":3,"trigger":{"note":"b"}}`),
		r.put("timed", "", `{"n":-2,"trigger":{"note":"a","at":"2001-01-01T00:00:00Z"}}`), r.put("timed", "", `{}`),
		r.put("deleted", "paid", `{"status":"paid","n":-3}`), r.remove("deleted", ""),
	}
	for range 2 {
		r.work(refs...)
		require.ElementsMatch(t, []int{1, 2, 3}, r.acted())
	}
	require.Equal(t, core.Done, r.result(r.db, "asking").State)
}

func TestAScheduledRequestMovesWithItsDatabase(t *testing.T) {
	r := newRig(t)
	at := time.Now().Add(time.Hour).Format(time.RFC3339)
	ids, moved := []string{"seen-before-the-deletion", "seen-after", "cancelled-first"}, couchtest.NewDB(t)
	r.watch(moved)
	var copies []core.Ref
	for _, id := range ids {
		r.work(r.put(id, "", `{"trigger":{"note":"a","at":%q}}`, at))
		require.Equal(t, core.Waiting, r.result(r.db, id).State)
		copies = append(copies, core.Ref{DB: moved.Name, ID: id})
	}
	couchtest.Replicate(t, r.db, moved)
	r.work(copies[0])
	require.NoError(t, r.db.Do(t.Context(), http.MethodDelete, "", nil, nil))
	r.work(copies[1])
	r.work(r.due(r.runs(core.Waiting)...)...)
	r.work(copies[2])

	waiting := r.runs(core.Waiting)
	require.Len(t, waiting, len(ids))
	for _, run := range waiting {
		require.Equal(t, []any{moved.Name, at}, []any{run.DB, run.NextAttempt().Time().Local().Format(time.RFC3339)})
		require.Equal(t, run.Result(), r.result(moved, run.Doc))
	}
	require.Empty(t, r.acted())
}

func TestTheRunsOfAPausedOrMissingRuleAreHeld(t *testing.T) {
	r := newRig(t)
	r.work(r.put("while-missing", "paid", `{"status":"paid","n":1}`))
	r.watch(r.db, rule("paid", func(rule *core.Rule) { rule.Name = "renamed" }))
	r.states = core.RuleStates{{Entry: r.db.Name, Name: "renamed", ID: "paid", Paused: true}}
	r.work(r.put("while-paused", "paid", `{"status":"paid","n":2}`))
	r.work(r.due(r.runs(core.Waiting)...)...)
	require.Empty(t, r.acted())
	for _, run := range r.runs(core.Waiting) {
		require.Equal(t, core.RuleResource(r.db.Name, "paid"), run.Resource)
	}

	r.states[0].Paused = false
	r.work(r.due(r.runs(core.Waiting)...)...)
	require.ElementsMatch(t, []int{1, 2}, r.acted())
}

func TestAKeyThatHasFiredIsNotHeldForARemovedRule(t *testing.T) {
	keyed := rule("shipped", func(rule *core.Rule) { rule.Key = "{{ doc.tracking }}" })
	r := newRig(t, keyed)
	r.work(r.put("order", "shipped", `{"status":"shipped","tracking":"A","n":1}`))
	r.watch(r.db)
	for i, tracking := range []string{"A", "B"} {
		ref := r.put("order", "shipped", `{"status":"shipped","tracking":%q,"n":%d}`, tracking, 2+i)
		ref.Key = keyed.Key
		r.work(ref)
	}
	r.watch(r.db, keyed)
	r.work(r.due(r.runs(core.Waiting)...)...)
	require.Equal(t, []int{1, 3}, r.acted())
}

func TestAReferenceThatOutlivesItsLedgerIsHeld(t *testing.T) {
	r := newRig(t, rule("paid", nil), rule("open", syncing))
	created, err := r.ledger.Created(t.Context())
	require.NoError(t, err)
	for n, ledger := range []int64{created, created - 1} {
		for _, status := range []string{"paid", "open"} {
			ref := r.put(fmt.Sprint(status, n), status, `{"status":%q,"n":%d}`, status, n)
			ref.Ledger = ledger
			r.work(ref)
		}
	}
	require.Equal(t, []int{0, 0}, r.acted())
	held := r.runs(core.Waiting)
	require.Len(t, held, 2)
	require.True(t, held[0].Resource.Manual && held[1].Resource.Manual)
}

func TestNothingOfARuleStartsWhileItsStateIsLost(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	r.states = core.RuleStates{{Entry: r.db.Name, Name: "paid", ID: "paid", Paused: true}}
	r.work(r.put("held", "paid", `{"status":"paid"}`))
	r.states[0].Paused, r.states[0].Unregistered = false, true
	r.work(r.due(r.runs(core.Waiting)...)...)
	require.Empty(t, r.acted())

	queued := r.put("queued", "paid", `{"status":"paid"}`)
	queued.Ledger = 1
	require.Contains(t, worker.New(r.options).Work(t.Context(), []core.Ref{queued}), queued)
}

func TestARelatedDocumentIsWaitedFor(t *testing.T) {
	r := newRig(t, rule("paid", func(rule *core.Rule) { rule.With = map[string]core.Relation{"customer": {ID: "{{ doc.customer }}"}} }))
	r.work(r.put("order", "paid", `{"status":"paid","customer":"ada"}`), r.put("prying", "paid", `{"status":"paid","customer":"_security"}`))
	require.Contains(t, r.runs(core.Waiting)[0].Error, `there is no document "ada"`)
	require.Contains(t, r.runs(core.Failed)[0].Error, "not the id of an ordinary document")

	r.put("ada", "", `{"name":"Ada"}`)
	r.work(r.due(r.runs(core.Waiting)...)...)
	require.Len(t, r.jobs, 1)
	require.Equal(t, "Ada", couch.Field[string](r.jobs[0].Related["customer"], "name"))
}

func TestAKeyFiresOnceForEachValue(t *testing.T) {
	r := newRig(t, rule("shipped", func(rule *core.Rule) { rule.Key = "{{ doc.tracking }}" }))
	r.work(
		r.put("order", "shipped", `{"status":"shipped","n":0}`),
		r.put("order", "shipped", `{"status":"shipped","tracking":"A","n":1}`),
		r.put("order", "shipped", `{"status":"shipped","tracking":"A","n":2}`),
		r.put("order", "shipped", `{"status":"shipped","tracking":"B","n":3}`),
	)
	r.work(r.put("order", "shipped", `{"status":"shipped","tracking":"A","n":4}`))
	require.ElementsMatch(t, []int{1, 3}, r.acted())
	require.Contains(t, r.runs(core.Failed)[0].Error, "`key` of the rule shipped gives no value")
}

func TestRecipientsPastADatabasesLimitFail(t *testing.T) {
	r := newRig(t)
	r.watch(r.db).Limit = core.Limit{Recipients: 2, Per: time.Hour}
	r.work(r.put("a", "", request), r.put("b", "", request), r.put("c", "", request))
	require.Len(t, r.acted(), 2)
	require.Len(t, r.runs(core.Failed), 1)
}

func TestAnOperatorsRetryTakesTheMendedRevisionAndKeepsTheHistory(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	r.answer(always(core.Outcome{State: core.Failed, Error: "no such address"}))
	broken := r.put("order", "paid", `{"status":"paid","n":1}`)
	r.work(broken)
	mended := r.put("order", "paid", `{"status":"paid","n":2}`)
	r.answer(nil)
	r.work(r.retry(r.runs(core.Failed)[0]))

	run := r.runs(core.Done)[0]
	require.Equal(t, []int{2}, r.acted())
	require.Equal(t, []string{broken.Rev, mended.Rev, "no such address"}, []string{run.Attempts[0].DocRev, run.Attempts[1].DocRev, run.Retries[0].Error})
}

func TestARetryOfADocumentThatHasMovedOnKeepsItsDataAndSeesTheMendedOne(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	r.answer(always(core.Outcome{State: core.Failed, Error: "no such address"}))
	r.work(r.put("order", "paid", `{"status":"paid","n":1}`))
	r.put("order", "paid", `{"status":"shipped","n":2}`)
	r.answer(nil)
	r.work(r.retry(r.runs(core.Failed)[0]))
	require.Equal(t, []int{1}, r.acted())
	require.Equal(t, 2, couch.Field[int](r.jobs[0].Mended, "n"))
}

func TestAFixedRecipientIsNotShownToWhoeverAsked(t *testing.T) {
	const boss = "boss@example.com"
	r := newRig(t)
	r.watch(r.db).Allow.To = boss
	r.answer(always(core.Outcome{State: core.Failed, Error: "550 <" + boss + ">: no such user"}))
	r.work(r.put("form", "", request))
	require.Equal(t, "550 <[address]>: no such user", couch.Field[core.Result](couchtest.Get(t, r.db, "form"), "trigger").Error)
	require.Contains(t, r.runs(core.Failed)[0].Error, boss)
}

func TestARetryIsNotRedirectedByADocumentWithAnotherKey(t *testing.T) {
	r := newRig(t, rule("paid", func(rule *core.Rule) { rule.Key = "{{ doc.n }}" }))
	r.answer(always(core.Outcome{State: core.Failed, Error: "no such address"}))
	r.work(r.put("order", "paid", `{"status":"paid","n":1}`))
	r.put("order", "paid", `{"status":"paid","n":2}`)
	r.answer(nil)
	r.work(r.retry(r.runs(core.Failed)[0]))
	require.Equal(t, []int{1}, r.acted())
	require.Nil(t, r.jobs[0].Mended)
}

func TestAScheduleThatIsWithdrawnWhileItsWorkerStallsDoesNotStart(t *testing.T) {
	r := newRig(t, rule("paid", func(rule *core.Rule) { rule.Schedule.At = "{{ doc.at }}" }))
	// A worker that reads after the time rightly starts the run, so on a busy machine the lead grows until one reads before it.
	for lead := time.Second; ; lead *= 2 {
		id, at, stalled := lead.String(), time.Now().Add(lead), make(chan time.Time, 1)
		ref := r.put(id, "paid", `{"status":"paid","at":%q}`, at.Format(time.RFC3339Nano))
		r.proxy.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
			if request.URL.Path == "/"+r.runsDB.Name+"/_bulk_get" {
				r.proxy.Inject(nil)
				stalled <- time.Now()
				r.remove(id, "paid")
				time.Sleep(time.Until(at) + 10*time.Millisecond)
			}
			forward.ServeHTTP(w, request)
		})
		r.answer(nil)
		r.work(ref)
		if (<-stalled).Before(at) {
			require.Empty(t, r.acted())
			return
		}
	}
}
