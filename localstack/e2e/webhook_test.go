package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/ledger"
)

const (
	signingSecret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0IGFsb25l"
	urlToken      = "token-in-the-url"
	pathToken     = "token-in-the-path"
	urlPassword   = "password-in-the-url"
)

const webhookConfig = `
email: {from: shop@example.com}
runs: {backoff: 100ms, attempts: 5}
commands: {env: {run: [env]}}
webhooks:
  crm: {url: "http://%[1]s/crm", secret: CRM_SECRET}
  unset: {url: "http://%[1]s/crm", secret: UNSET_SECRET}
  first: {url: "http://%[1]s/first"}
  second: {url: "http://%[1]s/second"}
  dead: {url: "http://%[1]s/dead"}
  private: {url: "http://user:` + urlPassword + `@%[1]s/private/` + pathToken + `?key=` + urlToken + `", secret: CRM_SECRET}
databases:
  - name: leads
    allow: {webhooks: [crm, unset, dead, private], commands: [env], templates: [hello]}
    rules:
      - {name: first, when: {type: lead}, webhook: first}
      - {name: second, when: {type: lead}, webhook: second}
      - {name: third, when: {type: lead}, webhook: crm}`

// receiver is a set of endpoints, which answer 200 until they are told otherwise.
type receiver struct {
	mutex   sync.Mutex
	answers map[string][]http.HandlerFunc
	ids     map[string][]string
}

// answer has an endpoint forget its calls, and give these answers in turn, the last for ever.
func (r *receiver) answer(name string, answers ...http.HandlerFunc) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.answers[name], r.ids[name] = answers, nil
}

// calls lists the webhook-id of each call.
func (r *receiver) calls(name string) []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.ids[name])
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	couchtest.Body(request)
	r.mutex.Lock()
	name, _, _ := strings.Cut(request.URL.Path[1:], "/")
	r.ids[name] = append(r.ids[name], request.Header.Get("Webhook-Id"))
	answers, turn := r.answers[name], len(r.ids[name])
	r.mutex.Unlock()
	if len(answers) > 0 {
		answers[min(turn, len(answers))-1](w, request)
	}
}

func replying(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	}
}

func hangingUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestWebhooks(t *testing.T) {
	t.Parallel()
	endpoints := &receiver{answers: map[string][]http.HandlerFunc{}, ids: map[string][]string{}}
	server := httptest.NewServer(endpoints)
	t.Cleanup(server.Close)
	d := newDev(t, fmt.Sprintf(webhookConfig, server.Listener.Addr())).usually(emulated)
	if d.engine == served {
		d.env = append(d.env, "UNSET_SECRET=serve would not start")
	}
	d.env = append(d.env, "CRM_SECRET="+signingSecret)
	ses := d.withSES()
	db := d.start().createDB("leads")
	thanks := replying(http.StatusOK, "thanks")

	t.Run("every attempt is signed, and has the run as its id", func(t *testing.T) {
		verifier, err := standardwebhooks.NewWebhook(signingSecret)
		require.NoError(t, err)
		endpoints.answer("crm", replying(http.StatusRequestTimeout, "", "Retry-After", "3600"), hangingUp, func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, verifier.Verify(couchtest.Body(r), r.Header))
			body := couchtest.Object(t, string(couchtest.Body(r)))
			assert.Equal(t, []string{"leads", "signed"}, []string{couch.Field[string](body, "db"), couch.Field[couch.Object](body, "doc").ID()})
			thanks(w, r)
		})
		couchtest.Put(t, db, "signed", `{"trigger":{"webhook":"crm"}}`)
		// The worker that hears of the first write could write the result too, so the retries wait until it has left.
		run := d.awaitPutOff(db, "signed")
		d.awaitQuiet(db)
		d.makeDue(run.ID)
		result := awaitEnd(t, db, "signed")
		require.Equal(t, map[string]any{"status": 200.0, "body": "thanks"}, done[map[string]any](t, result))
		require.Equal(t, []string{result.Run, result.Run, result.Run}, endpoints.calls("crm"))
		require.Len(t, d.ledgerRun(result.Run).Attempts, 3)
		require.Equal(t, 2, resultsWritten(t, db, "signed"), "retries do not each write")
	})

	t.Run("a secret that is not set fails the run", func(t *testing.T) {
		d.skipOnServe(t)
		requireFailure(t, ask(t, db, "unset", `{"webhook":"unset"}`), "needs UNSET_SECRET to be set")
	})

	t.Run("redirects and refusals are final, and replies are cut", func(t *testing.T) {
		for _, status := range []int{http.StatusTemporaryRedirect, http.StatusNotFound} {
			endpoints.answer("crm", replying(status, strings.Repeat("x", 1<<20), "Location", "/first"))
			result := ask(t, db, fmt.Sprint(status), `{"webhook":"crm"}`)
			requireFailure(t, result, fmt.Sprint("answered ", status))
			require.Less(t, len(result.Output), 17<<10)
			require.Len(t, endpoints.calls("crm"), 1)
		}
		require.Empty(t, endpoints.calls("first"))
	})

	t.Run("Retry-After is honoured, up to a day", func(t *testing.T) {
		inAnHour := time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)
		for header, want := range map[string]time.Duration{"3600": time.Hour, inAnHour: time.Hour, "99999999999999999999": 24 * time.Hour} {
			endpoints.answer("crm", replying(http.StatusTooManyRequests, "", "Retry-After", header))
			couchtest.Put(t, db, header, `{"trigger":{"webhook":"crm"}}`)
			require.WithinDuration(t, time.Now().Add(want), d.awaitPutOff(db, header).Due.Time(), 10*time.Minute)
		}
	})

	t.Run("each rule has its own run", func(t *testing.T) {
		endpoints.answer("crm", replying(http.StatusInternalServerError, ""), thanks)
		couchtest.Put(t, db, "lead", `{"type":"lead"}`)
		for _, rule := range []string{"first", "second", "third"} {
			d.awaitRun(core.RuleRun(db.Name, rule, "lead", ""), core.Done)
		}
		require.Equal(t, []int{1, 1, 2}, []int{len(endpoints.calls("first")), len(endpoints.calls("second")), len(endpoints.calls("crm"))})
	})

	t.Run("waits grow while an endpoint answers 503", func(t *testing.T) {
		endpoints.answer("crm", replying(http.StatusServiceUnavailable, ""))
		result := ask(t, db, "persistent", `{"webhook":"crm"}`)
		requireFailure(t, result, `gave up after 5 attempts: the webhook "crm" answered 503`)
		attempts := d.ledgerRun(result.Run).Attempts
		for i := 1; i < len(attempts); i++ {
			require.GreaterOrEqual(t, attempts[i].Started-attempts[i-1].Ended, core.Instant(50<<i))
		}
	})

	t.Run("an endpoint that hangs ties up few workers, and its backlog goes out when it is back", func(t *testing.T) {
		back := make(chan struct{})
		revive := sync.OnceFunc(func() { close(back) })
		defer revive()
		endpoints.answer("dead", func(_ http.ResponseWriter, r *http.Request) {
			select {
			case <-back:
			case <-r.Context().Done():
			}
		})
		// One by one, so that each would get a worker of its own, and more of them than there are workers.
		for i := range 18 {
			id := fmt.Sprint("dead-", i)
			couchtest.Put(t, db, id, `{"dead":true,"trigger":{"webhook":"dead"}}`)
			eventually(t, "it is running or held", func() bool { return d.ledgerRun(d.runOf(db, id)).Stored() })
		}
		occupants, err := ledger.Open(d.admin.DB("couchbell_runs")).BusyWorkers(t.Context(), "webhook dead", core.Now())
		require.NoError(t, err)
		require.LessOrEqual(t, len(occupants), 8)
		done[string](t, ask(t, db, "meanwhile", `{"command":"env"}`))
		revive()
		eventually(t, "all are done", func() bool { return count(t, db, couch.Selector{"dead": true, "trigger.state": "done"}) == 18 })
	})

	t.Run("no secret reaches a log, a document or a reply", func(t *testing.T) {
		quoting := func(status int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				dump, _ := httputil.DumpRequest(r, false)
				replying(status, string(dump)+urlPassword+signingSecret+pathToken)(w, r)
			}
		}
		endpoints.answer("private", hangingUp, quoting(http.StatusInternalServerError), quoting(http.StatusUnauthorized))
		hook := ask(t, db, "secret", `{"webhook":"private"}`)
		requireFailure(t, hook, "answered 401")

		const sessionToken = "session-token-of-the-role"
		d.publish("hello", `{"subject":"s","body":"x"}`)
		ses.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			rig.Refuse(w, http.StatusForbidden, "InvalidSignatureException",
				"The signature does not match.\n\nThe Canonical String should have been\nx-amz-security-token:"+sessionToken)
		})
		couchtest.Put(t, db, "mail", `{"trigger":`+emailTo("hello", "a@example.com", "")+`}`)
		d.awaitLog("The signature does not match.")

		seen := d.log()
		for _, route := range []string{"GET /status", "GET /runs", "GET /runs/" + hook.Run, "GET /triggers?db=leads&id=secret"} {
			seen += d.call(route, "").body
		}
		for _, name := range []string{db.Name, "couchbell_runs", "couchbell_state"} {
			for _, listing := range []string{"_all_docs", "_local_docs"} {
				var docs couch.Object
				require.NoError(t, d.admin.DB(name).Do(t.Context(), http.MethodGet, "/"+listing+"?include_docs=true", nil, &docs))
				seen += string(docs.JSON())
			}
		}
		require.Contains(t, seen, "[hidden]")
		for _, secret := range []string{signingSecret[6:], urlToken, pathToken, urlPassword, "dXNlcjpwYXNzd29yZC1pbi10aGUtdXJs", sessionToken} {
			require.NotContains(t, seen, secret)
		}
	})
}
