package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/domsnapshot"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/templates/registry"
)

func (s consoleSuite) testDrafts(t *testing.T) {
	page, proxy := s.openThroughProxy(t)
	page.visit("/new-template")
	page.write("#body", "Dear {{ doc.name }}")
	page.write("#sample-doc", `{"name": "Grace"}`)
	for field, text := range map[string]string{"#name": "kept", "#subject": "For {{ doc.name }}", "#message": "Why"} {
		page.write(field, text)
		page.press("\r")
	}
	page.sees(".subject", "For Grace")
	require.Equal(t, http.StatusNotFound, s.call("GET /templates/kept", "").status, "Enter publishes nothing")

	// A new tab has none of the first one's memory.
	second := newTab(page.ctx, t)
	second.do(chromedp.Navigate(proxy.URL + "/#/templates"))
	second.click(".notice a", "a new template")
	second.holds("#message", "Why")
	second.holds("#body", "Dear {{ doc.name }}")

	arrived, release := proxy.Hold(func(r *http.Request) bool { return r.Method == http.MethodPut })
	page.click("button", "Publish")
	<-arrived
	page.write("#body", "Typed meanwhile")
	// The next editor has to show once it has read the draft, however slow its look for a rival is.
	var looks atomic.Int32
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.URL.Path == "/templates/kept/versions" && looks.Add(1) > 1 {
			freeze(w, r, forward)
		}
		forward.ServeHTTP(w, r)
	})
	release()
	page.sees(".heading", "from version 1")
	page.holds("#body", "Typed meanwhile")
	proxy.Inject(nil)
	page.sees(".subject", "For Grace")
	require.Equal(t, "Dear {{ doc.name }}", s.latest(t, "kept").Body)

	page.click("button", "Sign out")
	page.sees("dialog", "will be lost: kept.")
	page.click("dialog button", "Discard and sign out")
	page.sees("button", "Sign in")
	require.Equal(t, []string{"signed-out"}, evaluate[[]string](page, `() => Object.keys(localStorage)`))
}

func (s consoleSuite) testGuesses(t *testing.T) {
	s.publish("signature", `{"body": "{{ who.shop.city }} {{ who.role }}"}`)
	page := s.open(t)
	page.visit("/new-template")
	for liquid, want := range map[string]string{
		`{% assign c = doc.customer %}{{ c.name }}`:                          "Ada",
		`{{ doc.lines[0].sku }} {{ doc["first name"] }}`:                     "sku Ada",
		`{% assign l = doc.lines | first %}{{ l.net | times: 3 }}`:           "6",
		`{{ doc.tags | join: "+" }} {{ doc.lines | map: "colour" | first }}`: "tags colour",
		`{{ doc.shipped | date: "%Y" }}`:                                     "2030",
		`{% render "signature", who: data.agent %}`:                          "city role",
	} {
		page.write("#subject", "<"+liquid+">")
		page.sees(".subject", "<"+want+">")
	}

	// No guess is both a text and an object.
	page.write("#subject", "{{ doc.city }} and {{ doc.city.code }}")
	page.sees(".preview .notice.plain", "does not cover everything")
	page.sees(".subject", "and code")
	page.write("#subject", "{{ name }}")
	page.sees(".preview [role=alert]", "doc.name")
	page.write("#subject", "{{ owner.email }}")
	page.sees(".subject", "ada@example.com")
	page.sees(".field:has(#sample-owner)", "email")
}

func (s consoleSuite) testLongEmail(t *testing.T) {
	lines := make([]string, 600)
	for i := range lines {
		lines[i] = fmt.Sprintf("<p>Paragraph %d, %s</p>", i+1, strings.Repeat("and so on ", 8))
	}
	s.publish("long", string(couch.Object{}.With("subject", "Long").With("body", "Long").With("html", strings.Join(lines, "\n")).JSON()))
	page := s.open(t)
	page.do(chromedp.EmulateViewport(390, 800))
	page.visit("/templates/long/edit")
	page.seesInFrame("Paragraph 600, " + strings.Repeat("and so on ", 8))
	page.scrollFrame(5000)

	page.insert("#html", "<p>The end</p>")
	page.seesInFrame("The end")
	frame := send(page, domsnapshot.CaptureSnapshot, domsnapshot.CaptureSnapshotParams{ComputedStyles: []string{}}).Documents[1]
	require.InDelta(t, 5000, frame.ScrollOffsetY, 1, "the preview holds its place")

	lines[369] = "{% if doc.paid %}"
	evaluate[bool](page, `text => {
		const field = document.querySelector("#html");
		field.value = text;
		return field.dispatchEvent(new Event("input", {bubbles: true}));
	}`, strings.Join(lines, "\n"))
	page.click(".preview button", "Go to line 370")
	page.until(`() => {
		const {value, selectionStart} = document.activeElement;
		const {x, y, height} = document.querySelector(".faulty").getBoundingClientRect();
		return value.startsWith("{% if", selectionStart) && document.elementFromPoint(x + 1, y + height / 2) === document.activeElement;
	}`)
}

func (s consoleSuite) testWarnings(t *testing.T) {
	s.publish("legal", `{"body": "Small print"}`)
	s.publish("invoice", `{"subject": "Invoice", "body": "{% include 'legal' %}", "reply_to": "help@example.com"}`)
	page := s.open(t)
	isWarned := func(button, warning string) {
		t.Helper()
		page.click("button", button)
		page.sees("dialog .notice", warning)
		page.click("dialog button", "Close")
		page.counts("dialog", 0)
	}
	page.visit("/templates/legal")
	isWarned("Archive", "breaks invoice")
	page.visit("/templates/legal/edit")
	page.write("#body", "{% if doc.vat %}")
	isWarned("Publish", "breaks invoice")
	require.Equal(t, 1, s.latest(t, "legal").Number)

	page.visit("/templates/invoice/edit")
	page.write("#body", "{% include 'absent' %}")
	isWarned("Publish", `"absent"`)
	page.write("#body", "Enclosed")
	page.write("#attach", `*.pdf, {{ doc._id | slice: 0, 3 }}.csv`)
	require.Equal(t, http.StatusNoContent, s.call("DELETE /templates/invoice", "").status)
	page.click("button", "Publish")
	page.sees("dialog .notice", "has been archived")
	page.click("dialog button", "Publish anyway")
	page.sees(".heading", "version 2latest")
	require.Equal(t, registry.Envelope{ReplyTo: "help@example.com", Attach: []string{"*.pdf", "{{ doc._id | slice: 0, 3 }}.csv"}}, s.latest(t, "invoice").Envelope)
}

func (s consoleSuite) testTranslations(t *testing.T) {
	s.publish("ending", `{"body": "Regards"}`)
	s.publish("ending.fr", `{"body": "Cordialement, {{ doc.vendeur }}"}`)
	s.publish("thanks", `{"subject": "Thanks", "body": "{% include 'ending' %}"}`)
	page := s.open(t)
	page.visit("/templates/thanks")
	page.click("button", "Add a translation")
	page.write("#locale", "FR")
	page.click("dialog button", "Start from a copy")
	page.holds("#subject", "Thanks")
	page.sees(".email pre", "Cordialement, vendeur")
	page.click(".original summary", "thanks, version 1")
	page.sees(".original .source", "Thanks")
	page.write("#subject", "Merci")
	page.click("button", "Publish")
	page.sees(".translations [aria-current]", "fr")
	page.click(".translations a", "original")
	page.sees(".email pre", "Regards")
}
