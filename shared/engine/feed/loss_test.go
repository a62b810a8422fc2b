package feed_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/engine/feed"
)

// It runs alone, as to delete a database with views can crash CouchDB's index server.
func TestThePollerEndsWhenOneOfItsDatabasesIsDeleted(t *testing.T) {
	for _, suffix := range []string{"_runs", "_state"} {
		t.Run(suffix, func(t *testing.T) {
			r := newMemoryRig(t)
			r.ended = make(chan error, 1)
			r.start(receipt)
			require.NoError(t, couchtest.Client.DB(r.prefix+suffix).Do(t.Context(), http.MethodDelete, "", nil, nil))
			eventually(t, "the poller has ended", func() bool { return len(r.ended) > 0 })
			require.ErrorIs(t, <-r.ended, feed.ErrReplaced)
		})
	}
}

func TestAReferenceSaysHowItsRunIsNamedAndWhichLedgerKnowsOfRepeats(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	r.start(`[{name: PREFIX, rules: [
		{name: keyed, when: {status: paid}, key: "{{ doc.n }}", save: total, command: ok},
		{name: sync, when: {status: paid}, every: change, command: ok, on_delete: {command: other}}]}]`)
	created, err := r.app.Ledger.Created(t.Context())
	require.NoError(t, err)
	rev := couchtest.Put(t, db, "order", paid)
	awaitRelayed(t, db)
	require.Equal(t, []core.Ref{
		{DB: db.Name, ID: "order", Rev: rev, Rule: "keyed", Key: "{{ doc.n }}", Save: "total", Ledger: created},
		{DB: db.Name, ID: "order", Rev: rev, Rule: "sync", EveryChange: true},
	}, r.drain())
	r.awaitRefs(core.Ref{DB: db.Name, ID: "order", Rev: couchtest.Put(t, db, "order", open), Rule: "sync", EveryChange: true, OnDelete: true})
}

func TestARuleThatHoldsRunsStaysPausedWhenTheStateIsLost(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	databases := changed("command: ok}", "command: ok}, {name: other, when: {status: open}, command: other}")
	r.start(databases).stop()
	run := core.NewRun("held", core.Subject{DB: r.prefix, Doc: "order", Rule: "receipt"}, core.Now())
	_, err := r.app.Ledger.Writer().Save(t.Context(), run.Hold(core.Now(), core.RuleResource(r.prefix, "receipt"), "paused"))
	require.NoError(t, err)
	require.NoError(t, r.app.State.Do(t.Context(), http.MethodDelete, "", nil, nil))
	states, err := r.app.Rules.States(t.Context())
	require.NoError(t, err)
	require.True(t, states[0].Unregistered)

	r.start(databases).awaitProblem("The rule receipt of " + r.prefix + " is paused")
	states, err = r.app.Rules.States(t.Context())
	require.NoError(t, err)
	require.Equal(t, core.RuleStates{{Entry: r.prefix, Name: "receipt", ID: "receipt", Paused: true}, {Entry: r.prefix, Name: "other", ID: "other"}}, states)
}

func TestADocumentThatNoRuleCanJudgeIsReportedAndFiresOnceItIsMended(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.inUse()
	replicateIn(t, db, "deep", "1-a", `"status":"paid","data":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000))
	r.awaitProblem("cannot be read")
	_, err := db.Save(t.Context(), couchtest.Object(t, paid).With("_id", "deep").With("_rev", "1-a"))
	require.NoError(t, err)
	require.Equal(t, []string{"deep@2"}, r.fired(db))
}
