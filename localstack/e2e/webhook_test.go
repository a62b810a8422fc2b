package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couchtest"
)

func TestWebhooks(t *testing.T) {
	t.Parallel()
	const secret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0IGFsb25l"
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	ids := make(chan string, 10)
	var calls atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/crm", http.StatusTemporaryRedirect)
			return
		}
		assert.NoError(t, verifier.Verify(couchtest.Body(r), r.Header))
		assert.Contains(t, string(couchtest.Body(r)), `"_id":"lead"`)
		ids <- r.Header.Get("Webhook-Id")
		switch calls.Add(1) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			_, _ = w.Write([]byte("thanks"))
		}
	}))
	defer receiver.Close()

	d := newDev(t, fmt.Sprintf(`
runs: {backoff: 100ms}
webhooks:
  crm: {url: "%[1]s/crm", secret: CRM_SECRET}
  moved: {url: "%[1]s/moved"}
  unset: {url: "%[1]s/crm", secret: UNSET_SECRET}
databases: [{name: leads, allow: {webhooks: [crm, moved, unset]}}]`, receiver.URL))
	d.env = append(d.env, "CRM_SECRET="+secret)
	db := d.start().createDB("leads")

	result := ask(t, db, "lead", `{"webhook":"crm"}`)
	require.Equal(t, map[string]any{"status": 200.0, "body": "thanks"}, done[map[string]any](t, result))
	require.Equal(t, []string{result.Run, result.Run, result.Run}, []string{<-ids, <-ids, <-ids})
	requireFailure(t, ask(t, db, "moved", `{"webhook":"moved"}`), "answered 307")
	requireFailure(t, ask(t, db, "unset", `{"webhook":"unset"}`), "needs UNSET_SECRET to be set")
	require.EqualValues(t, 3, calls.Load())
}
