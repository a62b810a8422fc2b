package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/templates/registry"
)

func (s consoleSuite) latest(t *testing.T, name string) registry.Version {
	t.Helper()
	return decode[registry.Version](t, s.call("GET /templates/"+name, ""), http.StatusOK)
}

func (s consoleSuite) testTemplateVersions(t *testing.T) {
	page := s.open(t)
	page.visit("/templates")
	page.click("button", "New template")
	page.write("#name", "hello")
	page.write("#subject", "Receipt for {{ doc.customer.name }}")
	page.write("#body", "-- first\n{% if %}")
	page.sees(".preview [role=alert]", "line 2")
	page.write("#body", "-- first\nThank you\n")
	page.write("#html", "{% for line in doc.lines %}<p>{{ line.quantity }} of {{ line.name }}</p>{% endfor %}")
	page.write("#tags", "Money, email,")
	page.sees(".subject", "Receipt for Ada")
	page.seesInFrame("2 of Teapot")
	page.click("button", "Phone")
	page.until(`() => document.querySelector("iframe").clientWidth === 375`)
	page.write("#sample-doc", `{"lines": []}`)
	page.sees(".preview [role=alert]", "doc.customer.name")

	page.click("button", "Publish")
	page.sees("form [role=alert]", "There is a template called hello already")
	page.write("#name", "receipt")
	page.click("button", "Publish")
	page.seesToast("Published version 1")
	page.sees(".source .syntax-liquid", "{{ line.quantity }}")
	require.Equal(t, []string{"Money", "email"}, s.latest(t, "receipt").Tags)

	page.click("button", "Edit")
	page.write("#body", "++ second\nThank you kindly\n")
	page.write("#message", "Be kind")
	page.click("button", "Publish")
	page.sees(".heading", "version 2")
	page.click("a", "History")
	page.sees(".entries", "Be kind")
	// In a unified diff, these two lines look like the header of a file.
	page.sees(".diff .removed", "-- first")
	page.sees(".diff .added", "++ second")
	page.sees(".diff .added mark", "kindly")

	page.click(".entries a", "Version 1")
	page.click("button", "Roll back to version 1")
	page.click("dialog button", "Publish")
	page.sees(".entries", "Version 3")
	require.Equal(t, "-- first\nThank you\n", s.latest(t, "receipt").Body)

	page.visit("/templates")
	// Chromedp's own key press would type the character even though the page prevents that.
	send(page, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	page.press("quantity")
	page.counts(".templates tbody tr", 1)
	require.Equal(t, "#/templates?q=quantity", page.address())
	page.click(".templates a", "receipt")
	page.click("button", "Archive")
	page.click("dialog button", "Archive")
	page.sees(".badge", "archived")
	page.visit("/templates")
	page.click(".tabs a", "Archived")
	page.sees(".templates", "receipt")
	page.click(`tr:has([href$=receipt]) button`, "Restore")
	page.click("dialog button", "Publish")
	page.sees(".badge", "latest")
}

func (s consoleSuite) testRival(t *testing.T) {
	// A browser's fields would change each of these.
	s.publish("contested", `{"body": "one\r\ntwo\r\n", "description": "two\nlines", "tags": ["a,b"], "language": "sh"}`)
	page := s.open(t)
	page.visit("/templates/contested/edit")
	page.write("#body", "one\nmine\n")
	s.publish("contested", `{"body": "one\r\ntheirs\r\n", "message": "Got there first"}`)
	page.click("form button", "Publish")
	page.sees(".notice", "Someone published version 2 while you were editing")
	page.sees(".notice .diff .added", "theirs")
	require.Equal(t, 2, s.latest(t, "contested").Number)

	page.do(chromedp.Reload())
	page.sees(".notice", "the draft that you left")
	page.click("button", "Publish mine over version 2")
	page.seesToast("Published version 3")
	require.Equal(t, registry.Content{
		Body: "one\r\nmine\r\n", Details: registry.Details{Description: "two\nlines", Tags: []string{"a,b"}, Language: "sh"},
	}, s.latest(t, "contested").Content)

	page.visit("/templates/contested?version=1")
	s.publish("contested", `{"body": "four"}`)
	page.click("button", "Roll back")
	page.click("dialog button", "Publish")
	page.sees("dialog [role=alert]", "Someone has published")
	require.Equal(t, "four", s.latest(t, "contested").Body)
}

func (s consoleSuite) testReadingSource(t *testing.T) {
	filler := strings.Repeat("<td>a cell</td>", 1500)
	minified := func(first, last string) string { return "<p>" + first + "</p>" + filler + "<p>" + last + "</p>\r\n" }
	s.publish("minified", withBody(minified("Hello", "Bye")))
	s.publish("minified", withBody(minified("Welcome", "Farewell")))
	page := s.open(t)
	page.visit("/templates/minified/history")
	require.Equal(t, []string{"Hello", "Bye", "Welcome", "Farewell"},
		evaluate[[]string](page, `() => [...document.querySelectorAll("mark")].map(mark => mark.textContent)`))
	require.Less(t, evaluate[int](page, `() => document.querySelector(".diff").textContent.length`), 1000)

	page.click("a", "Source")
	evaluate[bool](page, `() => !!(navigator.clipboard.writeText = async text => window.copied = text)`)
	page.click("button", "Copy")
	page.until(`text => window.copied === text`, minified("Welcome", "Farewell"))
	raw := newTab(page.ctx, t)
	raw.do(chromedp.Navigate(evaluate[string](page, `() => document.querySelector("a[target]").href`)))
	raw.sees("pre", "<p>Welcome</p>")
}

func (s consoleSuite) testAwkwardTemplates(t *testing.T) {
	page := s.open(t)
	s.publish("tall", withBody(strings.Repeat("x\n", registry.MaxBytes/2)))
	page.visit("/templates/tall")
	page.sees("p", "522,288 more lines")
	page.visit("/templates/tall/history")
	page.click("button", "Show more")
	page.counts(".diff tr", 8000)

	// A partial has no subject, and names that every JavaScript object has are still only names.
	s.publish("partial", `{"body": "", "html": "<p>{{ doc.__proto__.polluted }} {{ data.constructor.name }} {{ doc.tags.size }}</p>"}`)
	page.visit("/templates/partial")
	page.seesInFrame("polluted Ada 1")
	require.False(t, evaluate[bool](page, `() => "polluted" in {}`))

	// Colouring changes no text, whatever is left open.
	const text = "a \"b\\\" 'c -- /* d % e # f <!-- <g h=\"i {{ j {% k\n-l 1.5 if"
	for _, language := range []string{"liquid", "HTML", "json", "erlang", "sh", "sql", "go", "constructor"} {
		s.publish("coloured", string(couch.Object{}.With("body", text).With("language", language).JSON()))
		page.visit("/templates/coloured")
		page.sees(".lines span", "")
		require.Equal(t, text, evaluate[string](page, `() => document.querySelector(".lines").textContent`), language)
	}
}

func (s consoleSuite) testHostileEmail(t *testing.T) {
	var connections, images, others atomic.Int64
	tracker := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/image" {
			images.Add(1)
		} else {
			others.Add(1)
		}
	}))
	tracker.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	tracker.Start()
	defer tracker.Close()
	html := strings.ReplaceAll(`<meta http-equiv="refresh" content="0; url=HOST/refresh">
		<LINK rel=preconnect href="HOST"><link rel=stylesheet href="HOST/sheet"><link rel=prefetch href="HOST/prefetch">
		<style>@import "HOST/import"; @font-face { font-family: f; src: url(HOST/font) } p { font-family: f }</style>
		<script src="HOST/script"></script><script>document.write("script" + " ran"); top.location = "HOST/top"</script>
		<img src="HOST/image" onerror="document.write('script' + ' ran')">
		<object data="HOST/object"></object><video src="HOST/video" autoplay></video>
		<iframe src="HOST/frame" srcdoc="&lt;link rel=preconnect href=HOST>"></iframe>
		<p style="color: red">All of it was read</p>`, "HOST", tracker.URL)
	s.publish("tracker", string(couch.Object{}.With("subject", "Hello").With("body", "Hello").With("html", html).JSON()))

	page := s.open(t)
	page.visit("/templates/tracker")
	page.seesInFrame("All of it was read")
	require.NotContains(t, page.textsInFrames(), "script ran")
	require.True(t, evaluate[bool](page, `() => document.querySelector("iframe").contentDocument === null`), "the frame has an origin of its own")
	require.Zero(t, connections.Load())

	page.click(".email input", "")
	eventually(t, "the image is loaded on request", func() bool { return images.Load() > 0 })
	page.seesInFrame("All of it was read")
	require.Zero(t, others.Load())
}
