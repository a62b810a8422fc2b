package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/couch"
)

func (s consoleSuite) testBounce(t *testing.T) {
	const address = "moved@example.com"
	s.publish("bill", `{"subject": "Your bill", "body": "As it was", "attach": ["*.txt"]}`)
	s.createDB("shop-bounce")
	doc := fmt.Sprintf(`{"_attachments": {"bill.txt": {"content_type": "text/plain", "data": "aGk="}}, "trigger": {"email": {"template": "bill", "to": %q}}}`, address)
	decode[couch.Object](t, s.call("POST /triggers?wait=25s", `{"db": "shop-bounce", "id": "bill-1", "doc": `+doc+`}`), http.StatusOK)
	s.publish("bill", `{"subject": "Your bill", "body": "As it is now"}`)
	run := s.runOf("shop-bounce", "bill-1").Run
	s.mailEvent(run, "Bounce", fmt.Sprintf(`{"bounceType": "Permanent", "bouncedRecipients": [{"emailAddress": %q}]}`, address))
	eventually(t, "the address is suppressed", func() bool { return strings.Contains(s.call("GET /suppressions", "").body, address) })

	page := s.open(t)
	page.visit("/runs")
	page.choose("#delivery", "bounced")
	page.sees(".filters a", "Clear")
	page.click(".runs a", "bill-1")
	page.sees(".reader", "As it was")
	page.sees(".reader", "bill.txt text/plain, 2 bytes")

	page.click(".facts a", address)
	page.sees(".suppressions .badge", "bounced")
	page.click("button", "Lift")
	page.click("dialog button", "Lift")
	page.sees(".empty", address+" is not suppressed")

	page.visit("/runs/" + run)
	page.click("button", "Send again")
	page.click("dialog button", "Retry run")
	page.sees(".timeline", "attempt 2")
	page.lacks(".notice")
}

func (s consoleSuite) testTestSend(t *testing.T) {
	page := s.open(t)
	page.visit("/templates/hello/edit")
	page.write("#subject", "Unpublished, for {{ doc.name }}")
	page.click("button", "Send a test")
	page.write("#to", "author@example.com")
	page.press("\r")
	page.seesToast("Sent to author@example.com")
	emails, err := stack.SentEmails(t.Context(), s.AWSEndpoint)
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(emails, func(email stack.Email) bool { return strings.Contains(string(email.RawData), "Unpublished, for Ada") }))
	require.Equal(t, 1, s.latest(t, "hello").Number)
}
