package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/actions/email"
	"couchbell/shared/actions/email/mailtest"
	mailbox "couchbell/shared/api/inbox"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/suppression"
)

const shopConfig = `
email: {from: "Shop <shop@example.com>", senders: {billing: "Billing <billing@example.com>"}}
databases:
  - name: shop
    allow: {templates: [hello, news, late]}
    rules:
      - name: bill
        when: {type: order, "_attachments.Rechnung Nº1\\.pdf": {$exists: true}}
        email: {template: hello, to: "{{ doc.email }}", from: billing, reply_to: help@example.com, attach: "*.pdf"}
`

const invoiced = `{"type":"order","email":%q,"_attachments":{"Rechnung Nº1.pdf":{"content_type":"application/pdf","data":"JVBERg=="}}}`

// shopSuite is one stack whose mail goes through SES.
type shopSuite struct {
	*dev
	db *couch.DB
}

func TestAShopsEmail(t *testing.T) {
	t.Parallel()
	d := newDev(t, shopConfig)
	s := shopSuite{d.start(), d.createDB("shop")}
	s.publish("footer", `{"body":"old footer"}`)
	s.publish("hello", `{"subject":"Hello","body":"{% include 'footer' %}"}`)

	t.Run("mail waits for its template", s.testLateTemplate)
	t.Run("a reader leaves a list", s.testUnsubscribing)
	t.Run("a bounce suppresses the address, and the mended order is mailed again", s.testBounce)
	t.Run("a request's bounced mail is sent again once its address is lifted", s.testBouncedRequest)
	t.Run("a complaint suppresses the address", s.testComplaint)
	t.Run("an author sends a test mail", s.testTrial)
}

func (s shopSuite) sentBy(t *testing.T, run string) mailbox.Email {
	s.awaitRun(run, core.Done)
	id := couch.Field[string](couchtest.Object(t, string(s.ledgerRun(run).Output)), "message_id")
	return s.received(t, func(mail mailbox.Sent) bool { return mail.ID == id })
}

func (s shopSuite) received(t *testing.T, wanted func(mailbox.Sent) bool) mailbox.Email {
	all, err := mailbox.Inbox{URL: s.AWSEndpoint + stack.SentEmailsPath}.Read(t.Context())
	require.NoError(t, err)
	i := slices.IndexFunc(all, wanted)
	require.GreaterOrEqual(t, i, 0, "there is no such email")
	return all[i].Decode()
}

func (s shopSuite) bounce(t *testing.T, run string, mail mailbox.Email, kind string) {
	body := fmt.Sprintf(`{"eventType":"Bounce","mail":{"messageId":%q,"tags":{"couchbell_run":[%q]}},
		"bounce":{"bounceType":%q,"bounceSubType":"General","bouncedRecipients":[{"emailAddress":%q}]}}`, mail.ID, run, kind, mail.To[0])
	_, err := stack.SQS(s.AWSEndpoint).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &s.Queues.MailEvents, MessageBody: &body})
	require.NoError(t, err)
	eventually(t, "the event has been handled", func() bool { return s.isEmpty(s.Queues.MailEvents) })
}

func (s shopSuite) suppressions(t *testing.T, address string) []suppression.Entry {
	return decode[suppression.Listing](t, s.call("GET /suppressions?address="+url.QueryEscape(address), ""), http.StatusOK).Items
}

func (d *dev) awaitAttention(cause string) {
	eventually(d.t, "the status says "+cause, func() bool {
		status := decode[couch.Object](d.t, d.call("GET /status", ""), http.StatusOK)
		return couch.Field[string](status, "health") != "ok" && strings.Contains(string(status.JSON()), cause)
	})
}

func (s shopSuite) testLateTemplate(t *testing.T) {
	couchtest.Fill(t, s.db, "early", 30, couchtest.Same(`{"trigger":`+emailTo("late", "early@example.com", "")+`}`))
	s.awaitAttention("the email waits for it")
	s.publish("late", `{"subject":"Late","body":"x"}`)
	for i := range 30 {
		done[sent](t, awaitEnd(t, s.db, fmt.Sprint("early-", i)))
	}
}

func (s shopSuite) testUnsubscribing(t *testing.T) {
	const reader = "reader+news@example.com"
	s.publish("news", `{"subject":"News","body":"{{ unsubscribe_url }}","unsubscribe":"<b>news"}`)
	link := strings.TrimSpace(s.sentBy(t, ask(t, s.db, "news-1", emailTo("news", reader, "")).Run).Text)
	require.Contains(t, link, s.publicURL())

	page := newTab(newBrowser(t), t)
	page.do(chromedp.Navigate(link + "&utm_source=mail"))
	page.sees("p", "<b>news")
	require.Empty(t, s.suppressions(t, reader))
	require.Equal(t, http.StatusNotFound, fetch(t, http.MethodPost, link[:len(link)-4], "").status)
	page.click("button", "Unsubscribe")
	page.sees("h1", "You are unsubscribed")
	require.Equal(t, http.StatusOK, fetch(t, http.MethodPost, link, "List-Unsubscribe=One-Click").status, "as a mail service sends it")

	unwanted := ask(t, s.db, "news-2", emailTo("news", reader, ""))
	require.Equal(t, core.Cancelled, unwanted.State)
	require.Contains(t, unwanted.Error, "unsubscribed")
	requireProblem(t, s.call("GET /runs/"+unwanted.Run+"/message", ""), http.StatusNotFound, "no email")
	done[sent](t, ask(t, s.db, "password-reset", emailTo("hello", reader, "")))

	listed, err := s.run("suppressions")
	require.NoError(t, err, listed)
	require.Regexp(t, regexp.QuoteMeta(reader)+` +unsubscribed +<b>news`, listed)
	lifted, err := s.run("suppressions", reader, "--lift", "--list", "<b>news")
	require.NoError(t, err, lifted)
	done[sent](t, ask(t, s.db, "news-3", emailTo("news", reader, "")))
	requireProblem(t, s.call("DELETE /suppressions?address=nobody@example.com", ""), http.StatusNotFound, "no such suppression")
}

func (s shopSuite) testBounce(t *testing.T) {
	const typo = "ada@exmaple.example"
	couchtest.Put(t, s.db, "order", `{"type":"order"}`)
	couchtest.Put(t, s.db, "order", fmt.Sprintf(invoiced, typo))
	var listed struct{ Items []struct{ Run string } }
	eventually(t, "the rule has fired", func() bool {
		require.NoError(t, json.Unmarshal([]byte(s.call("GET /runs?db=shop&id=order", "").body), &listed))
		return len(listed.Items) == 1
	})
	run := listed.Items[0].Run
	first := s.sentBy(t, run)
	invoice := []email.Attachment{{Name: "Rechnung Nº1.pdf", Type: "application/pdf", Size: 4}}
	require.Equal(t, invoice, first.Attachments)
	require.Contains(t, first.From, "billing@example.com")
	require.Contains(t, first.ReplyTo, "help@example.com")

	s.publish("footer", `{"body":"new footer"}`)
	message := decode[email.Message](t, s.call("GET /runs/"+run+"/message", ""), http.StatusOK)
	require.Equal(t, email.Message{
		From: "Billing <billing@example.com>", ReplyTo: "help@example.com", To: []string{typo}, Subject: "Hello", Text: "old footer", Attachments: invoice,
	}, message)

	s.bounce(t, run, first, "Transient")
	require.Empty(t, s.suppressions(t, typo))
	requireProblem(t, s.call("POST /runs/"+run+"/retry", ""), http.StatusConflict, "done")
	s.bounce(t, run, first, "Permanent")
	requireFailure(t, ask(t, s.db, "after-bounce", emailTo("hello", typo, "")), "suppressed, as mail to it bounced")

	couchtest.Put(t, s.db, "order", fmt.Sprintf(invoiced, "ada@example.com"))
	require.Equal(t, http.StatusOK, s.call("POST /runs/"+run+"/retry", "").status)
	second := s.sentBy(t, run)
	require.Equal(t, []string{"ada@example.com"}, second.To)
	require.Equal(t, invoice, second.Attachments)

	require.Equal(t, http.StatusOK, s.call("DELETE /suppressions?address="+typo, "").status)
	s.bounce(t, run, first, "Permanent")
	require.Empty(t, s.suppressions(t, typo), "a repeated event does not undo the lifting")
	require.Nil(t, s.ledgerRun(run).Delivery)
}

func (s shopSuite) testBouncedRequest(t *testing.T) {
	const address = "full@example.com"
	run := ask(t, s.db, "bounced", emailTo("hello", address, "")).Run
	first := s.sentBy(t, run)
	s.bounce(t, run, first, "Permanent")
	eventually(t, "the document shows the bounce", func() bool { return resultOf(t, s.db, "bounced").Delivery != nil })
	require.Equal(t, http.StatusOK, s.call("DELETE /suppressions?address="+address, "").status)
	require.Equal(t, http.StatusOK, s.call("POST /runs/"+run+"/retry", "").status)
	require.NotEqual(t, first.ID, s.sentBy(t, run).ID)
	eventually(t, "the document shows the second email", func() bool {
		result := resultOf(t, s.db, "bounced")
		return result.State == core.Done && result.Delivery == nil
	})
}

func (s shopSuite) testComplaint(t *testing.T) {
	const address = "annoyed@example.com"
	run := ask(t, s.db, "unwelcome", emailTo("hello", address, "")).Run
	s.mailEvent(run, "Complaint", `{"complaintFeedbackType":"abuse","complainedRecipients":[{"emailAddress":"`+address+`"}]}`)
	eventually(t, "the address is listed", func() bool { return len(s.suppressions(t, address)) == 1 })
	require.Equal(t, suppression.Complained, s.suppressions(t, address)[0].Reason)
	unwanted := ask(t, s.db, "after-complaint", emailTo("hello", address, ""))
	require.Equal(t, core.Cancelled, unwanted.State)
	require.Contains(t, unwanted.Error, "reported an email as spam")
	eventually(t, "the document shows the complaint", func() bool { return resultOf(t, s.db, "unwelcome").Delivery != nil })
}

func (s shopSuite) testTrial(t *testing.T) {
	s.awaitQuiet(s.db)
	dir, writes := t.TempDir(), updates(t, s.db)
	writeFiles(t, dir, map[string]string{
		"draft/template.yaml": "subject: Draft for {{ doc.name }}\nattach: [invoice.pdf]", "draft/body.txt": "x", ".sample.json": "\ufeff{\"name\": \"Ada\"}",
	})
	output, err := s.run("templates", "send", "draft", "--to", "author@example.com", "--dir", dir, "--doc", filepath.Join(dir, ".sample.json"))
	require.NoError(t, err, output)
	require.Contains(t, output, `Left out "invoice.pdf"`)
	got := s.received(t, func(mail mailbox.Sent) bool {
		return slices.Contains(mail.Destination.ToAddresses, "author@example.com")
	})
	require.Equal(t, "Draft for Ada", got.Subject)
	require.Equal(t, writes, updates(t, s.db))
	requireProblem(t, s.call("POST /templates/hello/send", `{"to":"a@example.com, b@example.com"}`), http.StatusUnprocessableEntity, "not one email address")
}

func TestARefusedSMTPLoginHoldsTheMailUntilItWorks(t *testing.T) {
	t.Parallel()
	server := mailtest.StartServer(t, mailtest.Options{})
	var accepted atomic.Bool
	server.Inject(func(command, argument string) error {
		if command == "AUTH" && !accepted.Load() {
			return mailtest.Reply(535, 5, 7, 8, "not "+argument)
		}
		return nil
	})
	d := newDev(t, `{email: {from: shop@example.com, smtp: "${SMTP_URL}"}, runs: {attempts: 1}, databases: [{name: mail, allow: {templates: [hello]}}]}`)
	d.env = append(d.env, "SMTP_URL=smtp://shop:open-sesame@"+server.Address)
	db := d.start().createDB("mail")
	d.publish("hello", `{"subject":"Hello","body":"x"}`)
	couchtest.Fill(t, db, "held", 20, couchtest.Same(`{"trigger":`+emailTo("hello", "a@example.com", "")+`}`))
	d.awaitAttention("refused the login")
	requireProblem(t, d.call("POST /templates/hello/send", `{"to":"a@example.com"}`), http.StatusBadGateway, "refused the login")

	accepted.Store(true)
	for i := range 20 {
		done[sent](t, awaitEnd(t, db, fmt.Sprint("held-", i)))
	}
	require.Len(t, server.Deliveries(), 20)
	require.NotContains(t, d.log(), "open-sesame")
}
