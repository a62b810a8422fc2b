package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/shared/api"
	"couchbell/shared/api/console"
	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// hostile is text that would do harm if it were taken for markup, or for part of an address.
const hostile = `"'><img src=x onerror=window.pwned=1></script><b id=pwned>&amp;/../?a=%2F#é`

// consoleSuite is one stack and one browser. Its tests keep apart by their tabs, databases and templates.
type consoleSuite struct {
	*dev
	browser context.Context //nolint:containedctx // To chromedp, a context is the browser.
	hooks   *flakyHook
}

func (s consoleSuite) open(t *testing.T) *tab {
	t.Helper()
	return s.openConsole(s.browser, t, s.APIToken)
}

func TestConsole(t *testing.T) {
	t.Parallel()
	hooks := newFlakyHook(t)
	d := newDev(t, fmt.Sprintf(`
email: {from: shop@example.com}
runs: {backoff: 1h}
commands:
  greet: {run: [echo, hello], args: '.*'}
webhooks:
  crm: {url: %q}
tokens:
  reader: {sha256: %q, scopes: [read]}
databases:
  - name: try
    allow: {templates: [hello], commands: [greet]}
  - name: ruled
    rules: [{name: greeting, when: {type: order}, command: greet}]
  - name: "shop-*"
    limit: false
    allow: {templates: [hello, bill, late, hostile], commands: [greet], webhooks: [crm]}
`, hooks.URL, api.HashToken("reader"))).usually(emulated).start()
	d.createDB("try")
	d.createDB("ruled")
	d.publish("hello", `{"subject": "Hello {{ doc.name }}", "body": "Text for {{ doc.name }}", "html": "<p>HTML for {{ doc.name }}</p>"}`)
	s := consoleSuite{dev: d, browser: newBrowser(t), hooks: hooks}

	// First, while there is nothing to show.
	t.Run("a newcomer signs in, and sees only what this deployment has", s.testFirstVisit)
	t.Run("a trigger is tried, and its email is read", s.testTryIt)
	t.Run("a link signs in, and its token stays nowhere", s.testSignInLink)
	t.Run("signing out holds for a tab that was at another site", s.testSignOutWhileAway)
	t.Run("signing out holds for a tab that is just signing in", s.testSignOutDuringSignIn)
	t.Run("a token that may only read", s.testReadOnly)
	t.Run("failed runs are found, and retried by keyboard", s.testRetry)
	t.Run("a waiting run shows its attempts, and is cancelled", s.testWaitingRun)
	t.Run("retrying a doubtful run warns", s.testDoubt)
	t.Run("dead letters are redriven from the overview", s.testRedrive)
	t.Run("a run is found wherever it is, and Back returns to its row", s.testFindingRuns)
	t.Run("a paused rule's runs are discarded or released", s.testPause)
	t.Run("a surge says why it is held, and what it would do", s.testSurge)
	t.Run("a bounced email is found, read as it was sent, and sent again", s.testBounce)
	t.Run("a test of an unpublished draft is sent", s.testTestSend)
	t.Run("a template is written, compared and rolled back", s.testTemplateVersions)
	t.Run("the editor notices a rival and loses nothing", s.testRival)
	t.Run("only Publish publishes, and nothing that was typed is lost", s.testDrafts)
	t.Run("a lost reply to a publish is found out", s.testLostReply)
	t.Run("sample data is guessed through assignments, indexes and partials", s.testGuesses)
	t.Run("a long email is edited without losing one's place", s.testLongEmail)
	t.Run("a change that would break an email asks first", s.testWarnings)
	t.Run("a translation starts from its original, and has its own partials", s.testTranslations)
	t.Run("source is copied whole, and a diff marks only the words that changed", s.testReadingSource)
	t.Run("the largest and the oddest templates open", s.testAwkwardTemplates)
	t.Run("a stopped stack shows no health, and pages recover", s.testOutage)
	t.Run("a frozen stack is noticed on a page that asks nothing", s.testFreeze)
	t.Run("hostile text stays text on every page", s.testHostileText)
	t.Run("an email runs no script and reaches no host", s.testHostileEmail)
	t.Run("another site can neither frame it nor write", s.testOtherSite)
}

func (s consoleSuite) testFirstVisit(t *testing.T) {
	page := s.openConsole(s.browser, t, "")
	page.write("#token", "wrong")
	page.press("\r")
	page.sees("[role=alert]", "does not know that token")
	page.write("#token", " "+s.APIToken+" ")
	page.press("\r")
	page.sees(".health", "Everything is up to date")
	page.sees(".plot", "No run ended")
	page.counts(".queues", map[engine]int{emulated: 1, served: 0}[s.engine])
}

func (s consoleSuite) testTryIt(t *testing.T) {
	s.skipOnServe(t)
	page := s.open(t)
	page.click("nav a", "Inbox")
	page.sees(".empty", "No email yet")
	page.click("nav a", "Runs")
	page.click(".empty a", "Write one now")
	page.write("#doc", `{"trigger": }`)
	page.click("button", "Write the document")
	page.sees("[role=alert]", "not valid JSON")
	page.write("#id", "first")
	const request = `{"name": "Ada", "serial": 12345678901234567890, "trigger": {"email": {"template": "hello", "to": "ada@example.com"}}}`
	page.write("#doc", request)
	page.click("button", "Write the document")
	page.sees(".result .badge", "done")
	page.lacks(".result .notice")
	require.Contains(t, s.call("GET /triggers?db=try&id=first", "").body, "12345678901234567890", "a long number is not rounded")

	page.write("#doc", `{"trigger": {"command": "greet"}}`)
	page.click("button", "Write the document")
	page.sees("[role=alert]", "exists and has other content")
	page.lacks(".result .badge")
	page.write("#doc", request)
	page.click("button", "Write the document")
	page.sees(".result .notice", "This is a repeat")

	page.click("a", "Open in the inbox")
	page.sees(".reader", "Hello Ada")
	page.seesInFrame("HTML for Ada")
	page.click("button", "Text")
	page.sees(".email pre", "Text for Ada")
	page.click("button", "Source")
	page.sees(".email pre", "Content-Type: multipart/alternative")

	page.click("nav a", "Overview")
	page.sees(".plot", "1 done")
	page.sees(".databases", "try")
	page.click(".counts a", "done1")
	page.click(".runs a", "first")
	page.click("a", "hello, version 1")
	page.sees(".source", "Text for {{ doc.name }}")
}

func (s consoleSuite) testSignInLink(t *testing.T) {
	if s.engine == emulated {
		s.awaitLog(console.Link(s.APIURL, s.APIToken))
	}
	page := s.open(t)
	history, err := chromedp.Run(page.ctx, chromedp.NavigationEntries())
	require.NoError(t, err)
	for _, entry := range history.Entries {
		require.NotContains(t, entry.URL, s.APIToken)
	}
	require.Empty(t, evaluate[string](page, `() => document.cookie + Object.keys(localStorage)`))

	second := newTab(page.ctx, t)
	second.do(chromedp.Navigate(s.APIURL + "/#/templates/hello"))
	second.sees("h1", "hello")
	second.click("button", "Sign out")
	for _, each := range []*tab{page, second} {
		each.sees("button", "Sign in")
		require.Zero(t, evaluate[int](each, `() => sessionStorage.length`))
	}

	page.write("#token", s.APIToken)
	page.press("\r")
	page.sees("h1", "Overview")
	// The other tab offers the token back as it signs in.
	second.sees("h1", "hello")
	evaluate[bool](page, `() => { sessionStorage.token = "withdrawn"; location.hash = "/templates"; return true }`)
	page.sees("[role=alert]", "no longer accepts")
}

func (s consoleSuite) testReadOnly(t *testing.T) {
	s.fillLedger("shop-read", 1, func(int, *core.Run) {})
	page := s.openConsole(s.browser, t, "reader")
	page.sees(".rights", "Read only")
	page.counts(`a[href="#/try"]`, 0)
	page.visit("/runs")
	page.sees(".runs", "")
	page.counts(".runs input", 0)
	page.visit("/rules")
	page.sees("button:disabled", "Pause")
	page.visit("/templates/hello")
	page.sees("button:disabled", "Edit")
	page.seesInFrame("HTML for Ada")

	// The API decides, whatever the page allows.
	page.visit("/templates/hello/edit")
	page.write("#body", "changed")
	evaluate[bool](page, `() => document.querySelector("form").requestSubmit() ?? true`)
	page.sees("[role=alert]", "needs a token with the scope publish")
	require.Equal(t, "Text for {{ doc.name }}", s.call("GET /templates/hello/raw", "").body)
}

func (s consoleSuite) testSignOutWhileAway(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "Elsewhere") }))
	defer other.Close()
	page := s.open(t)
	second := newTab(page.ctx, t)
	second.do(chromedp.Navigate(s.APIURL))
	second.sees("h1", "Overview")
	page.do(chromedp.Navigate(other.URL))
	second.click("button", "Sign out")
	second.sees("button", "Sign in")

	evaluate[bool](page, `() => setTimeout(() => history.back()) > 0`)
	for _, each := range []*tab{page, second} {
		each.sees("button", "Sign in")
		require.Zero(t, evaluate[int](each, `() => sessionStorage.length`))
	}
}

func (s consoleSuite) testHostileText(t *testing.T) {
	long := hostile + strings.Repeat("w", 300)
	version := couch.Object{}.With("subject", "{{ doc.name }}").With("body", long+"\n").With("description", long).With("message", long).
		With("tags", []string{hostile[:60]}).With("language", hostile[:60])
	s.publish("hostile", string(version.JSON()))
	submit := func(id string, request any) string {
		doc := couch.Object{}.With("name", long).With("trigger", request)
		body := couch.Object{}.With("db", "shop-hostile").With("id", id).With("doc", doc)
		decode[couch.Object](t, s.call("POST /triggers?wait=25s", string(body.JSON())), http.StatusOK)
		return "/runs/" + s.runOf("shop-hostile", id).Run
	}
	s.createDB("shop-hostile")
	routes := map[string]string{
		submit(long+"1", map[string]any{"command": "greet", "args": []string{long}}):                            ".output",
		submit(long+"2", map[string]any{"command": "<b id=pwned>"}):                                             ".cause",
		submit(long+"3", map[string]any{"email": map[string]any{"template": "hostile", "to": "a@example.com"}}): ".subject",
		"/runs?db=shop-hostile":                        ".runs",
		"/runs?db=" + url.QueryEscape(hostile):         ".empty",
		"/templates":                                   ".facets",
		"/templates/hostile":                           ".source",
		"/templates/hostile/history":                   ".diff",
		"/templates/hostile/edit":                      ".code-input",
		"/templates/" + url.PathEscape("<b id=pwned>"): "[role=alert]",
	}
	if s.engine == emulated {
		routes["/inbox"] = ".subject"
	}

	page := s.open(t)
	page.do(chromedp.EmulateViewport(360, 800))
	const overflow = `() => document.documentElement.scrollWidth - document.documentElement.clientWidth`
	for _, route := range []string{"/", "/rules", "/suppressions"} {
		page.visit(route)
		require.LessOrEqual(t, evaluate[int](page, overflow), 0, "%s fits a phone", route)
	}
	for route, place := range routes {
		page.visit(route)
		page.sees(place, "<b id=pwned>")
		require.False(t, evaluate[bool](page, `() => "pwned" in window`), route)
		require.LessOrEqual(t, evaluate[int](page, overflow), 0, "%.40s fits a phone", route)
	}

	page.visit("/runs")
	page.write("#id", long+"1")
	page.press("\r")
	page.counts(".runs tbody tr", 1)
	page.visit("/templates")
	page.click(".facets a", "<b id=pwned>")
	page.counts(".templates tbody tr", 1)

	const background = `() => getComputedStyle(document.documentElement).backgroundColor`
	light := evaluate[string](page, background)
	send(page, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	require.NotEqual(t, light, evaluate[string](page, background))
}

func (s consoleSuite) testOtherSite(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><iframe src=%q onload="window.framed = true"></iframe>`, s.APIURL)
	}))
	defer site.Close()
	page := s.open(t)
	other := newTab(page.ctx, t)
	other.do(chromedp.Navigate(site.URL))
	other.until(`() => window.framed`)
	for _, frame := range send(other, cdppage.GetFrameTree, cdp.Empty{}).FrameTree.ChildFrames {
		require.NotContains(t, frame.Frame.URL, s.APIURL)
	}

	// The first request is sent, and has no token. The second has one, and the browser does not send it.
	outcomes := evaluate[[]string](other, `async (url, token) => {
		const post = options => fetch(url, {method: "POST", body: '{"db": "try", "id": "forged", "doc": {"trigger": {"command": "greet"}}}', ...options});
		const results = await Promise.allSettled([post({mode: "no-cors", credentials: "include"}), post({headers: {Authorization: "Bearer " + token}})]);
		return results.map(result => result.status);
	}`, s.APIURL+"/triggers", s.APIToken)
	require.Equal(t, "rejected", outcomes[1])
	require.Equal(t, http.StatusNotFound, s.call("GET /triggers?db=try&id=forged", "").status)
}
