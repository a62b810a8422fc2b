package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/domsnapshot"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/shared/api/console"
)

// newBrowser starts a headless Chromium that can resolve no name, and so reaches only the test's own servers.
// Chromedp turns its sandbox off only for root, as whom it would not start otherwise.
func newBrowser(t testing.TB) context.Context {
	t.Helper()
	program, err := exec.LookPath("chromium")
	require.NoError(t, err, "the console's tests need chromium on PATH")
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// This keeps sandboxed frames in their page's process, where a test can read them. They are as sandboxed as ever.
		chromedp.Flag("disable-features", "IsolateSandboxedIframes,Translate"),
	)...)
	t.Cleanup(stop)
	browser, _ := chromedp.NewContext(allocator)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

// tab is the console in a browser.
type tab struct {
	t   testing.TB
	ctx context.Context //nolint:containedctx // To chromedp, a context is the tab.
}

// openConsole opens a tab that shares nothing with any other, by a sign-in link unless the token is empty.
func (d *dev) openConsole(browser context.Context, t testing.TB, token string) *tab {
	t.Helper()
	page := newTab(browser, t, chromedp.WithNewBrowserContext())
	if token == "" {
		page.do(chromedp.Navigate(d.APIURL))
		return page
	}
	page.do(chromedp.Navigate(console.Link(d.APIURL, token)))
	page.sees("h1", "Overview")
	return page
}

// newTab fails the test if the console throws, or tries what its own policy forbids.
func newTab(parent context.Context, t testing.TB, options ...chromedp.ContextOption) *tab {
	t.Helper()
	var mutex sync.Mutex
	var faults []string
	ctx, closeTab := chromedp.NewContext(parent, append(options, chromedp.WithListener(func(event any) {
		mutex.Lock()
		defer mutex.Unlock()
		switch event := event.(type) {
		case *runtime.EventExceptionThrown:
			details, _ := json.Marshal(event.ExceptionDetails)
			faults = append(faults, string(details))
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" && strings.HasSuffix(event.Entry.URL, ".js") {
				faults = append(faults, event.Entry.Text)
			}
		}
	}))...)
	t.Cleanup(func() {
		closeTab()
		mutex.Lock()
		defer mutex.Unlock()
		require.Empty(t, faults)
	})
	page := &tab{t: t, ctx: ctx}
	page.do(chromedp.EmulateViewport(1280, 900))
	// A live page rests while it is hidden, as all tabs but one would be.
	send(page, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	return page
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

func send[Params, Result any](p *tab, command cdp.Command[Params, Result], params Params) Result {
	p.t.Helper()
	result, err := chromedp.Call(p.ctx, command, params)
	require.NoError(p.t, err)
	return result
}

// script makes a call of a JavaScript function.
func script(function string, args ...any) string {
	list, _ := json.Marshal(append([]any{}, args...))
	return fmt.Sprintf("(%s)(...%s)", function, list)
}

func evaluate[Result any](p *tab, function string, args ...any) Result {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[Result](script(function, args...), chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return result
}

// until waits for a function to return true, through reloads. If it never does, the page's text is logged.
func (p *tab) until(function string, args ...any) {
	p.t.Helper()
	held := false
	defer func() {
		if !held {
			p.t.Log(evaluate[string](p, `() => location.hash + "\n" + document.body.innerText.slice(0, 3000)`))
		}
	}()
	eventually(p.t, script(function, args...), func() bool {
		held, _ = chromedp.Run(p.ctx, chromedp.Evaluate[bool](script(function, args...)))
		return held
	})
}

// find is a function that returns the first visible element with some text in it, once no page is loading.
const find = `((selector, text) => !document.querySelector("main[aria-busy]") &&
	[...document.querySelectorAll(selector)].find(element => element.checkVisibility() && element.textContent.includes(text)))`

func (p *tab) sees(selector, text string) {
	p.t.Helper()
	p.until(`(...what) => !!`+find+`(...what)`, selector, text)
}

// seesToast waits for a toast, and only then for the page to load, as that can outlast it.
func (p *tab) seesToast(text string) {
	p.t.Helper()
	p.until(`text => [...document.querySelectorAll(".toasts p")].some(toast => toast.checkVisibility() && toast.textContent.includes(text))`, text)
	p.sees("main", "")
}

func (p *tab) counts(selector string, want int) {
	p.t.Helper()
	p.until(`(selector, want) => !document.querySelector("main[aria-busy]") && document.querySelectorAll(selector).length === want`, selector, want)
}

// lacks waits until no such element is visible.
func (p *tab) lacks(selector string) {
	p.t.Helper()
	p.until(`selector => `+find+`(selector, "") === undefined`, selector)
}

// holds waits for a field to have a value.
func (p *tab) holds(selector, value string) {
	p.t.Helper()
	p.until(`(selector, value) => document.querySelector(selector)?.value === value`, selector, value)
}

// scrollFrame scrolls the page's first frame, which the page's own scripts cannot reach.
func (p *tab) scrollFrame(pixels int) {
	p.t.Helper()
	frame := send(p, cdppage.GetFrameTree, cdp.Empty{}).FrameTree.ChildFrames[0].Frame
	world := send(p, cdppage.CreateIsolatedWorld, cdppage.CreateIsolatedWorldParams{FrameID: frame.ID})
	send(p, runtime.Evaluate, runtime.EvaluateParams{ContextID: world.ExecutionContextID, Expression: fmt.Sprintf("scrollTo(0, %d)", pixels)})
}

// seesInFrame waits for a text node that is exactly this, in any frame.
func (p *tab) seesInFrame(text string) {
	p.t.Helper()
	eventually(p.t, "a frame shows "+text, func() bool { return slices.Contains(p.textsInFrames(), text) })
}

// textsInFrames leaves out the page itself, whose editor has an email's texts before the preview does.
func (p *tab) textsInFrames() (texts []string) {
	p.t.Helper()
	snapshot := send(p, domsnapshot.CaptureSnapshot, domsnapshot.CaptureSnapshotParams{ComputedStyles: []string{}})
	for _, frame := range snapshot.Documents[1:] {
		for _, index := range frame.Nodes.NodeValue {
			if index >= 0 {
				texts = append(texts, snapshot.Strings[index])
			}
		}
	}
	return texts
}

// visit follows an address such as /runs, and waits for the page to load.
func (p *tab) visit(route string) {
	p.t.Helper()
	evaluate[bool](p, `route => new Promise(resolve => {
		addEventListener("hashchange", () => resolve(true), {once: true});
		if (location.hash === "#" + route) dispatchEvent(new HashChangeEvent("hashchange"));
		location.hash = route;
	})`, route)
	p.sees("main", "")
}

// wake shows the tab again, at which a live page updates at once.
func (p *tab) wake() {
	p.t.Helper()
	evaluate[bool](p, `() => document.dispatchEvent(new Event("visibilitychange"))`)
}

func (p *tab) address() string { return evaluate[string](p, `() => location.hash`) }

// click checks that the element is enabled and not covered, and clicks it in the same step, so that a live page
// cannot move it in between.
func (p *tab) click(selector, text string) {
	p.t.Helper()
	p.until(`(...what) => {
		const element = `+find+`(...what);
		if (!element || element.disabled) return false;
		element.scrollIntoView({block: "center"});
		const {x, y, width, height} = element.getClientRects()[0];
		if (!element.contains(document.elementFromPoint(x + Math.min(width / 2, 8), y + height / 2))) return false;
		element.focus();
		element.click();
		return true;
	}`, selector, text)
}

// write replaces what a field holds.
func (p *tab) write(selector, text string) {
	p.t.Helper()
	p.click(selector, "")
	evaluate[bool](p, `() => document.activeElement.select() ?? true`)
	send(p, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks an option of a select.
func (p *tab) choose(selector, value string) {
	p.t.Helper()
	p.sees(selector, "")
	evaluate[bool](p, `(selector, value) => Object.assign(document.querySelector(selector), {value}).dispatchEvent(new Event("change"))`, selector, value)
}

// insert types at the end of a field.
func (p *tab) insert(selector, text string) {
	p.t.Helper()
	evaluate[bool](p, `selector => {
		const field = document.querySelector(selector);
		field.focus();
		return !!(field.selectionStart = field.value.length);
	}`, selector)
	send(p, input.InsertText, input.InsertTextParams{Text: text})
}

func (p *tab) press(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// tabTo presses Tab until the focus is on an element with some text in it.
func (p *tab) tabTo(selector, text string) {
	p.t.Helper()
	p.sees(selector, text)
	for range 100 {
		if evaluate[bool](p, `(selector, text) => document.activeElement.matches(selector) && document.activeElement.textContent.includes(text)`, selector, text) {
			return
		}
		p.press("\t")
	}
	require.FailNow(p.t, "the keyboard cannot reach it", "%s %s", selector, text)
}
