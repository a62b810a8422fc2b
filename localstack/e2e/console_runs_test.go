package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/history"
)

// flakyHook is a webhook that answers 503, then 504, and so on, so that attempts can be told apart.
type flakyHook struct {
	*httptest.Server
	calls atomic.Int64
}

func newFlakyHook(t *testing.T) *flakyHook {
	t.Helper()
	hook := &flakyHook{}
	hook.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable + int(hook.calls.Add(1)) - 1)
	}))
	t.Cleanup(hook.Close)
	return hook
}

func (s consoleSuite) runOf(db, id string) history.RunSummary {
	s.t.Helper()
	var page history.Page
	eventually(s.t, id+" has a run", func() bool {
		page = decode[history.Page](s.t, s.call("GET /runs?"+url.Values{"db": {db}, "id": {id}}.Encode(), ""), http.StatusOK)
		return len(page.Runs) > 0
	})
	return page.Runs[0]
}

// fillLedger stores runs that ended in the last day, as many would take too long to run.
func (d *dev) fillLedger(db string, runs int, change func(i int, run *core.Run)) {
	now := core.Now()
	couchtest.Fill(d.t, d.admin.DB("couchbell_runs"), db, runs, func(i int) string {
		at := now.Add(-24 * time.Hour / time.Duration(runs) * time.Duration(i+1))
		run := core.NewRun("", core.Subject{DB: db, Doc: fmt.Sprint("order-", i), DocRev: "1-0"}, at)
		run.Action, run.Target, run.State, run.Due = "email", "hello", core.Done, now.Add(24*time.Hour)
		run.Started, run.Ended, run.Attempts = at, at+40, []core.Attempt{{Started: at, Ended: at + 40}}
		change(i, &run)
		return string(couch.ObjectOf(run).Without("_id").JSON())
	})
}

func (s consoleSuite) testRetry(t *testing.T) {
	db := s.createDB("shop-retry")
	s.publish("late", `{"subject": "{{ doc.late }}", "body": "Hello"}`)
	const request = `{"email": {"template": "late", "to": "a@example.com"}}`
	for _, id := range []string{"a", "b", "c"} {
		requireFailure(t, ask(t, db, id, request), "late")
	}
	page := s.open(t)
	page.click(".counts a", "failed")
	page.write("#db", "Shop-retry ")
	page.press("\r")
	page.until(`() => location.hash === "#/runs?state=failed&db=shop-retry"`)
	page.sees(".filters a", "Clear")
	page.do(chromedp.Reload())
	page.counts(".runs tbody tr", 3)

	page.tabTo(".runs tbody input", "")
	page.press(" ")
	page.sees(".toolbar", "Paused, with 1 selected")
	requireFailure(t, ask(t, db, "d", request), "late")
	// The page's update would take no longer than this one.
	page.wake()
	s.runOf(db.Name, "d")
	page.counts(".runs tbody tr", 3)

	s.publish("late", `{"subject": "At last", "body": "Hello"}`)
	page.tabTo("button", "Retry 1")
	page.press("\r")
	page.tabTo("dialog button", "Retry run")
	require.Equal(t, core.Failed, s.runOf(db.Name, "c").State, "nothing happens before the confirmation")
	page.press("\r")
	page.seesToast("Retried 1 run.")
	awaitState(t, db, "c", core.Done)
	page.sees(`.runs a[title="d"]`, "")

	page.click("button", "Retry all failed")
	page.sees("dialog", "Retry 3 failed runs in shop-retry?")
	page.click("dialog button", "Retry runs")
	page.sees(".empty", "No failed runs in shop-retry")
	for _, id := range []string{"a", "b", "d"} {
		awaitState(t, db, id, core.Done)
	}
	page.visit("/runs/" + s.runOf(db.Name, "a").Run)
	page.sees(".timeline .retried p", "doc.late")
}

func (s consoleSuite) testWaitingRun(t *testing.T) {
	db := s.createDB("shop-waiting")
	couchtest.Put(t, db, "lead", `{"trigger": {"webhook": "crm"}}`)
	page := s.open(t)
	page.visit("/runs/" + s.runOf(db.Name, "lead").Run)
	page.sees(".timeline .attempt_failed", "503")
	page.sees(".timeline .next_attempt", "Next attempt in")
	page.sees(".phases", "Waited")

	page.click("button", "Retry now")
	page.click("dialog button", "Retry run")
	page.sees(".timeline .attempt_failed", "504")
	page.sees(".timeline .attempt_failed", "503")

	page.click("button", "Cancel")
	page.click("dialog button", "Cancel run")
	page.sees(".heading .badge", "cancelled")
	awaitState(t, db, "lead", core.Cancelled)
	require.EqualValues(t, 2, s.hooks.calls.Load())
}

func (s consoleSuite) testDoubt(t *testing.T) {
	s.fillLedger("shop-doubt", 60, func(i int, run *core.Run) {
		switch i {
		case 0:
			run.State, run.Error, run.Attempts[0].Unknown = core.Unknown, "SES's reply was lost", true
		case 59:
			run.Delivery = &core.Delivery{State: core.Bounced, Recipients: []string{"gone@example.com"}, Reason: "550 no such user"}
		}
	})
	page := s.open(t)
	page.click(".health a", "Retry or cancel")
	page.counts(".runs tbody tr", 1)

	page.visit("/runs?db=shop-doubt")
	page.counts(".runs tbody tr", 50)
	page.click("a", "Next page")
	page.counts(".runs tbody tr", 10)
	page.click(".runs a", "order-59")
	page.sees(".notice", "550 no such user")
	page.sees(".facts", "bounced gone@example.com")

	page.visit("/runs/" + s.runOf("shop-doubt", "order-0").Run)
	page.sees(".notice", "may or may not have happened")
	page.click("button", "Retry")
	page.sees("dialog", "This may repeat the action")
	page.press("\x1b")
	page.counts("dialog", 0)
	require.Equal(t, core.Unknown, s.runOf("shop-doubt", "order-0").State)
}

func (s consoleSuite) testRedrive(t *testing.T) {
	s.skipOnServe(t)
	_, err := stack.SQS(s.AWSEndpoint).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &s.DeadLetters.MailEvents, MessageBody: new("{}")})
	require.NoError(t, err)

	page := s.open(t)
	page.sees(".health.warn", "1 dead letter")
	page.click("button", "Redrive")
	page.click("dialog button", "Redrive")
	page.seesToast("Moved 1 message back")
}

func (s consoleSuite) testFindingRuns(t *testing.T) {
	s.fillLedger("shop-find", 50, func(i int, run *core.Run) { run.Doc = fmt.Sprint("parcel-", i) })
	page := s.open(t)
	for _, filter := range []string{"id=+parcel-7%C2%A0", "id=%22parcel-7%22,", "id=parcel-7&state=failed", "id=parcel-7&db=try", "id=shop-find-7"} {
		page.visit("/runs?" + filter)
		page.sees(".runs a", "parcel-7")
	}

	page.visit("/runs?db=shop-find")
	const atItsRow = `() => scrollY > 500 && document.activeElement.textContent === "parcel-40"`
	page.click(".runs a", "parcel-40")
	page.sees("h1", "parcel-40")
	evaluate[bool](page, `() => history.back() ?? true`)
	page.until(atItsRow)
	page.click(".runs a", "parcel-40")
	page.click(".parent", "Runs")
	page.until(atItsRow)
}

// BenchmarkConsole times each page, from its address changing to its content showing, with 100,000 runs in the ledger.
func BenchmarkConsole(b *testing.B) {
	d := newDev(b, "").usually(emulated).start()
	d.fillLedger("orders", 100_000, func(i int, run *core.Run) {
		if i%100 == 0 {
			run.State = core.Failed
		}
	})
	page := d.openConsole(newBrowser(b), b, d.APIToken)
	for indexed := false; !indexed; time.Sleep(time.Second) {
		status := decode[couch.Object](b, d.call("GET /status", ""), http.StatusOK)
		indexed = couch.Field[map[string]int](status, "counts")["done"] == 99_000 && !couch.Field[bool](status, "counts_stale")
	}
	for _, view := range []struct{ name, route, selector, text string }{
		{"overview", "/?span=day", ".plot", "done"},
		{"runs", "/runs", ".runs", "order-0"},
		{"failed", "/runs?state=failed&db=orders", ".runs", "order-4900"},
		{"document", "/runs?id=order-77777", ".runs", "order-77777"},
		{"run", "/runs/orders-77777", ".timeline", "Done"},
	} {
		b.Run(view.name, func(b *testing.B) {
			for b.Loop() {
				page.visit(view.route)
				page.sees(view.selector, view.text)
			}
		})
	}
}
