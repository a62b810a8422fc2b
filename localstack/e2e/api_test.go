package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/api"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/templates/registry"
)

type answer struct {
	status int
	header http.Header
	body   string
}

// fetch sends a request as curl -d would. Headers are names and values in turn.
func fetch(t testing.TB, method, url, body string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

// call sends a request such as "GET /tags" to the API, with the stack's token unless headers give another.
func (d *dev) call(route, body string, headers ...string) answer {
	d.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	return fetch(d.t, method, d.APIURL+path, body, append([]string{"Authorization", "Bearer " + d.APIToken}, headers...)...)
}

func (d *dev) publish(name, body string) {
	d.t.Helper()
	decode[registry.Version](d.t, d.call("PUT /templates/"+name, body), http.StatusCreated)
}

func decode[Body any](t testing.TB, a answer, status int) (body Body) {
	t.Helper()
	require.Equal(t, status, a.status, "%.500s", a.body)
	require.NoError(t, json.Unmarshal([]byte(a.body), &body))
	return body
}

func requireProblem(t testing.TB, a answer, status int, cause string) {
	t.Helper()
	require.Contains(t, decode[struct{ Detail string }](t, a, status).Detail, cause)
	require.Equal(t, "application/problem+json", a.header.Get("Content-Type"))
	require.Less(t, len(a.body), 5000)
}

func withBody(text string) string { return string(couch.Object{}.With("body", text).JSON()) }

func TestTemplatesAPI(t *testing.T) {
	t.Parallel()
	d := newDev(t, "{}").start()
	templates := d.admin.DB("couchbell_templates")

	t.Run("a template is published, read, rolled back and archived", func(t *testing.T) {
		const code = "\ufeff{{ {% <script>alert(1)</script>\r\n\x00😀\\ud800\n"
		first := d.call("PUT /templates/page.html", withBody(code), "If-Match", `"0"`)
		require.Equal(t, 1, decode[registry.Version](t, first, 201).Number)
		require.Equal(t, 1, decode[registry.Version](t, d.call("PUT /templates/page.html", first.body), 200).Number, "a reply can be sent back")
		second := d.call("PUT /templates/page.html", `{"body":"two\n","language":"html","tags":["web"],"message":"Simpler"}`, "If-Match", first.header.Get("ETag"))
		require.Equal(t, 2, decode[registry.Version](t, second, 201).Number)
		requireProblem(t, d.call("PUT /templates/page.html", withBody("three"), "If-Match", first.header.Get("ETag")), 412, "is at version 2")
		require.Equal(t, second.body, d.call("GET /templates/page.html", "").body)

		for route, want := range map[string]string{"GET /templates/page.html/raw": "two\n", "GET /templates/page.html/versions/1/raw": code} {
			raw := d.call(route, "", "Accept", "text/html")
			require.Equal(t, want, raw.body)
			require.Equal(t, "text/plain; charset=utf-8", raw.header.Get("Content-Type"))
			require.Equal(t, "nosniff", raw.header.Get("X-Content-Type-Options"))
		}
		require.False(t, decode[registry.Version](t, d.call("GET /templates/page.html/versions/1", ""), 200).Latest)
		require.Contains(t, d.call("GET /templates/page.html/diff?from=1&to=2", "").body, "+++ page.html@2/body\n@@ -1,2 +1 @@\n-\ufeff{{")
		require.JSONEq(t, `{"items":[{"name":"web","count":1}]}`, d.call("GET /tags", "").body)
		require.JSONEq(t, `{"items":[{"name":"html","count":1}]}`, d.call("GET /languages", "").body)

		require.Equal(t, 204, d.call("DELETE /templates/page.html", "").status)
		requireProblem(t, d.call("GET /templates/page.html", ""), 404, "is archived")
		require.JSONEq(t, `{"items":[]}`, d.call("GET /templates?q=page", "").body)
		back := decode[registry.Version](t, d.call("POST /templates/page.html/rollback", `{"version":1}`), 201)
		require.Equal(t, []any{3, code, "Roll back to version 1"}, []any{back.Number, back.Body, back.Message})

		page := decode[registry.Page[registry.Summary]](t, d.call("GET /templates/page.html/versions?limit=2", ""), 200)
		rest := decode[registry.Page[registry.Summary]](t, d.call("GET /templates/page.html/versions?limit=2&cursor="+page.Next, ""), 200)
		var history []string
		for _, item := range append(page.Items, rest.Items...) {
			history = append(history, fmt.Sprint(item.Number, item.Latest))
		}
		require.Equal(t, []string{"3 true", "2 false", "1 false"}, history)
		require.Empty(t, rest.Next)
	})

	t.Run("bad input is named and stores nothing", func(t *testing.T) {
		d.awaitQuiet(templates)
		writes := updates(t, templates)
		for _, c := range []struct {
			route, body string
			status      int
			cause       string
		}{
			{"PUT /templates/Bad%20Name", withBody("x"), 422, `"Bad Name" is not a template name`},
			{"PUT /templates/t", `{"body":`, 400, "not valid JSON"},
			{"PUT /templates/t", ``, 400, "body is required"},
			{"PUT /templates/t", `{"body":7}`, 422, "body.body: expected string"},
			{"PUT /templates/t", `{"body":"x","subjet":"y"}`, 422, "body.subjet: unexpected property"},
			{"PUT /templates/t", "{\"body\":\"caf\xe9\"}", 400, "not UTF-8"},
			{"PUT /templates/t", `{"body":"\ud800"}`, 400, "half of a character"},
			{"PUT /templates/t", `{"body":` + strings.Repeat("[", 100_000), 400, "not valid JSON"},
			{"PUT /templates/t", withBody(strings.Repeat("x", 1<<20+1)), 413, "the limit is 1 MiB"},
			{"PUT /templates/t", withBody(strings.Repeat("x", 8<<20)), 413, "too large"},
			{"PUT /templates/t", `{"subject":"s","body":"x","html":"\n\n{% if a %}"}`, 422, `html, line 3: if is never closed`},
			{"GET /templates/t", ``, 404, `there is no template "t"`},
			{"DELETE /templates/t", ``, 404, `there is no template "t"`},
			{"POST /templates/page.html/rollback", `{"version":9}`, 404, "has no version 9"},
			{"GET /templates/page.html/versions/x", ``, 422, "path.n"},
			{"GET /templates?limit=0", ``, 422, "query.limit"},
			{"GET /templates?cursor=!", ``, 422, "cursor"},
			{"GET /templates?q=100%", ``, 400, "percent-encoded"},
			{"PUT /templates/t", withBody(strings.Repeat("\x01", 700_000)), 413, "control characters"},
			{"GET /nowhere", ``, 404, "no such route"},
			{"PATCH /templates/t", ``, 405, "no such route"},
		} {
			requireProblem(t, d.call(c.route, c.body), c.status, c.cause)
		}
		require.Equal(t, writes, updates(t, templates))
	})

	t.Run("a version of 1 MiB, however it is escaped", func(t *testing.T) {
		d.publish("escaped", `{"body":"\ud83d\ude00\\ud800"}`)
		require.Equal(t, `😀\ud800`, d.call("GET /templates/escaped/raw", "").body)

		text := strings.Repeat("\"\\\n\t", 1<<18)
		d.publish("large", withBody(text))
		require.Equal(t, text, decode[registry.Version](t, d.call("GET /templates/large", ""), 200).Body)
		require.Equal(t, text, d.call("GET /templates/large/raw", "").body)
	})

	// The work grows with the square of their number, and a request has a time limit. The registry's own test has 30.
	t.Run("10 publishers get 10 numbers", func(t *testing.T) {
		answers := make([]answer, 10)
		var publishers sync.WaitGroup
		for i := range answers {
			publishers.Go(func() { answers[i] = d.call("PUT /templates/race", withBody(fmt.Sprint(i))) })
		}
		publishers.Wait()
		for i, a := range answers {
			number := decode[registry.Version](t, a, 201).Number
			require.LessOrEqual(t, number, len(answers))
			require.Equal(t, fmt.Sprint(i), d.call(fmt.Sprintf("GET /templates/race/versions/%d/raw", number), "").body)
		}
		d.awaitQuiet(templates)
		require.Equal(t, 1, count(t, templates, couch.Selector{"name": "race", "latest": true}))
	})

	t.Run("a document written straight to CouchDB becomes the next version", func(t *testing.T) {
		d.publish("erlang_gen_server", withBody("walrus"))
		couchtest.Put(t, templates, "anything", `{"name":"erlang_gen_server","body":"penguin"}`)
		d.awaitQuiet(templates)
		for query, want := range map[string]int{"erlang": 1, "gen_server": 1, "gen+server": 1, "penguin": 1, "walrus": 0} { // T7
			hits := decode[registry.Page[registry.Summary]](t, d.call("GET /templates?q="+query, ""), 200).Items
			require.Len(t, hits, want, query)
		}
	})

	t.Run("the manual's CouchDB queries", func(t *testing.T) {
		manual, err := os.ReadFile("../../docs/reference/templates.md")
		require.NoError(t, err)
		var got []string
		for _, query := range regexp.MustCompile(`(?m)^curl -g "\$COUCHDB_URL"'(.*by_name.*)'$`).FindAllStringSubmatch(string(manual), -1) {
			bodies := ""
			for _, row := range decode[struct {
				Rows []struct{ Doc struct{ Body string } }
			}](t, fetch(t, "GET", d.CouchDBURL+query[1], ""), 200).Rows {
				bodies += row.Doc.Body + " "
			}
			got = append(got, bodies)
		}
		require.Equal(t, []string{"penguin ", "walrus penguin ", "walrus "}, got, "the latest, all, and version 1")
	})

	t.Run("previews", func(t *testing.T) {
		d.publish("_footer", `{"body":"text foot","html":"<hr>"}`)
		d.publish("mail", `{"subject":"Hi {{ doc.name }}","body":"{% include '_footer' %}","html":"{{ data.n }}{% include '_footer' %}"}`)
		require.JSONEq(t, `{"subject":"Hi <A>","text":"text foot","html":"9007199254740993<hr>","template":"mail","version":1,"versions":{"mail":1,"_footer":1}}`,
			d.call("POST /templates/mail/render", `{"doc":{"name":"<A>"},"data":{"n":9007199254740993}}`).body)
		require.JSONEq(t, `{"subject":"","text":"new\n","html":"new<hr>","template":"unsaved","versions":{"_footer":1}}`,
			d.call("POST /templates/unsaved/render", `{"html":"new{% include '_footer' %}"}`).body)
		requireProblem(t, d.call("POST /templates/mail/render", withBody("\n{% include 'nope' %}")), 422, `body, line 2: there is no template "nope"`)
		requireProblem(t, d.call("POST /templates/mail/render", ""), 422, "{{ doc.name }} has no value")
		requireProblem(t, d.call("POST /templates/mail/render", withBody("{% for i in (1..999999999) %}{% endfor %}")), 422, "steps")
	})
}

func TestWhoMayUseWhichRoute(t *testing.T) {
	t.Parallel()
	config := "tokens:\n"
	for _, scope := range []string{"read", "publish", "operate"} {
		config += fmt.Sprintf("  %s: {sha256: %q, scopes: [%[1]s]}\n", scope, api.HashToken(scope))
	}
	d := newDev(t, config).start()

	// Every route that the API describes is tried, so a new one cannot be left open by mistake.
	requireAdmitted := func(want func(method, path string) string) {
		description := decode[struct{ Paths map[string]map[string]any }](t, fetch(t, "GET", d.APIURL+"/openapi.json", ""), 200)
		require.GreaterOrEqual(t, len(description.Paths), 12)
		for path, methods := range description.Paths {
			for method := range methods {
				method, admitted := strings.ToUpper(method), ""
				for _, token := range []string{"", "wrong", "read", "operate", "publish"} {
					a := d.call(method+" "+strings.NewReplacer("{name}", "t", "{n}", "1").Replace(path), "", "Authorization", "Bearer "+token)
					if a.status != http.StatusUnauthorized && a.status != http.StatusForbidden {
						admitted += "<" + token + ">"
					}
				}
				require.Equal(t, want(method, path), admitted, "%s %s", method, path)
			}
		}
	}
	const anyone, anyToken = "<><wrong><read><operate><publish>", "<read><operate><publish>"
	isOfTemplates := regexp.MustCompile(`^/(templates|tags|languages)`).MatchString
	rules := func(reading string) func(method, path string) string {
		return func(method, path string) string {
			switch {
			case path == "/healthz" || path == "/unsubscribe":
				return anyone
			case path == "/triggers":
				return "<operate>"
			case method == http.MethodGet && isOfTemplates(path):
				return reading
			case method == http.MethodGet || strings.HasSuffix(path, "/render") || path == "/templates/check":
				return anyToken
			case isOfTemplates(path):
				return "<publish>"
			}
			return "<operate>"
		}
	}
	requireAdmitted(rules(anyToken))

	require.NoError(t, d.stop(syscall.SIGINT))
	d.configure(config + "templates: {public: true}")
	d.start()
	requireAdmitted(rules(anyone))
}
