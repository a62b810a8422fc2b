package baseline_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/baseline"
	"couchbell/shared/couch"
	"couchbell/shared/couchtest"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

var confirm = baseline.Rule{Entry: "orders", Name: "confirm", When: couch.Selector{"type": "order"}}

func TestAScanThatIsCutOffKeepsTheMomentThatTheRuleWasAdded(t *testing.T) {
	state, orders := couchtest.NewDB(t), couchtest.NewDB(t)
	list := func(context.Context) ([]string, error) { return []string{orders.Name, "absent"}, nil }
	couchtest.Put(t, orders, "old", `{"type":"order"}`)
	couchtest.Put(t, orders, "edited", `{"type":"order"}`)
	couchtest.Put(t, orders, "cart", `{"type":"cart"}`)

	proxy := couchtest.NewProxy(t, couchtest.URL)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/_changes") {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	})
	cutOff, err := couch.New(proxy.URL)
	require.NoError(t, err)
	require.Error(t, baseline.Open(cutOff, state).Take(t.Context(), confirm, list))

	couchtest.Put(t, orders, "edited", `{"type":"order","paid":true}`)
	couchtest.Put(t, orders, "new", `{"type":"order"}`)
	baselines := baseline.Open(couchtest.Client, state)
	require.NoError(t, baselines.Take(t.Context(), confirm, list))
	for id, want := range map[string]bool{"old": true, "edited": true, "cart": false, "new": false} {
		match := baseline.Match{DB: orders.Name, Rule: "confirm", Doc: id}
		old, err := baselines.Old(t.Context(), []baseline.Match{match})
		require.NoError(t, err)
		require.Equal(t, want, old[match], id)
	}
}

// The documents here are what format 1 wrote. If a later release missed them, it would mail past customers.
func TestFormat1KeepsOpening(t *testing.T) {
	state := couchtest.NewDB(t)
	couchtest.Put(t, state, "rule:b323b613cd23198b80d4078383b373e0", `{"format":1,"database":"orders","rule":"confirm","when":{"type":"order"}}`)
	couchtest.Put(t, state, "old:1015640b165f199e97a7961800276f47", `{"format":1}`)

	baselines := baseline.Open(couchtest.Client, state)
	require.NoError(t, baselines.Take(t.Context(), confirm, func(context.Context) ([]string, error) {
		t.Error("the rule was taken for a new one")
		return nil, nil
	}))
	match := baseline.Match{DB: "orders", Rule: "confirm", Doc: "1001"}
	old, err := baselines.Old(t.Context(), []baseline.Match{match})
	require.NoError(t, err)
	require.True(t, old[match])
}
