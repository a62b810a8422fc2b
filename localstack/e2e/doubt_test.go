package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/core"
	"couchbell/shared/couch/couchtest"
)

// mailEvent sends the mailevents function an event of SES's, with the detail object of its type.
func (d *dev) mailEvent(run, kind, detail string) {
	body := fmt.Sprintf(`{"eventType":%q,"mail":{"timestamp":"2027-01-05T09:00:00.000Z","messageId":"from-event","tags":{"couchbell_run":[%q]}},%q:%s}`,
		kind, run, strings.ToLower(kind), detail)
	_, err := stack.SQS(d.AWSEndpoint).SendMessage(d.t.Context(), &sqs.SendMessageInput{QueueUrl: &d.Queues.MailEvents, MessageBody: &body})
	require.NoError(d.t, err)
}

func TestDoubt(t *testing.T) {
	var couchDB *couchtest.Proxy
	d, db, ses := startMail(t, func(d *dev) { couchDB = d.throughProxy(d.withCouchDB()) })

	// dieAt kills the worker at its first write to a database that has the text in it, before or after CouchDB takes it.
	dieAt := func(database, text string, stored bool, write func()) {
		reached := make(chan struct{})
		couchDB.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.URL.Path != "/"+database+"/_bulk_docs" || !strings.Contains(string(couchtest.Body(r)), text) {
				forward.ServeHTTP(w, r)
				return
			}
			couchDB.Inject(nil)
			if stored {
				forward.ServeHTTP(httptest.NewRecorder(), r)
			}
			close(reached)
			<-r.Context().Done()
		})
		write()
		<-reached
		d.killWorkers()
	}

	t.Run("a worker's death leaves nothing running and sends nothing twice", func(t *testing.T) {
		for id, c := range map[string]struct {
			database, text string
			stored         bool
			want           core.State
			emails         int
		}{
			"before-the-claim":  {"couchbell_runs", `"running"`, false, core.Done, 1},
			"before-the-send":   {"couchbell_runs", `"running"`, true, core.Unknown, 0},
			"after-the-send":    {"couchbell_runs", `"done"`, false, core.Unknown, 1},
			"before-the-result": {"mail", `"done"`, false, core.Done, 1},
		} {
			box := newInbox()
			dieAt(c.database, c.text, c.stored, func() { couchtest.Put(t, db, id, `{"trigger":`+emailTo("hello", box.at("a"), "")+`}`) })
			d.awaitQuiet(db)
			if c.want == core.Unknown {
				d.makeDue(d.runOf(db, id))
			}
			require.Equal(t, c.want, awaitEnd(t, db, id).State, id)
			// The ledger is told of the write-back afterwards, and the next case must not take that write for its own.
			d.awaitQuiet(db)
			require.Len(t, box.received(t), c.emails, id)
		}
	})

	t.Run("SES's Send event settles an unknown run", func(t *testing.T) {
		require.Contains(t, resultOf(t, db, "after-the-send").Error, "may have been sent")
		d.mailEvent(d.runOf(db, "after-the-send"), "Send", `{}`)
		awaitState(t, db, "after-the-send", core.Done)
		require.Equal(t, sent{MessageID: "from-event", Template: "hello", Version: 1}, done[sent](t, resultOf(t, db, "after-the-send")))
	})

	t.Run("it also settles one that is running, whose worker then agrees", func(t *testing.T) {
		box := newInbox()
		arrived, release := holdReplies(t, ses)
		couchtest.Put(t, db, "overtaken", `{"trigger":`+emailTo("hello", box.at("a"), "")+`}`)
		<-arrived
		d.mailEvent(d.runOf(db, "overtaken"), "Send", `{}`)
		awaitState(t, db, "overtaken", core.Done)
		release()
		d.awaitQuiet(db)
		require.Equal(t, core.Done, d.ledgerRun(d.runOf(db, "overtaken")).State)
		require.Len(t, box.received(t), 1)
	})

	t.Run("a claim whose reply is lost is taken back, with no doubt left", func(t *testing.T) {
		box := newInbox()
		couchDB.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if r.URL.Path == "/couchbell_runs/_bulk_docs" && strings.Contains(string(couchtest.Body(r)), `"running"`) {
				couchDB.Inject(nil)
				forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			forward.ServeHTTP(w, r)
		})
		result := ask(t, db, "unheard", emailTo("hello", box.at("a"), ""))
		done[sent](t, result)
		require.Len(t, d.ledgerRun(result.Run).Attempts, 1)
		require.Len(t, box.received(t), 1)
	})

	t.Run("events may be late, repeated and out of order, and only trouble reaches the document", func(t *testing.T) {
		result := ask(t, db, "bounced", emailTo("hello", "a@example.com", `,"cc":"b@example.com"`))
		const delivery, bounce = `{"recipients":["a@example.com"]}`, `{"bounceType":"Permanent","bounceSubType":"General","bouncedRecipients":[{"emailAddress":"b@example.com"}]}`
		d.awaitQuiet(db)
		rev, written := couchtest.Get(t, db, "bounced").Rev(), resultsWritten(t, db, "bounced")
		if wasQuick(result) {
			require.Equal(t, 1, written)
		}
		d.mailEvent(result.Run, "Delivery", delivery)
		eventually(t, "the delivery is recorded", func() bool { return d.ledgerRun(result.Run).Delivery != nil })
		require.Equal(t, rev, couchtest.Get(t, db, "bounced").Rev())

		d.mailEvent(result.Run, "Bounce", bounce)
		d.mailEvent(result.Run, "Delivery", delivery)
		d.mailEvent(result.Run, "Bounce", bounce)
		d.mailEvent(result.Run, "Bounce", `"garbled"`)
		d.mailEvent(strings.Repeat("0", 32)+"-"+strings.Repeat("0", 16), "Send", `{}`)
		eventually(t, "the events are taken", func() bool { return d.isEmpty(d.Queues.MailEvents) })
		eventually(t, "the document is told", func() bool { return resultOf(t, db, "bounced").Delivery != nil })
		result.Delivery = &core.Delivery{State: core.Bounced, Recipients: []string{"b@example.com"}, Reason: "Permanent: General"}
		require.Equal(t, result, resultOf(t, db, "bounced"))
		require.Equal(t, written+1, resultsWritten(t, db, "bounced"))
		require.Len(t, d.ledgerRun(result.Run).Events, 2)
		eventually(t, "the run owes nothing more", func() bool { return d.ledgerRun(result.Run).Due == 0 })
	})
}
