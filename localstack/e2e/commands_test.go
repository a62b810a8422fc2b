package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/ledger"
)

const commandsConfig = `
commands:
  free: {run: [free]}
  greet: {run: [echo, hello], args: '[a-z]+'}
  echo: {run: [echo], args: '.*'}
  env: {run: [env]}
  fail: {run: [sh, -c, 'echo partial; echo broken >&2; exit 3']}
  flood: {run: [sh, -c, 'head -c 50000000 /dev/zero | tr "\0" x']}
  binary: {run: [printf, 'a\377b']}
  hang: {run: [sh, -c, 'sleep 600 & echo $!; wait'], timeout: 5s}
  daemon: {run: [sh, -c, 'sleep 600 & echo $!']}
  absent: {run: [no-such-program]}
  tally: {run: [sh, -c, 'echo run >> "$0"; wc -l < "$0"'], args: '/.*'}
  gate: {run: [sh, -c, 'until [ -e "$0" ]; do sleep 0.05; done'], args: '/.*'}
  secret: {run: [id]}
databases:
  - name: jobs
    allow: {commands: [free, greet, echo, env, fail, flood, binary, hang, daemon, absent, tally, gate]}
`

// asMember runs the stack as a user that is no more than a member of the watched database, which it returns.
func (d *dev) asMember(name string) *couch.DB {
	_, host, _ := strings.Cut(d.withCouchDB(), "@")
	couchtest.Put(d.t, d.admin.DB("_users"), "org.couchdb.user:bell", `{"name":"bell","password":"hunter2","roles":[],"type":"user"}`)
	output, err := d.run("install", "--user", "bell")
	require.NoError(d.t, err, output)
	db := d.createDB(name)
	require.NoError(d.t, db.Do(d.t.Context(), http.MethodPut, "/_security", couchtest.Object(d.t, `{"members":{"names":["bell"]}}`), nil))
	d.env = append(d.env, "COUCHDB_URL=http://bell:hunter2@"+host)
	return db
}

// resultsWritten counts the writes to a document that no one has edited. Each result has a leaf, which the next one closes.
func resultsWritten(t testing.TB, db *couch.DB, id string) int {
	found, err := db.Read(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	return len(found.Leaves) + len(found.Tombstones)
}

func TestCommands(t *testing.T) {
	t.Parallel()
	d := newDev(t, commandsConfig)
	d.env = append(d.env, "CRM_SECRET=hunter2")
	db := d.asMember("jobs")
	d.start()

	t.Run("the result lands in the document", func(t *testing.T) {
		result := ask(t, db, "free", `{"command":"free"}`)
		require.Contains(t, done[string](t, result), "Mem:")
		require.Len(t, result.Active, 3)
		require.InDelta(t, time.Now().Unix(), result.Active[0], 600)
		require.LessOrEqual(t, result.Active[0], result.Active[1])
		require.Zero(t, result.Active[2])
		require.False(t, result.Repeat)
		d.awaitQuiet(db)
		if wasQuick(result) {
			require.Equal(t, 1, resultsWritten(t, db, "free"), "a quick run writes once")
		}
	})

	t.Run("there is no shell and no secret", func(t *testing.T) {
		require.Equal(t, "$(id); * `id` $HOME\n", done[string](t, ask(t, db, "echo", "{\"command\":\"echo\",\"args\":[\"$(id); *\",\"`id` $HOME\"]}")))
		require.Regexp(t, `^((PATH|HOME|LANG|COUCHBELL_RUN)=.*\n){4}$`, done[string](t, ask(t, db, "env", `{"command":"env"}`)))
		require.NotContains(t, d.log(), "hunter2")
	})

	t.Run("output is capped and made text", func(t *testing.T) {
		require.Equal(t, strings.Repeat("x", 65536)+"\n[truncated: 49934464 more bytes]", done[string](t, ask(t, db, "flood", `{"command":"flood"}`)))
		require.Equal(t, "a\ufffdb", done[string](t, ask(t, db, "binary", `{"command":"binary"}`)))
	})

	t.Run("nothing outlives its command", func(t *testing.T) {
		hung := ask(t, db, "hang", `{"command":"hang"}`)
		requireFailure(t, hung, "timed out")
		for _, output := range []string{strings.Trim(string(hung.Output), `"\n`), done[string](t, ask(t, db, "daemon", `{"command":"daemon"}`))} {
			pid, err := strconv.Atoi(strings.TrimSpace(output))
			require.NoError(t, err)
			eventually(t, "the command's child is gone", func() bool { return !isRunning(t, pid) })
		}
	})

	t.Run("bad requests fail once and hold up nothing", func(t *testing.T) {
		causes := map[string]string{
			`{"command":"fail"}`:                      "exited with code 3: broken",
			`{"command":"absent"}`:                    "could not start",
			`{"command":"secret"}`:                    `the command "secret" is not allowed in the database "jobs"`,
			`{"command":"rm -rf /"}`:                  "is not allowed",
			`{"command":"free","args":["-h"]}`:        "takes no arguments",
			`{"command":"greet","args":["ok; id"]}`:   "must match [a-z]+ from end to end",
			`{"command":"greet","args":["ok\n"]}`:     "must match",
			`{"command":"echo","args":["a\u0000"]}`:   "must match",
			`{"command":"free","run":7,"shell":"x"}`:  `unknown key "shell"`,
			`{"email":{"template":"t","to":"a@b.c"}}`: `the template "t" is not allowed`,
			`{}`: "names no action",
		}
		for request := range causes {
			couchtest.Put(t, db, request, `{"trigger":`+request+`}`)
		}
		d.enqueue("not JSON")
		require.Equal(t, "hello you\n", done[string](t, ask(t, db, "greet", `{"command":"greet","args":["you"]}`)))
		for request, cause := range causes {
			result := awaitEnd(t, db, request)
			requireFailure(t, result, cause)
			require.LessOrEqual(t, len(couch.Field[[]any](couchtest.Get(t, d.admin.DB("couchbell_runs"), result.Run), "attempts")), 1)
		}
	})

	t.Run("some documents are left alone", func(t *testing.T) {
		d.awaitQuiet(db)
		runs, writes := count(t, d.admin.DB("couchbell_runs"), couch.Selector{}), updates(t, db)
		docs := map[string]string{
			"_design/x": `{"trigger":{"command":"free"}}`,
			"deleted":   `{"trigger":{"command":"free"},"_deleted":true}`,
			"string":    `{"trigger":"free"}`,
			"finished":  `{"trigger":{"command":"free","active":[1,2,0]}}`,
		}
		for id, text := range docs {
			couchtest.Put(t, db, id, text)
		}
		d.awaitQuiet(db)
		require.Equal(t, runs, count(t, d.admin.DB("couchbell_runs"), couch.Selector{}))
		require.Equal(t, writes+len(docs), updates(t, db))
	})

	t.Run("the same request is the same run", func(t *testing.T) {
		args := fmt.Sprintf(`"args":[%q]`, filepath.Join(t.TempDir(), "tally"))
		first := ask(t, db, "tally", `{"command":"tally",`+args+`}`)
		again := ask(t, db, "tally", `{`+args+`,"command":"tally"}`)
		require.True(t, again.Repeat)
		again.Repeat = false
		require.Equal(t, first, again)

		stale := couch.Field[couch.Object](couchtest.Get(t, db, "tally"), "trigger").With("key", 2)
		couchtest.Put(t, db, "tally", `{"trigger":`+string(stale.JSON())+`}`)
		eventually(t, "the new key has its own run", func() bool { return resultOf(t, db, "tally").Run != first.Run })
		second := awaitEnd(t, db, "tally")
		require.Equal(t, "2", strings.TrimSpace(done[string](t, second)))
		require.False(t, second.Repeat)
	})

	t.Run("a slow run says so, and others pass it", func(t *testing.T) {
		gate := filepath.Join(t.TempDir(), "gate")
		couchtest.Put(t, db, "slow", fmt.Sprintf(`{"trigger":{"command":"gate","args":[%q]}}`, gate))
		awaitState(t, db, "slow", core.Running)
		require.Len(t, resultOf(t, db, "slow").Active, 1)
		done[string](t, ask(t, db, "passing", `{"command":"greet"}`))
		require.NoError(t, os.WriteFile(gate, nil, 0o600))
		done[string](t, awaitEnd(t, db, "slow"))
		// The worker that hears of "running" may write the result too, so the number of writes is not fixed.
		d.awaitQuiet(db)
		found, err := db.Read(t.Context(), couch.Key{ID: "slow"})
		require.NoError(t, err)
		require.Len(t, found.Leaves, 1, "the result leaves no conflict")
		require.Equal(t, core.Done, resultOf(t, db, "slow").State)
	})

	t.Run("a scheduled run waits, and is cancelled if withdrawn", func(t *testing.T) {
		at := time.Now().Add(4 * time.Second).Truncate(time.Second)
		request := fmt.Sprintf(`{"trigger":{"command":"greet","at":%q}}`, at.Format(time.RFC3339))
		couchtest.Put(t, db, "later", request)
		result := awaitEnd(t, db, "later")
		done[string](t, result)
		require.GreaterOrEqual(t, result.Active[0], float64(at.Unix()))

		couchtest.Put(t, db, "withdrawn", `{"trigger":{"command":"greet","at":"2999-01-01T00:00:00Z"}}`)
		awaitState(t, db, "withdrawn", core.Waiting)
		run := resultOf(t, db, "withdrawn").Run
		couchtest.Put(t, db, "withdrawn", `{}`)
		d.makeDue(run)
		d.awaitRun(run, core.Cancelled)

		eventually(t, "the run owes nothing more", func() bool { return d.ledgerRun(result.Run).Due == 0 })
		require.NoError(t, ledger.Open(d.admin.DB("couchbell_runs")).SaveAll(t.Context(), []core.Run{d.ledgerRun(result.Run).Trim()})[0].Err)
		couchtest.Put(t, db, "later", request)
		require.Equal(t, core.Result{State: core.Done, Run: result.Run, Active: result.Active, Repeat: true}, awaitEnd(t, db, "later"))
	})

	t.Run("only the trigger changes", func(t *testing.T) {
		const fields = `"z":123456789012345678901234567890,"a":{"y":[1.5,null],"b":"<\uffff>"}`
		couchtest.Put(t, db, "rich", `{`+fields+`,"trigger":{"command":"greet","key":9007199254740993},"_attachments":{"f":{"data":"aGk="}}}`)
		done[string](t, awaitEnd(t, db, "rich"))
		found, err := db.ReadWithAttachments(t.Context(), couch.Key{ID: "rich"})
		require.NoError(t, err)
		for _, kept := range []string{strings.Replace(fields, `\uffff`, "\uffff", 1), `"key":9007199254740993`, `"data":"aGk="`} {
			require.Contains(t, string(found.Winner().JSON()), kept)
		}
	})

	t.Run("any id and size works", func(t *testing.T) {
		for _, id := range []string{"a/b+c d%2F?#", "..", "é\x00\ufffe\uffff😀", strings.Repeat("x", 9000), strings.Repeat("é", 600_000)} {
			require.Equal(t, "hello\n", done[string](t, ask(t, db, id, `{"command":"greet"}`)))
		}
		couchtest.Put(t, db, "large", `{"trigger":{"command":"greet"},"text":"`+strings.Repeat("<", 7_900_000)+`"}`)
		require.Equal(t, "hello\n", done[string](t, awaitEnd(t, db, "large")))

		couchtest.Put(t, db, "full", `{"trigger":{"command":"flood"},"text":"`+strings.Repeat("x", 7_990_000)+`"}`)
		full := awaitEnd(t, db, "full")
		require.Equal(t, core.Done, full.State)
		require.Nil(t, full.Output)
		require.NotNil(t, d.ledgerEntry(full.Run).Raw("output"), "the output that did not fit is in the ledger")
		eventually(t, "the ledger says why", func() bool { return strings.Contains(d.ledgerRun(full.Run).Unreported, "too large") })
	})

	t.Run("a refused result stays in the ledger with the reason, and repeats nothing", func(t *testing.T) {
		guard(t, db, "if (old && old.locked) throw {forbidden: 'no edits'}; if (old && old.buggy) doc.a.b")
		for id, reason := range map[string]string{"locked": "403 forbidden: no edits", "buggy": "CouchDB answered 500"} {
			tally := filepath.Join(t.TempDir(), "tally")
			couchtest.Put(t, db, id, fmt.Sprintf(`{%q:true,"trigger":{"command":"tally","args":[%q]}}`, id, tally))
			run := d.runOf(db, id)
			eventually(t, "the reason is recorded", func() bool { return strings.Contains(d.ledgerRun(run).Unreported, reason) })
			d.enqueue(fmt.Sprintf(`{"format":1,"refs":[{"db":"jobs","id":%q}]}`, id))
			done[string](t, ask(t, db, "after-"+id, `{"command":"greet"}`))
			require.Equal(t, "1\n", done[string](t, d.ledgerRun(run).Result()))
			require.Len(t, d.ledgerRun(run).Attempts, 1)
		}

		guard(t, db, "")
		couchtest.Put(t, db, "locked", string(couchtest.Get(t, db, "locked").JSON()))
		result := awaitEnd(t, db, "locked")
		require.Equal(t, "1\n", done[string](t, result))
		eventually(t, "the reason is withdrawn", func() bool { return d.ledgerRun(result.Run).Unreported == "" })
	})
}
