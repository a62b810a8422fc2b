package feed_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/heartbeat"
)

const (
	open    = `{"type":"order","status":"open"}`
	paid    = `{"type":"order","status":"paid"}`
	shipped = `{"type":"order","status":"shipped"}`
	deleted = `{"_deleted":true}`

	receipt = `[{name: "PREFIX", rules: [{name: receipt, when: {status: paid}, command: ok}]}]`
)

// changed is receipt with some of its text replaced.
func changed(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(receipt) }

// record puts the runs of documents that have fired the rule into the ledger, as a worker would.
func (r *rig) record(db *couch.DB, ids ...string) {
	var runs []any
	for _, id := range ids {
		runs = append(runs, core.Run{ID: core.RuleRun(db.Name, "receipt", id, ""), Format: core.RunFormat, State: core.Done})
	}
	require.NoError(r.t, couchtest.Client.DB(r.ledger()+"_runs").SaveUnlessBeaten(r.t.Context(), runs...))
}

func TestARuleSeesEveryRevisionThatIsNewerThanItself(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"PREFIX", "PREFIX*"} {
		r := newMemoryRig(t)
		db, databases := r.createDB(""), changed("PREFIX", name)
		if name == "PREFIX*" {
			db, databases = r.createDB("-user-1"), changed("PREFIX", "PREFIX-user-*")
		}
		edit(t, db, "shipped before", paid, shipped)
		edit(t, db, "paid before", paid)
		edit(t, db, "open before", open, open)
		require.Empty(t, r.start(databases).fired(db))
		edit(t, db, "quick", open, paid, shipped)
		require.Equal(t, []string{"quick@2"}, r.fired(db))

		r.stop()
		edit(t, db, "shipped before", shipped)
		edit(t, db, "paid before", shipped, paid)
		edit(t, db, "open before", paid, paid, shipped)
		edit(t, db, "while down", paid, shipped)
		edit(t, db, "withdrawn", paid, deleted)
		require.Equal(t, []string{"open before@3", "while down@1"}, r.start(databases).fired(db))
		r.stop()
	}
}

func TestEachKindOfRuleGetsItsOwnReferences(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	edit(t, db, "old", paid)
	edit(t, db, "old and deleted", paid, deleted)
	edit(t, db, "open before", open, open)
	const databases = `[{name: PREFIX, rules: [
		{name: keyed, when: {status: paid}, key: "{{ doc.n }}", command: ok},
		{name: sync, when: {status: paid}, every: change, command: ok, on_delete: {command: other}},
		{name: all, when: {status: paid}, backfill: true, command: other}]}]`
	require.Equal(t, []string{"old@1 all"}, r.start(databases).fired(db))

	r.stop()
	edit(t, db, "old", deleted)
	edit(t, db, "open before", paid, paid, open)
	edit(t, db, "never", open, open)
	awaitRelayed(t, r.start(databases).app.CouchDB.DB(db.Name))
	refs := r.drain()
	var got []string
	for _, ref := range refs {
		got = append(got, fmt.Sprintf("%s %s@%d since %d", ref.Rule, ref.ID, couch.Generation(ref.Rev), ref.Since))
	}
	require.Equal(t, []string{"keyed open before@3 since 0", "keyed open before@4 since 0", "sync open before@5 since 2", "all open before@3 since 0"}, got)

	edit(t, db, "gone", paid)
	r.fired(db)
	edit(t, db, "gone", deleted)
	require.Equal(t, []string{"gone@2 sync"}, r.fired(db))
}

func TestAChangedRuleRepeatsNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		before, after string
		// atStart follows a restart during which "while down" was paid, and afterEdits an edit of every document to paid.
		atStart, afterEdits []string
	}{
		"renamed": {
			receipt, changed("receipt", "renamed"),
			[]string{"while down@1 renamed"},
			[]string{"fired@1 renamed", "open@2 renamed"},
		},
		"narrowed": {
			changed("status: paid", "type: order"), receipt,
			[]string{"while down@1"},
			[]string{"fired@1", "open@2"},
		},
		"widened": {
			receipt, changed("status: paid", "type: order"),
			[]string{"while down@1"},
			[]string{"fired@1"},
		},
		"given every": {
			receipt, changed("command", "every: change, command"),
			[]string{"while down@1"},
			[]string{"fired@2", "open@2"},
		},
		"without every": {
			changed("command", "every: change, command"), receipt,
			[]string{"while down@1"},
			[]string{"open@2"},
		},
		"given a key": {
			receipt, changed("command", `key: "{{ doc.n }}", command`),
			[]string{"while down@1"},
			[]string{"fired@2 held", "open@2"},
		},
		"given backfill": {
			receipt, changed("command", "backfill: true, command"),
			[]string{"old@1", "while down@1"},
			[]string{"fired@1", "old@1", "open@2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMemoryRig(t)
			db := r.createDB("")
			edit(t, db, "old", paid)
			edit(t, db, "open", open)
			r.start(c.before).fired(db)
			edit(t, db, "fired", paid)
			require.Equal(t, []string{"fired@1"}, r.fired(db))
			r.record(db, "fired")
			r.stop()

			edit(t, db, "while down", paid)
			require.Equal(t, c.atStart, r.start(c.after).fired(db))
			for _, id := range []string{"old", "open", "fired"} {
				edit(t, db, id, paid)
			}
			require.Equal(t, c.afterEdits, r.fired(db))
			states, err := r.app.Rules.States(t.Context())
			require.NoError(t, err)
			require.Equal(t, "receipt", states[0].ID, "so the ledger stops the repeats among these")
		})
	}
}

func TestABackfillKeepsNoOtherRuleWaiting(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	db := r.createDB("")
	couchtest.Fill(t, db, "old", 1050, couchtest.Same(open))
	r.start(receipt).fired(db)
	r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
		if request.URL.Query().Has("include_docs") && strings.HasPrefix(request.URL.Query().Get("since"), "1000-") {
			_, _ = w.Write([]byte(`{"results":[],"last_seq":"` + "1000-x" + `"`))
			return
		}
		forward.ServeHTTP(w, request)
	})
	r.start(changed("command: ok}", "command: ok}, {name: all, when: {status: open}, backfill: true, command: other}"))
	r.awaitRefs(core.Ref{DB: db.Name, ID: "new", Rule: "receipt", Rev: couchtest.Put(t, db, "new", paid)})
	r.couchDB.Inject(nil)
	require.Len(t, r.fired(db), 50)
}

// It runs alone, as to delete a database with views can crash CouchDB's index server.
func TestALostLedgerOrStateDatabaseRepeatsNothingAndIsReported(t *testing.T) {
	for suffix, c := range map[string]struct {
		notice string
		want   []string
	}{
		"_runs":  {"The ledger was lost", []string{"edited@2 held", "fired@1 held", "while down@1 held"}},
		"_state": {"state database was lost", []string{"edited@2 held", "while down@1"}},
	} {
		t.Run(suffix, func(t *testing.T) {
			r := newMemoryRig(t)
			db := r.createDB("")
			edit(t, db, "old", paid)
			r.start(receipt)
			edit(t, db, "fired", paid)
			edit(t, db, "edited", paid)
			require.Len(t, r.fired(db), 2)
			r.stop()
			awaitNewCreationTime()
			require.NoError(t, couchtest.Client.DB(r.prefix+suffix).Do(t.Context(), http.MethodDelete, "", nil, nil))
			edit(t, db, "edited", paid)
			edit(t, db, "while down", paid)

			require.Equal(t, c.want, r.start(receipt).fired(db))
			edit(t, db, "after", paid)
			require.Equal(t, []string{"after@1"}, r.fired(db))
			r.start(receipt).awaitProblem(c.notice)
			require.NoError(t, r.app.Rules.SetPaused(t.Context(), r.prefix, "receipt", false))
			r.awaitBeat("the notice has gone", func(beat heartbeat.Beat) bool { return len(beat.Problems)+len(beat.Notices) == 0 })
		})
	}
}

// The documents here are what 930ccb3 wrote. If a later release missed them, it would mail past customers.
func TestTheMarksAndCheckpointsOfTheFirstReleaseAreHonoured(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	r.ledgerName = "couchbell"
	db, state := r.createDB(""), couchtest.Client.DB("couchbell_state")
	require.NoError(t, errors.Join(state.Install(t.Context()), couchtest.Client.DB("couchbell_runs").Install(t.Context())))
	edit(t, state, "rule:"+couch.Digest(db.Name, "receipt"), fmt.Sprintf(`{"format":1,"database":%q,"entries":[%[1]q],"rule":"receipt","when":{"status":"paid"}}`, db.Name))
	for _, id := range []string{"old", "old and edited"} {
		edit(t, db, id, paid)
		edit(t, state, "old:"+couch.Digest(db.Name, "receipt", id), `{"format":1}`)
	}
	edit(t, db, "fired", paid)
	r.record(db, "fired")
	edit(t, db, "still queued", paid)
	edit(t, db, "overtaken long ago", paid, shipped)
	since, err := db.UpdateSeq(t.Context())
	require.NoError(t, err)
	require.NoError(t, db.PutLocal(t.Context(), "_local/couchbell-0123", map[string]any{"format": 1, "queue": "triggers", "rule": "receipt", "life": "x", "since": since}))

	edit(t, db, "old and edited", paid)
	edit(t, db, "during the upgrade", open, paid)
	edit(t, db, "overtaken during the upgrade", paid, shipped)
	require.Equal(t, []string{"during the upgrade@2", "overtaken during the upgrade@1 held", "still queued@1"}, r.start(receipt).fired(db))
	// It goes only after the one that replaces it is saved.
	eventually(t, "the former checkpoint is gone", func() bool { return couch.IsNotFound(db.Get(t.Context(), "_local/couchbell-0123", nil)) })

	edit(t, db, "old", paid)
	edit(t, db, "overtaken long ago", shipped)
	require.Empty(t, r.fired(db))
	require.Equal(t, []string{"during the upgrade@2", "still queued@1"}, r.start(changed("status: paid", "status: {$in: [paid]}")).fired(db))
}

func TestUsersCanBeWatchedAndLeaveNoTraceInTheState(t *testing.T) {
	t.Parallel()
	r := newMemoryRig(t)
	users := couchtest.Client.DB(core.UsersDatabase)
	require.NoError(t, users.Install(t.Context()))
	signUp := func(name string) {
		edit(t, users, "org.couchdb.user:"+name, `{"type":"user","name":"`+name+`","roles":[],"password":"hunter2"}`)
	}
	signUp("ann")
	r.start(changed("PREFIX", "_users", "status: paid", "type: user"))
	signUp("bob")
	require.Equal(t, []string{"org.couchdb.user:bob@1"}, r.fired(users))

	rows, err := couch.View[string, any](t.Context(), r.app.State, "", couch.Range{IncludeDocs: true})
	require.NoError(t, err)
	for _, row := range rows {
		require.NotRegexp(t, "hunter2|derived_key|user:ann", string(row.Doc.JSON()))
	}
}

func twentyRules() string {
	rules := make([]string, 20)
	for i := range rules {
		rules[i] = fmt.Sprintf(`{name: r%d, when: {type: order, n: {$mod: [%d, 0]}}, surge: false, command: ok}`, i, i+1)
	}
	return `[{name: PREFIX, rules: [` + strings.Join(rules, ",") + `]}]`
}

func numbered(i int) string { return fmt.Sprintf(`{"type":"order","n":%d}`, i) }

// stateBytes is the size of the state database's live documents.
func (r *rig) stateBytes() (size int) {
	rows, err := couch.View[string, any](r.t.Context(), r.app.State, "", couch.Range{IncludeDocs: true})
	require.NoError(r.t, err)
	for _, row := range rows {
		size += len(row.Doc.JSON())
	}
	return size
}

func TestTheBaselineOfManyRulesIsSmallAndGoesWithThem(t *testing.T) {
	t.Parallel()
	const docs = 1100
	r := newMemoryRig(t)
	db := r.createDB("")
	couchtest.Fill(t, db, "old", docs, numbered)
	require.Empty(t, r.start(twentyRules()).fired(db))
	require.Less(t, r.stateBytes(), 40*docs)

	r.start(twentyRules())
	couchtest.Put(t, db, "old-7", numbered(14))
	require.Equal(t, []string{"old-7@2 r1", "old-7@2 r13"}, r.fired(db), "it was old for 1 and 7")
	require.Less(t, r.start(`[]`).stateBytes(), 5000)
}
