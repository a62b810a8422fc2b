package webhook_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"couchbell/shared/actions"
	"couchbell/shared/actions/webhook"
	"couchbell/shared/core"
	"couchbell/shared/couch"
)

const (
	token      = `t0k/en+"&<`
	signingKey = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0IGFsb25l"
)

// endpoint keeps the last request, and answers with its status and whatever reply gives.
type endpoint struct {
	url    string
	status int
	reply  func(*http.Request) string

	got  *http.Request
	body string
}

func newEndpoint(t *testing.T) *endpoint {
	e := &endpoint{status: http.StatusOK, reply: func(*http.Request) string { return "" }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.got, e.body = r, string(body)
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(e.status)
		_, _ = io.WriteString(w, e.reply(r))
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func object(t *testing.T, text string) (parsed couch.Object) {
	require.NoError(t, json.Unmarshal([]byte(text), &parsed))
	return parsed
}

func jobFor(t *testing.T, doc string) actions.Job {
	return actions.Job{Run: "r1", Subject: core.Subject{DB: "orders", Doc: "o1"}, Request: core.Request{Target: "hook"}, Document: object(t, doc)}
}

// prepare reads settings in which HOST stands for the endpoint.
func (e *endpoint) prepare(t *testing.T, settings string, job actions.Job) (actions.Effect, error) {
	var hook webhook.Settings
	require.NoError(t, yaml.Unmarshal([]byte(strings.ReplaceAll(settings, "HOST", strings.TrimPrefix(e.url, "http://"))), &hook))
	secrets := map[string]string{"BASE": e.url, "URL": e.url + "/notifications/T4bAF0oXk2mQ9zR7vL1wYp3s", "TOKEN": token, "KEY": signingKey, "LINES": "a\nb"}
	action := webhook.Action{Webhooks: map[string]webhook.Settings{"hook": hook}, Secrets: func(name string) string { return secrets[name] }}
	return action.Prepare(t.Context(), job)
}

func (e *endpoint) call(t *testing.T, settings, doc string) core.Outcome {
	effect, err := e.prepare(t, settings, jobFor(t, doc))
	require.NoError(t, err)
	return effect.Do(t.Context())
}

func replyOf(outcome core.Outcome) string { return outcome.Output.(map[string]any)["body"].(string) }

func TestTheDefaultBodyIsTheRunAndItsDocuments(t *testing.T) {
	e := newEndpoint(t)
	require.Equal(t, core.Done, e.call(t, `{url: "http://HOST"}`, `{"z":9007199254740993,"a":"<"}`).State)
	require.Equal(t, "POST application/json r1", e.got.Method+" "+e.got.Header.Get("Content-Type")+" "+e.got.Header.Get("Webhook-Id"))
	require.Equal(t, `{"db":"orders","doc":{"z":9007199254740993,"a":"\u003c"},"id":"o1","run":"r1"}`, e.body) //nolint:testifylint // to the byte

	job := jobFor(t, `{}`)
	job.Related = map[string]couch.Object{"customer": object(t, `{"n":1}`), "owner": object(t, `{"name":"ann"}`)}
	effect, err := e.prepare(t, `{url: "http://HOST/{{ owner.name }}/{{ customer.n }}"}`, job)
	require.NoError(t, err)
	effect.Do(t.Context())
	require.Equal(t, "/ann/1", e.got.RequestURI)
	require.JSONEq(t, `{"db":"orders","doc":{},"id":"o1","run":"r1","customer":{"n":1}}`, e.body)

	for _, method := range []string{"GET", "delete"} {
		e.call(t, `{url: "http://HOST", method: `+method+`}`, `{}`)
		require.Equal(t, strings.ToUpper(method), e.got.Method)
		require.Empty(t, e.body+e.got.Header.Get("Content-Type"))
	}
}

func TestADocumentsTextStaysText(t *testing.T) {
	const text = `../@a b+?x=1&y#"\ é%2F ${TOKEN} {{ db }}`
	e := newEndpoint(t)
	outcome := e.call(t, `
url: "${BASE}/docs/{{ doc.text }}?q={{ doc.text }}&key=${TOKEN}"
method: PUT
secret: KEY
headers: {Authorization: "Bearer ${TOKEN}", X-Text: "{{ doc.text }}", content-type: application/x-ndjson}
json: {line: "<{{ doc.text }}>", all: ["{{ doc.tags }}", "{{ doc.n }}", 1.5, null], key: "${TOKEN} {{ doc.text }}"}`,
		string(object(t, `{"tags":["a",{"b":true}],"n":9007199254740993}`).With("text", text).JSON()))
	require.Equal(t, core.Done, outcome.State, outcome.Error)

	require.Equal(t, "/docs/"+text, e.got.URL.Path)
	require.Equal(t, 2, strings.Count(e.got.RequestURI, "/"))
	require.EqualValues(t, map[string][]string{"q": {text}, "key": {token}}, e.got.URL.Query())
	require.Equal(t, []string{"Bearer " + token, text}, []string{e.got.Header.Get("Authorization"), e.got.Header.Get("X-Text")})
	require.Equal(t, []string{"application/x-ndjson"}, e.got.Header.Values("Content-Type"))
	body := object(t, e.body)
	require.Equal(t, `[["a",{"b":true}],9007199254740993,1.5,null]`, string(body.Raw("all")))
	require.Equal(t, []string{"<" + text + ">", token + " " + text}, []string{couch.Field[string](body, "line"), couch.Field[string](body, "key")})
	verifier, err := standardwebhooks.NewWebhook(signingKey)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify([]byte(e.body), e.got.Header))
}

func TestValuesThatWouldChangeTheRequestAreRefused(t *testing.T) {
	e := newEndpoint(t)
	for _, c := range []struct{ settings, value, want string }{
		{`{url: "http://HOST/docs/{{ doc.v }}"}`, `".."`, "would lead to another resource"},
		{`{url: "http://HOST/docs/{{ doc.v }}/tags/?a=/"}`, `"."`, "would lead to another resource"},
		{`{url: "${BASE}/docs/{{ doc.v }}"}`, `""`, "would lead to another resource"},
		{`{url: "http://HOST/{{ doc.v }}{{ doc.v }}"}`, `"."`, "would lead to another resource"},
		{`{url: "http://HOST/{{ doc.absent }}"}`, `1`, "`url` of the webhook \"hook\": "},
		{`{url: "http://HOST", headers: {A: "{{ doc.v }}"}}`, `"a\r\nB: c"`, "`headers.A` of the webhook \"hook\": a value has a line break"},
		{`{url: "http://HOST", json: {a: "{{ doc.absent }}"}}`, `1`, "doc.absent"},
	} {
		_, err := e.prepare(t, c.settings, jobFor(t, `{"v":`+c.value+`}`))
		require.ErrorContains(t, err, c.want, c.settings)
		require.Equal(t, core.Refused, core.KindOf(err))
	}
}

func TestAnUnusableSecretFailsTheRunWithoutACall(t *testing.T) {
	e := newEndpoint(t)
	for settings, want := range map[string]string{
		`{url: "${UNSET}"}`:                              "the secret UNSET is not set",
		`{url: "http://HOST", json: ["${UNSET}"]}`:       "the secret UNSET is not set",
		`{url: "http://HOST", headers: {A: "${LINES}"}}`: "its header A has a line break",
		`{url: "${TOKEN}"}`:                              "is not an http or https URL",
		`{url: "http://HOST", secret: TOKEN}`:            "needs TOKEN to be set",
	} {
		outcome := e.call(t, settings, `{}`)
		require.Equal(t, core.Failed, outcome.State)
		require.Contains(t, outcome.Error, want)
		require.NotContains(t, outcome.Error, "t0k")
	}
	require.Nil(t, e.got)
}

func TestTheStatusDecidesTheOutcome(t *testing.T) {
	e := newEndpoint(t)
	for _, c := range []struct {
		method string
		status int
		want   core.State
	}{
		{"POST", 204, core.Done},
		{"POST", 307, core.Failed},
		{"POST", 404, core.Failed},
		{"POST", 408, core.Waiting},
		{"POST", 429, core.Waiting},
		{"PUT", 503, core.Waiting},
		{"DELETE", 404, core.Done},
		{"DELETE", 410, core.Done},
		{"DELETE", 403, core.Failed},
	} {
		e.status = c.status
		outcome := e.call(t, `{url: "http://HOST", method: `+c.method+`}`, `{}`)
		require.Equal(t, c.want, outcome.State, c)
		require.Equal(t, c.want == core.Waiting, outcome.After == 7*time.Second, c)
	}
}

func TestACallThatTimesOutIsTriedAgain(t *testing.T) {
	effect, err := newEndpoint(t).prepare(t, `{url: "${URL}", timeout: 2m}`, jobFor(t, `{}`))
	require.NoError(t, err)
	require.Equal(t, 2*time.Minute, effect.Timeout)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	require.Equal(t, core.Outcome{State: core.Waiting, Error: `the webhook "hook" did not answer: context deadline exceeded`}, effect.Do(expired))
}

func TestRepliesAndPreviewsHideSecretsAndNothingElse(t *testing.T) {
	e := newEndpoint(t)
	e.reply = func(r *http.Request) string {
		// It is no secret, and by chance it can hold the short ones below.
		r.Header.Del("Webhook-Signature")
		dump, _ := httputil.DumpRequest(r, false)
		return string(dump) + e.body + signingKey
	}
	for _, settings := range []string{
		`{url: "${URL}?a=${TOKEN}", secret: KEY, headers: {A: "${TOKEN}"}, json: "${TOKEN}"}`,
		`{url: "http://ann:hunter2@HOST/notifications/T4bAF0oXk2mQ9zR7vL1wYp3s", secret: KEY, headers: {X-Api-Key: t0k-in-the-file}}`,
		`{url: "http://ann:hunter2@HOST/notifications/T4bAF0oXk2mQ9zR7vL1wYp3s/{{ db }}", secret: KEY}`,
	} {
		effect, err := e.prepare(t, settings, jobFor(t, `{}`))
		require.NoError(t, err)
		e.status = http.StatusOK
		success := replyOf(effect.Do(t.Context()))
		require.Contains(t, success, "POST /notifications/[hidden]")
		e.status = http.StatusBadRequest
		seen := success + replyOf(effect.Do(t.Context())) + string(couch.ObjectOf(effect.Preview()).JSON())
		for _, secret := range []string{"t0k", "T4bAF0", "hunter2", "YW5uOmh1bnRlcjI", signingKey[6:]} {
			require.NotContains(t, seen, secret)
		}
	}

	e.reply = func(*http.Request) string { return strings.Repeat("x", 16<<10-5) + token }
	require.True(t, strings.HasSuffix(replyOf(e.call(t, `{url: "http://HOST/?a=${TOKEN}"}`, `{}`)), "x[hidden]"), "a secret that is cut in two")
}
