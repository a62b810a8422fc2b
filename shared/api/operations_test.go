package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/api"
	"couchbell/shared/api/status"
	"couchbell/shared/app"
	"couchbell/shared/config"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/history"
)

// operator calls an API whose ledger no worker touches.
type operator struct {
	*app.App
	api    http.Handler
	orders *couch.DB
}

func newOperator(t *testing.T) operator {
	orders := couchtest.NewDB(t)
	settings, err := config.Parse("couchbell.yaml", fmt.Appendf(nil, `
ledger: %s
commands: {x: {run: [date]}}
databases:
  - {name: %s, allow: {commands: [x]}, rules: [{name: score, when: {type: order}, command: x}]}
  - {name: _users, allow: {commands: [x]}}
  - {name: "userdb-*", rules: [{name: report, when: {type: report}, command: x}]}
`, couchtest.Name(), orders.Name))
	require.NoError(t, err)
	parts := app.Open(settings, couchtest.Client, func(string) string { return "token" })
	require.NoError(t, parts.Install(t.Context()))
	return operator{App: parts, api: parts.API(api.Services{}, nil), orders: orders}
}

func (o operator) call(t *testing.T, line, body string) (code int, text string) {
	method, target, _ := strings.Cut(strings.ReplaceAll(line, "ORDERS", o.orders.Name), " ")
	request := httptest.NewRequestWithContext(t.Context(), method, target, strings.NewReader(strings.ReplaceAll(body, "ORDERS", o.orders.Name)))
	request.Header.Set("Authorization", "Bearer token")
	reply := httptest.NewRecorder()
	o.api.ServeHTTP(reply, request)
	return reply.Code, reply.Body.String()
}

func ask[Reply any](t *testing.T, o operator, line, body string) (reply Reply) {
	t.Helper()
	code, text := o.call(t, line, body)
	require.Equal(t, http.StatusOK, code, text)
	require.NoError(t, json.Unmarshal([]byte(text), &reply))
	return reply
}

func (o operator) store(t *testing.T, runs ...core.Run) {
	for _, saved := range o.Ledger.SaveAll(t.Context(), runs) {
		require.NoError(t, saved.Err)
	}
}

func TestTheOperatorsRoutes(t *testing.T) {
	o := newOperator(t)
	t.Run("every route that takes a token refuses a parameter that it does not know", func(t *testing.T) {
		type operation struct{ Security []any }
		for path, methods := range ask[struct {
			Paths map[string]map[string]operation
		}](t, o, "GET /openapi.json", "").Paths {
			for method, operation := range methods {
				if operation.Security != nil {
					code, text := o.call(t, strings.ToUpper(method)+" "+regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "1")+"?stat=failed", "{}")
					require.Equal(t, http.StatusUnprocessableEntity, code, path)
					require.Contains(t, text, "query.stat", path)
				}
			}
		}
	})
	t.Run("nothing that is unclear widens what is done", func(t *testing.T) {
		for _, c := range [][3]string{
			{"GET /runs?state=failed&state=done", "", "query.state: give this parameter only once"},
			{"POST /runs/cancel", `{"state": "waiting", "db": null}`, `\"db\" is null`},
			{"POST /runs/retry", `{"state": "failed", "runs": null}`, `\"runs\" is null`},
			{"POST /runs/retry", `{"db": "a", "DB": "b"}`, "given twice"},
			{"POST /runs/retry", `{"state": "failed", "rule": ""}`, "body.rule"},
			{"POST /forget", `{"db": "a", "id": null}`, `\"id\" is null`},
			{"POST /forget", `{"db": "a", "id": ""}`, "body.id"},
			{"POST /forget", `{"db": "a", "doc": "x"}`, "body.doc"},
			{"POST /forget", `{"db": "userdb-*"}`, "not the pattern"},
			{"POST /rules/resume", `{"db": "ORDERS", "rule": "score", "discard": null}`, `\"discard\" is null`},
		} {
			code, text := o.call(t, c[0], c[1])
			require.Equal(t, http.StatusUnprocessableEntity, code, c)
			require.Contains(t, text, c[2])
		}
	})
	t.Run("a result comes from the ledger", func(t *testing.T) { testResults(t, o) })
	t.Run("rules", func(t *testing.T) { testRules(t, o) })
}

func testResults(t *testing.T, o operator) {
	runOf := func(db, id string) string {
		asked, _ := core.ReadTrigger(db, couchtest.Object(t, `{"trigger": {"command": "x"}}`).With("_id", id))
		return asked.Run
	}
	claim := func(db *couch.DB, id, run string) {
		couchtest.Put(t, db, id, `{"trigger": {"command": "x", "state": "done", "output": "made up", "active": [1, 0], "run": "`+run+`"}}`)
	}
	done := func(id string) core.Run {
		return core.NewRun(id, core.Subject{}, 1).End(2, core.Outcome{State: core.Done, Output: "real"}, core.Policy{})
	}
	for id, run := range map[string]string{"altered": runOf(o.orders.Name, "altered"), "copied": runOf("elsewhere", "copied")} {
		o.store(t, done(run))
		claim(o.orders, id, run)
		require.JSONEq(t, `"real"`, string(ask[struct{ Trigger core.Result }](t, o, "GET /triggers?db=ORDERS&id="+id, "").Trigger.Output))
	}
	for id, run := range map[string]string{"invented": runOf(o.orders.Name, "invented"), "foreign": runOf("elsewhere", "foreign"), "unnamed": ""} {
		claim(o.orders, id, run)
		code, text := o.call(t, "GET /triggers?db=ORDERS&id="+id, "")
		require.Equal(t, http.StatusConflict, code, id)
		require.Contains(t, text, "has no run for")
	}

	require.NoError(t, couchtest.Client.DB(core.UsersDatabase).Install(t.Context()))
	for range 2 {
		code, text := o.call(t, "POST /triggers", `{"db": "_users", "id": "org.couchdb.user:ada",
			"doc": {"name": "ada", "type": "user", "roles": [], "password": "hunter2", "trigger": {"command": "x"}}}`)
		require.Equal(t, http.StatusAccepted, code, text)
		require.NotRegexp(t, "password|derived_key|salt|hunter2", text)
	}
}

func testRules(t *testing.T, o operator) {
	hold := func(db, rule string, resource core.Resource, count int) {
		runs := make([]core.Run, count)
		for i := range runs {
			runs[i] = core.NewRun(couch.Digest(resource, i), core.Subject{DB: db, Doc: fmt.Sprint(i), Rule: rule}, 1).Hold(1, resource, "a reason")
		}
		o.store(t, runs...)
	}
	listed := func() (lines []string) {
		rules := status.RuleList{CountsStale: true}
		for deadline := time.Now().Add(2 * time.Minute); rules.CountsStale; rules = ask[status.RuleList](t, o, "GET /rules", "") {
			require.True(t, time.Now().Before(deadline), "the counts have not caught up")
		}
		for _, rule := range rules.Items {
			lines = append(lines, fmt.Sprintf("%s paused=%t removed=%t held=%d cancelled=%d", rule.Name, rule.Paused, rule.Removed, rule.Held, rule.Counts[core.Cancelled]))
		}
		return lines
	}
	const score, report = `{"db": "ORDERS", "rule": "score"`, `{"db": "userdb-*", "rule": "report"`
	ask[any](t, o, "POST /rules/pause", score+"}")
	ask[any](t, o, "POST /rules/pause", report+"}")
	hold(o.orders.Name, "score", core.RuleResource(o.orders.Name, "score"), 2)
	hold(o.orders.Name, "score", core.SurgeResource(o.orders.Name, "score"), 3)
	hold("userdb-a", "report", core.RuleResource("userdb-*", "report"), history.MaxBulk+1)
	hold("old", "gone", core.RuleResource("old", "gone"), 4)
	require.Equal(t, []string{
		"score paused=true removed=false held=5 cancelled=0", "report paused=true removed=false held=1001 cancelled=0", "gone paused=false removed=true held=4 cancelled=0",
	}, listed())

	for body, refusal := range map[string]string{
		`{"db": "old", "rule": "gone"}`: "put it back", `{"db": "userdb-a", "rule": "report"}`: `is under \"userdb-*\"`, `{"db": "ORDERS", "rule": "scor"}`: "there is no rule",
	} {
		_, text := o.call(t, "POST /rules/resume", body)
		require.Contains(t, text, refusal)
	}
	resume := func(body string) history.Resumption { return ask[history.Resumption](t, o, "POST /rules/resume", body) }
	require.Equal(t, history.Resumption{Released: 5}, resume(score+"}"))
	require.Equal(t, history.Resumption{Discarded: 4}, resume(`{"db": "old", "rule": "gone", "discard": true}`))
	require.Equal(t, history.Resumption{Discarded: history.MaxBulk, More: true}, resume(report+`, "discard": true}`))
	states, err := o.Rules.States(t.Context())
	require.NoError(t, err)
	require.True(t, states.Named("userdb-*", "report").Paused, "the last run would be started")
	require.Equal(t, history.Resumption{Discarded: 1}, resume(report+`, "discard": true}`))
	require.Equal(t, []string{"score paused=false removed=false held=0 cancelled=0", "report paused=false removed=false held=0 cancelled=1001"}, listed())

	released := ask[history.Page](t, o, "GET /runs?db=ORDERS&rule=score&state=waiting&limit=1", "")
	require.Equal(t, new(5), released.Total)
	require.NotZero(t, released.Runs[0].NextAttempt)
}
