package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/shared/api/status"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

const serveConfig = `
email: {from: shop@example.com, resend_after: 0s}
runs: {timeout: 10s}
commands:
  say: {run: [echo, before]}
  beside: {run: [./beside]}
  gate: {run: [sh, -c, 'until [ -e "$0" ]; do sleep 0.05; done'], args: '/.*', timeout: 1h}
databases:
  - name: jobs
    allow: {commands: [say, beside, gate], templates: [hello]}
`

func (d *dev) signal(signal syscall.Signal) {
	require.NoError(d.t, syscall.Kill(d.process.PID, signal))
}

func (d *dev) health() status.Health {
	return decode[status.Report](d.t, d.call("GET /status", ""), http.StatusOK).Health
}

func TestServe(t *testing.T) {
	t.Parallel()
	d := newDev(t, serveConfig).only(served)
	couchDB, ses := d.throughProxy(d.withCouchDB()), d.withSES()
	jobs := d.createDB("jobs")

	t.Run("it starts before CouchDB, and waits for it", func(t *testing.T) {
		couchDB.Inject(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
		couchtest.Put(t, jobs, "early", `{"trigger":{"command":"say"}}`)
		d.start()
		require.Equal(t, status.Down, d.health())
		couchDB.Inject(nil)
		done[string](t, awaitEnd(t, jobs, "early"))
		eventually(t, "it is well", func() bool { return d.health() == status.OK })
		d.publish("hello", `{"subject":"Hello","body":"Hello"}`)
	})

	t.Run("commands run beside the configuration", func(t *testing.T) {
		require.NoError(t, os.WriteFile(filepath.Join(d.dir, "..", "beside"), []byte("#!/bin/sh\necho here\n"), 0o700))
		require.Equal(t, "here\n", done[string](t, ask(t, jobs, "beside", `{"command":"beside"}`)))
	})

	t.Run("a reload keeps what is running, and a bad file changes nothing", func(t *testing.T) {
		letGo := startGate(t, jobs, "across-a-reload")
		for config, logged := range map[string]string{
			serveConfig + "comands: {}":   `couchbell.yaml:11: unknown key`,
			serveConfig + "ledger: other": "needs a restart",
			serveConfig + "    rules: [{name: a, when: {a: {$is: b}}, command: say}]": "databases[0].rules[0].when",
			serveConfig + "webhooks: {a: {url: 'https://example.com/${UNSET}'}}":      "environment: UNSET",
		} {
			d.configure(strings.Replace(config, "before", "never", 1))
			d.signal(syscall.SIGHUP)
			d.awaitLog(logged)
			require.Equal(t, "before\n", done[string](t, ask(t, jobs, logged, `{"command":"say"}`)))
		}
		require.Contains(t, d.call("GET /metrics", "").body, "\ncouchbell_config_reload_failed 1\n")

		d.configure(strings.Replace(serveConfig, "before", "after", 1))
		couchtest.Fill(t, jobs, "burst", 100, couchtest.Same(`{"trigger":{"command":"say"}}`))
		before := count(t, jobs, couch.Selector{"trigger": couch.Selector{"$exists": true}})
		d.signal(syscall.SIGHUP)
		d.awaitLog("reloaded the configuration")
		require.Equal(t, "after\n", done[string](t, ask(t, jobs, "reloaded", `{"command":"say"}`)))
		letGo()
		awaitDone(t, jobs, before+1)
	})

	t.Run("it has metrics", func(t *testing.T) { testMetrics(t, d) })

	t.Run("it works behind nginx", func(t *testing.T) { testNginx(t, d, jobs) })

	t.Run("SIGTERM finishes what has begun, while a standby takes over", func(t *testing.T) {
		first := d.process
		letGo := startGate(t, jobs, "across-a-stop")
		before := len(d.log())
		d.start()
		d.awaitLogAfter(before, "standing by")
		require.NoError(t, syscall.Kill(first.PID, syscall.SIGTERM))
		d.awaitLog("finishing the runs that have begun")
		done[sent](t, ask(t, jobs, "by-the-standby", emailTo("hello", "a@example.com", "")))

		letGo()
		<-first.Done
		require.NoError(t, first.Err)
		done[string](t, awaitEnd(t, jobs, "across-a-stop"))
	})

	t.Run("after kill -9 in a burst a standby loses nothing, repeats nothing and has at most 64 in doubt", func(t *testing.T) {
		const burst = 400
		first, to := d.process, newInbox()
		d.start()
		var calls atomic.Int32
		ses.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if calls.Add(1) == burst/4 {
				first.Kill()
			}
			forward.ServeHTTP(w, r)
		})
		couchtest.Fill(t, jobs, "mail", burst, func(i int) string { return `{"trigger":` + emailTo("hello", to.at(fmt.Sprint(i)), "") + `}` })
		inState := func(states ...core.State) int {
			return count(t, jobs, couch.Selector{"_id": couch.Selector{"$regex": "^mail-"}, "trigger.state": couch.Selector{"$in": states}})
		}
		<-first.Done
		eventually(t, "every email has an outcome", func() bool {
			time.Sleep(time.Second) // Counting is dear, and the lease takes its time.
			return inState(core.Done, core.Unknown) == burst
		})
		mailed := to.recipients(t)
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(mailed))), len(mailed))
		require.GreaterOrEqual(t, len(mailed), inState(core.Done))
		require.LessOrEqual(t, inState(core.Unknown), 64)
	})

	t.Run("a second signal ends it at once", func(t *testing.T) {
		startGate(t, jobs, "endless")
		eventually(t, "it has ended", func() bool {
			_ = syscall.Kill(d.process.PID, syscall.SIGTERM)
			return !isRunning(t, d.process.PID)
		})
	})

	t.Run("a restart that is slow to get the lease is not ready until a new rule is in force", func(t *testing.T) {
		couchDB.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if strings.Contains(string(couchtest.Body(r)), `"_id":"owner"`) {
				couchDB.Inject(nil)
				time.Sleep(3 * time.Second)
			}
			forward.ServeHTTP(w, r)
		})
		d.configure(serveConfig + "    rules: [{name: greet, when: {type: visitor}, command: say}]")
		d.start()
		couchtest.Put(t, jobs, "visitor", `{"type":"visitor"}`)
		eventually(t, "the rule has fired", func() bool {
			return count(t, d.admin.DB("couchbell_runs"), couch.Selector{"rule": "greet", "state": core.Done}) == 1
		})
	})

	t.Run("its log holds no secret", func(t *testing.T) {
		login, _, _ := strings.Cut(strings.TrimPrefix(couchDB.URL, "http://"), "@")
		require.NotContains(t, d.log(), login)
		require.NotContains(t, d.log(), d.APIToken)
	})
}

func TestAnOrderlyStopLeavesNoMailInDoubt(t *testing.T) {
	t.Parallel()
	d := newDev(t, emailConfig).usually(emulated)
	d.withCouchDB()
	ses, db, to := d.withSES(), d.createDB("mail"), newInbox()
	d.start().publish("hello", `{"subject":"Hello","body":"Hello"}`)
	arrived, release := ses.Hold(func(*http.Request) bool { return true })
	couchtest.Fill(t, db, "mail", 100, func(i int) string { return `{"trigger":` + emailTo("hello", to.at(fmt.Sprint(i)), "") + `}` })
	<-arrived
	time.AfterFunc(5*time.Second, release)
	require.NoError(t, d.stop(syscall.SIGINT))
	require.Zero(t, count(t, d.admin.DB("couchbell_runs"), couch.Selector{"state": couch.Selector{"$in": []core.State{core.Running, core.Unknown}}}))

	d.start()
	awaitDone(t, db, 100)
	require.Len(t, to.received(t), 100)
}

func TestADeploymentMovesBetweenTheEnginesWithItsSchedules(t *testing.T) {
	t.Parallel()
	d := newDev(t, `
commands: {tally: {run: [sh, -c, 'echo "$0" >> tally'], args: '.*'}}
databases:
  - name: events
    allow: {commands: [tally]}
    rules: [{name: remind, when: {booked: true}, at: "{{ doc.at }}", command: tally, args: ["{{ doc._id }}"]}]`).only(served)
	d.withCouchDB()
	db := d.createDB("events")
	d.start()
	var want []string
	// Each engine has a schedule of its own, and a document that was written while nothing ran.
	for _, next := range []engine{emulated, served} {
		booked, between := "booked-for-"+string(next), "written-before-"+string(next)
		book := func(at string) { couchtest.Put(t, db, booked, `{"booked":true,"at":"`+at+`"}`) }
		book(time.Now().AddDate(1, 0, 0).Format(time.RFC3339))
		run := core.RuleRun(db.Name, "remind", booked, "")
		d.awaitRun(run, core.Waiting)
		require.NoError(t, d.stop(syscall.SIGTERM))

		couchtest.Put(t, db, between, `{"trigger":{"command":"tally","args":["`+between+`"]}}`)
		d.engine = next
		d.start()
		done[string](t, awaitEnd(t, db, between))
		d.awaitQuiet(db)
		require.Equal(t, core.Waiting, d.ledgerRun(run).State)
		book("2020-01-01T00:00:00Z")
		d.awaitRun(run, core.Done)
		want = append(want, between, booked)
	}
	d.awaitQuiet(db)
	tally, err := os.ReadFile(filepath.Join(d.dir, "..", "tally"))
	require.NoError(t, err)
	require.Equal(t, want, strings.Fields(string(tally)))
	d.awaitReport(t, "good health", func(r status.Report) bool { return r.Health == status.OK })
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	d := newDev(t, "{email: {from: a@example.com, smtp: '${SMTP_URL}'}}").only(served)
	for want, env := range map[string][]string{
		"COUCHDB_URL is not set":  nil,
		"environment: SMTP_URL":   {"COUCHDB_URL=http://127.0.0.1"},
		"CouchDB URL must look":   {"COUCHDB_URL=admin:hunter2@couch", "SMTP_URL=smtp://127.0.0.1"},
		"set COUCHBELL_LISTEN to": {"COUCHDB_URL=http://127.0.0.1", "SMTP_URL=smtp://127.0.0.1", "COUCHBELL_LISTEN=8080"},
	} {
		child, apiURL := rig.Serve(t, slices.Concat(d.env, env), d.record)
		require.Empty(t, apiURL)
		require.Error(t, child.Err)
		require.Contains(t, d.log(), want)
	}
	require.NotContains(t, d.log(), "hunter2")
}
