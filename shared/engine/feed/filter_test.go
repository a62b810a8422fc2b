package feed_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch/couchtest"
)

func TestThePageAfterABurstIsFilteredHereAndFiresTheSame(t *testing.T) {
	t.Parallel()
	const (
		page      = 1000
		databases = `[{name: PREFIX, allow: {commands: [ok]}, rules: [{name: receipt, when: {paid: true}, command: ok}]}]`
	)
	for name, plain := range map[string]struct {
		data      string
		readAgain bool
	}{
		"with ordinary documents":                  {`1`, false},
		"or by CouchDB if a document is too large": {`"` + strings.Repeat("x", 3<<20) + `"`, true},
		"or by CouchDB if a document is too deep":  {strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newMemoryRig(t)
			db := r.createDB("")
			couchtest.Put(t, db, "first", asking)
			r.start(databases).fired(db)
			r.stop()

			couchtest.Fill(t, db, "burst", page, couchtest.Same(asking))
			// The first page ends just before this match.
			edit(t, db, "asking", asking)
			replicateIn(t, db, "plain", "1-a", `"data":`+plain.data)
			edit(t, db, "paid", `{"paid":true}`)
			edit(t, db, "overtaken", `{"paid":true}`, `{}`)
			edit(t, db, "withdrawn", asking, `{"_deleted":true}`)
			answer(t, db, "answered", core.Done)
			answer(t, db, "hidden deletion", core.Done)
			replicateIn(t, db, "hidden deletion", "2-f", `"_deleted":true`)
			replicateIn(t, db, "losing request", "1-b", `"n":1`)
			replicateIn(t, db, "losing request", "1-a", `"trigger":{"command":"ok"}`)
			couchtest.Fill(t, db, "plain", page, couchtest.Same(`{}`))
			edit(t, db, "last", asking)

			reads := make(chan url.Values, 1000)
			r.couchDB.Inject(func(w http.ResponseWriter, request *http.Request, forward http.Handler) {
				if query := request.URL.Query(); request.URL.Path == "/"+db.Name+"/_changes" && query.Has("include_docs") {
					reads <- query
				}
				forward.ServeHTTP(w, request)
			})
			fired := r.start(databases).fired(db)
			others := slices.DeleteFunc(slices.Clone(fired), func(id string) bool { return strings.HasPrefix(id, "burst-") })
			require.Equal(t, []string{"asking@1", "hidden deletion@2", "last@1", "losing request@1", "overtaken@1", "paid@1"}, others)
			require.Len(t, fired, page+len(others))
			burst, second, third := <-reads, <-reads, <-reads
			require.Equal(t, []bool{true, false, true}, []bool{burst.Has("filter"), second.Has("filter"), third.Has("filter")})
			require.Equal(t, plain.readAgain, second.Get("since") == third.Get("since"))
		})
	}
}
