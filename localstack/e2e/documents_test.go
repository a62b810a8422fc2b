package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/ledger"
)

func resultOf(t testing.TB, db *couch.DB, id string) core.Result {
	t.Helper()
	return couch.Field[core.Result](couchtest.Get(t, db, id), "trigger")
}

// awaitEnd waits until a document shows that its run has ended, however it did.
func awaitEnd(t testing.TB, db *couch.DB, id string) (result core.Result) {
	t.Helper()
	eventually(t, "the trigger has ended", func() bool {
		result = resultOf(t, db, id)
		return result.State.Final() || result.State == core.Unknown
	})
	return result
}

func awaitState(t testing.TB, db *couch.DB, id string, state core.State) {
	t.Helper()
	eventually(t, id+" is "+string(state), func() bool { return resultOf(t, db, id).State == state })
}

// awaitPutOff waits until a request has been tried and waits again, and its document has been told. A document gets only
// the first sign of its run, which is "running" if the attempt was slow.
func (d *dev) awaitPutOff(db *couch.DB, id string) (run core.Run) {
	d.t.Helper()
	eventually(d.t, id+" is put off", func() bool {
		shown := resultOf(d.t, db, id).State
		run = d.ledgerRun(d.runOf(db, id))
		return run.State == core.Waiting && (shown == core.Waiting || shown == core.Running)
	})
	return run
}

// wasQuick reports whether a run ended too soon to be shown as running, which takes further writes.
func wasQuick(result core.Result) bool { return result.Active[1]-result.Active[0] < 1 }

// ask writes a document that has only a trigger, and waits for its end.
func ask(t testing.TB, db *couch.DB, id, request string) core.Result {
	t.Helper()
	couchtest.Put(t, db, id, `{"trigger":`+request+`}`)
	return awaitEnd(t, db, id)
}

// done requires success, and returns the output.
func done[Output any](t testing.TB, result core.Result) (output Output) {
	t.Helper()
	require.Equal(t, core.Done, result.State, result.Error)
	require.NoError(t, json.Unmarshal(result.Output, &output))
	return output
}

func requireFailure(t testing.TB, result core.Result, cause string) {
	t.Helper()
	require.Equal(t, core.Failed, result.State, result.Error)
	require.Contains(t, result.Error, cause)
	require.Len(t, result.Active, 2)
}

// count counts the documents that match a selector.
func count(t testing.TB, db *couch.DB, selector couch.Selector) int {
	t.Helper()
	docs, err := couch.Find[json.RawMessage](t.Context(), db, couch.Query{Selector: selector, Fields: []string{"_id"}, Limit: 1_000_000})
	require.NoError(t, err)
	return len(docs)
}

// updates counts the writes that a database has ever had.
func updates(t testing.TB, db *couch.DB) int {
	t.Helper()
	seq, err := db.UpdateSeq(t.Context())
	require.NoError(t, err)
	return couch.Generation(seq)
}

// guard gives db a validation function with this body, and waits until it is in force on every shard. CouchDB refreshes
// its cache of them only after it has answered the write, and a shard keeps what it took from there until the next.
func guard(t testing.TB, db *couch.DB, body string) {
	t.Helper()
	probe := couchtest.Name()
	function := "function (doc, old) { if (doc.probe === '" + probe + "') throw {forbidden: 'probe'}; " + body + " }"
	eventually(t, "the validation function is in force", func() bool {
		couchtest.Put(t, db, "_design/guard", string(couch.Object{}.With("validate_doc_update", function).JSON()))
		probes := make([]any, 32)
		for i := range probes {
			probes[i] = map[string]string{"_id": couchtest.Name(), "probe": probe}
		}
		return !slices.ContainsFunc(db.SaveAll(t.Context(), probes), func(saved couch.Saved) bool { return !couch.IsDenied(saved.Err) })
	})
}

func (d *dev) ledgerEntry(run string) couch.Object {
	return couchtest.Get(d.t, d.admin.DB("couchbell_runs"), run)
}

// ledgerRun is the zero Run until the ledger has it.
func (d *dev) ledgerRun(run string) core.Run {
	runs, err := ledger.Open(d.admin.DB("couchbell_runs")).Load(d.t.Context(), []string{run})
	require.NoError(d.t, err)
	return runs[run]
}

// runOf is the run that a document asks for.
func (d *dev) runOf(db *couch.DB, id string) string {
	asked, ok := core.ReadTrigger(db.Name, couchtest.Get(d.t, db, id))
	require.True(d.t, ok)
	return asked.Run
}

// makeDue stands for the passing of time.
func (d *dev) makeDue(run string) {
	couchtest.Put(d.t, d.admin.DB("couchbell_runs"), run, string(d.ledgerEntry(run).With("due", 1).JSON()))
}

func (d *dev) awaitRun(run string, state core.State) {
	d.t.Helper()
	eventually(d.t, "the run is "+string(state), func() bool { return couch.Field[core.State](d.ledgerEntry(run), "state") == state })
}

func (d *dev) replicate(from, to *couch.DB) {
	request := map[string]any{"source": d.CouchDBURL + "/" + from.Name, "target": d.CouchDBURL + "/" + to.Name, "create_target": true}
	require.NoError(d.t, d.admin.Do(d.t.Context(), http.MethodPost, "/_replicate", request, nil))
}
