package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/actions"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/couch/selector"
	"couchbell/shared/engine/worker"
	"couchbell/shared/store/ledger"
	"couchbell/shared/store/quota"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

// rig is a worker on real CouchDB, with one action that the test scripts. The test takes the feed's and the scheduler's place.
type rig struct {
	*testing.T
	db, runsDB *couch.DB
	ledger     *ledger.Ledger
	// proxy stands between the workers and CouchDB.
	proxy   *couchtest.Proxy
	options worker.Options

	mutex  sync.Mutex
	states core.RuleStates
	// do is the action, which succeeds until the test sets another.
	do   func(actions.Job) core.Outcome
	jobs []actions.Job
}

const (
	kind    = "note"
	request = `{"trigger":{"note":"a"}}`
)

var (
	success   = core.Outcome{State: core.Done, Output: "ok"}
	throttled = core.Outcome{State: core.Waiting, Hold: core.Resource{Name: "another account"}, Error: "too fast"}
	passing   = core.Outcome{State: core.Waiting, Error: "503"}
)

func newRig(t *testing.T, rules ...core.Rule) *rig {
	t.Parallel()
	r := &rig{T: t, db: couchtest.NewDB(t), runsDB: couchtest.NewDB(t), proxy: couchtest.NewProxy(t, couchtest.URL)}
	r.ledger = ledger.Open(r.runsDB)
	client, err := couch.New(r.proxy.URL)
	require.NoError(t, err)
	r.options = worker.Options{
		Policy: core.Policy{Attempts: 3, Backoff: time.Hour}, Lease: time.Minute,
		CouchDB: client, Ledger: ledger.Open(client.DB(r.runsDB.Name)), Rules: r, Quota: quota.Open(r.runsDB),
		Actions: func() actions.Table { return actions.Table{kind: r} }, Observe: func(core.Run) {},
	}
	r.watch(r.db, rules...)
	return r
}

func (r *rig) watch(db *couch.DB, rules ...core.Rule) *core.Database {
	allow := &core.Allow{Lists: map[string]core.AllowList{kind: {Noun: kind, Targets: []string{"a", "b"}}}}
	entries := &r.options.Databases.Entries
	*entries = append(slices.DeleteFunc(*entries, func(entry core.Database) bool { return entry.Name == db.Name }), core.Database{Name: db.Name, Allow: allow, Rules: rules})
	return &(*entries)[len(*entries)-1]
}

// rule returns one that is named for the status which it matches.
func rule(status string, change func(*core.Rule)) core.Rule {
	compiled, err := selector.Compile(couch.Selector{"status": status})
	if err != nil {
		panic(err)
	}
	r := core.Rule{Name: status, Selector: compiled, Request: core.Request{Kind: kind, Target: "a"}}
	if change != nil {
		change(&r)
	}
	return r
}

func (r *rig) States(context.Context) (core.RuleStates, error) { return r.states, nil }

func (r *rig) Parse(fields couch.Object) (core.Request, error) {
	return core.Request{Target: couch.Field[string](fields, kind)}, nil
}

func (r *rig) InDoubt(cause string) core.Outcome {
	return core.Outcome{State: core.Unknown, Error: cause}
}

func (r *rig) Capacity(target string) actions.Capacity {
	return actions.Capacity{Resource: target, Concurrency: map[string]int{"a": 64, "b": 2}[target], Reserved: target == "a"}
}

func (r *rig) Prepare(_ context.Context, job actions.Job) (actions.Effect, error) {
	return actions.Effect{Timeout: time.Minute, Recipients: 1, Do: func(context.Context) core.Outcome {
		r.mutex.Lock()
		do := r.do
		r.jobs = append(r.jobs, job)
		r.mutex.Unlock()
		if do == nil {
			return success
		}
		return do(job)
	}}, nil
}

// answer has the action do something else from now on, and forget what it has done.
func (r *rig) answer(do func(actions.Job) core.Outcome) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.do, r.jobs = do, nil
}

func always(outcome core.Outcome) func(actions.Job) core.Outcome {
	return func(actions.Job) core.Outcome { return outcome }
}

// acted lists the field n of each document that the action has been given.
func (r *rig) acted() (numbers []int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, job := range r.jobs {
		numbers = append(numbers, couch.Field[int](job.Document, "n"))
	}
	return numbers
}

// work gives a new worker the references, and waits for all that follows from them.
func (r *rig) work(refs ...core.Ref) {
	r.Helper()
	w := worker.New(r.options)
	require.Empty(r, w.Work(r.Context(), refs))
	w.Wait()
}

// put writes a document, and returns the reference that a feed would send for the rule, or with none for its request.
func (r *rig) put(id, rule, format string, args ...any) core.Ref {
	return core.Ref{DB: r.db.Name, ID: id, Rule: rule, Rev: couchtest.Put(r, r.db, id, fmt.Sprintf(format, args...))}
}

func (r *rig) remove(id, rule string) core.Ref { return r.put(id, rule, `{"_deleted":true}`) }

func (r *rig) result(db *couch.DB, id string) core.Result {
	return couch.Field[core.Result](couchtest.Get(r, db, id), "trigger")
}

// runs returns those of the ledger that are in a state, by the revisions that they are about.
func (r *rig) runs(state core.State) []core.Run {
	rows, err := couch.View[string, json.RawMessage](r.Context(), r.runsDB, "", couch.Range{IncludeDocs: true})
	require.NoError(r, err)
	var runs []core.Run
	for _, row := range rows {
		if couch.Field[core.State](row.Doc, "state") == state {
			run, err := r.ledger.Reload(r.Context(), row.ID)
			require.NoError(r, err)
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b core.Run) int { return couch.CompareRevs(a.DocRev, b.DocRev) })
	return runs
}

// due makes runs due, which stands for the passing of time, and returns the references that the scheduler would send.
func (r *rig) due(runs ...core.Run) (refs []core.Ref) {
	for _, run := range runs {
		refs = append(refs, r.change(run, func(run core.Run) (core.Run, error) {
			if !run.Held() {
				run.Due = 1
			}
			return run, nil
		}))
	}
	return refs
}

func (r *rig) retry(run core.Run) core.Ref {
	return r.change(run, func(run core.Run) (core.Run, error) { return run.Retry(core.Now()) })
}

func (r *rig) change(run core.Run, change func(core.Run) (core.Run, error)) core.Ref {
	changed := r.ledger.Change(r.Context(), []string{run.ID}, change)[run.ID]
	require.NoError(r, changed.Err)
	return changed.Run.Ref()
}

func (r *rig) compact(refs ...core.Ref) {
	keys := make([]couch.Key, len(refs))
	for i, ref := range refs {
		keys[i] = couch.Key{ID: ref.ID, Rev: ref.Rev}
	}
	couchtest.Compact(r, r.db, keys...)
}

// await waits for a condition. The limit is only there to end a failing test.
func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	require.Eventually(r, holds, time.Minute, 20*time.Millisecond, what)
}
