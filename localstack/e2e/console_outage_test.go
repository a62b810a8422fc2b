package e2e

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"couchbell/shared/api/console"
	"couchbell/shared/couch/couchtest"
)

// openThroughProxy opens a tab whose requests a test can delay or break.
func (s consoleSuite) openThroughProxy(t *testing.T) (*tab, *couchtest.Proxy) {
	t.Helper()
	proxy := couchtest.NewProxy(t, s.APIURL)
	page := newTab(s.browser, t, chromedp.WithNewBrowserContext())
	page.do(chromedp.Navigate(console.Link(proxy.URL, s.APIToken)))
	page.sees("h1", "Overview")
	return page, proxy
}

func hangUp(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func freeze(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// only leaves requests with any other method alone.
func only(method string, fault couchtest.Fault) couchtest.Fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == method {
			fault(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	}
}

func (s consoleSuite) testOutage(t *testing.T) {
	page, proxy := s.openThroughProxy(t)
	page.sees(".health", "")
	proxy.Inject(hangUp)
	page.wake()
	page.sees(".outage", "Couchbell is not answering")
	page.lacks(".health, .databases")

	// This page's module has not been fetched yet.
	page.click("nav a", "Runs")
	page.sees("h1", "This page did not load")
	proxy.Inject(nil)
	page.sees(".toolbar .key", "Live")
	page.lacks(".outage")

	// The API answers, and CouchDB does not.
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.URL.Path == "/runs" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	})
	page.wake()
	page.sees("[role=alert]", "This page is out of date")
	page.lacks(".toolbar .key")
}

func (s consoleSuite) testFreeze(t *testing.T) {
	t.Parallel()
	page, proxy := s.openThroughProxy(t)
	// This page makes no request of its own once it is there.
	page.visit("/templates/hello/history")
	proxy.Inject(freeze)
	page.sees(".outage", "Couchbell is not answering")
	page.click("nav a", "Overview")
	page.sees("h1", "This page did not load")
	proxy.Inject(nil)
	page.sees(".health", "")
}

func (s consoleSuite) testSignOutDuringSignIn(t *testing.T) {
	page, proxy := s.openThroughProxy(t)
	arrived, release := proxy.Hold(func(r *http.Request) bool { return r.URL.Path == "/session" })
	second := newTab(page.ctx, t)
	second.do(chromedp.Navigate(console.Link(proxy.URL, s.APIToken)))
	<-arrived
	page.click("button", "Sign out")
	second.until(`() => "signed-out" in localStorage`)
	release()
	for _, each := range []*tab{second, page} {
		each.sees("button", "Sign in")
		require.Zero(t, evaluate[int](each, `() => sessionStorage.length`))
	}
}

func (s consoleSuite) testLostReply(t *testing.T) {
	t.Parallel()
	s.publish("lost", `{"body": "one"}`)
	page, proxy := s.openThroughProxy(t)
	page.visit("/templates/lost/edit")
	page.write("#body", "two")
	proxy.Inject(only(http.MethodPut, hangUp))
	page.click("button", "Publish")
	page.sees("form .notice", "Not published so far")

	// The stack goes down just after it has stored the version.
	proxy.Inject(only(http.MethodPut, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		proxy.Inject(hangUp)
		forward.ServeHTTP(httptest.NewRecorder(), r)
		hangUp(w, r, forward)
	}))
	page.click("button", "Publish")
	page.sees("form .notice", "may or may not have been published")
	proxy.Inject(nil)
	page.sees(".heading", "version 2latest")
	require.Equal(t, "two", s.latest(t, "lost").Body)

	page.visit("/templates/lost?version=1")
	page.click("button", "Roll back")
	page.sees("dialog", "")
	proxy.Inject(only(http.MethodPost, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusGatewayTimeout)
	}))
	page.click("dialog button", "Publish")
	page.sees(".entries", "Version 3")
}
