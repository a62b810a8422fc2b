package couch_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

func proxied(t *testing.T, fault couchtest.Fault) *couch.Client {
	t.Helper()
	proxy := couchtest.NewProxy(t, couchtest.URL)
	proxy.Inject(fault)
	client, err := couch.New(proxy.URL)
	require.NoError(t, err)
	return client
}

func TestTheLocalCouchDBKeepsRepetitiveText(t *testing.T) {
	db := couchtest.NewDB(t)
	for period := 1; period <= 16; period++ {
		text := strings.Repeat("abcdefghijklmnop"[:period], 200)
		couchtest.Put(t, db, "doc", fmt.Sprintf(`{"text":%q}`, text))
		require.Equal(t, text, couch.Field[string](couchtest.Get(t, db, "doc"), "text"))
	}
}

func TestOddNamesAndIDs(t *testing.T) {
	db := couchtest.Client.DB(couchtest.Name() + "/a+b")
	require.NoError(t, db.Install(t.Context()))
	for _, id := range []string{"a/b", "a+b c", "%2F?#", ".", "..", "é\x00\uffff"} {
		couchtest.Put(t, db, id, `{}`)
		var doc couch.Object
		require.NoError(t, db.Get(t.Context(), id, &doc))
		require.Equal(t, id, doc.ID())
	}
}

func TestAnIDThatNoDocumentCanHaveIsMissing(t *testing.T) {
	db := couchtest.NewDB(t)
	for _, id := range []string{"", "_reserved", "_design/", "_local/", "_local/a", "not \xff\xfe UTF-8", "\x00"} {
		for _, rev := range []string{"", "1-a"} {
			found, err := db.Read(t.Context(), couch.Key{ID: id, Rev: rev})
			require.NoError(t, err, "%q", id)
			require.Empty(t, found.Leaves)
		}
	}
}

func TestObjectKeepsOrderAndExactNumbers(t *testing.T) {
	doc := couchtest.Object(t, `{"z":9007199254740993,"m":1,"a":{"y":1,"b":2}}`)
	//nolint:testifylint // JSONEq would overlook the order and round the number
	require.Equal(t, `{"z":9007199254740993,"m":2,"a":{"y":1,"b":2},"n":3}`, string(doc.With("m", 2).With("n", 3).JSON()))
	require.Equal(t, 1, couch.Field[int](doc, "m"), "the original is unchanged")
}

func TestDigestGoesByMeaningAndNeverChanges(t *testing.T) {
	digest := func(text string) string { return couch.Digest(json.RawMessage(text)) }
	require.Equal(t, digest(`{"a":10,"b":["é<"]}`), digest(`{"b":["\u00e9\u003c"],"a":10.0}`))
	require.NotEqual(t, digest(`9007199254740993`), digest(`9007199254740992`))
	require.NotEqual(t, couch.Digest("ab", "c"), couch.Digest("a", "bc"))
	// printf '[{"a":1}]' | sha256sum
	require.Equal(t, "b713f6d2a989e907c58516a7c8bb4877", digest(`{"a":1}`))
}

func TestOneBadDocumentDoesNotFailABulkWrite(t *testing.T) {
	db := couchtest.NewDB(t)
	saved := db.SaveAll(t.Context(), []any{
		map[string]any{"_id": "a"},
		map[string]any{"_id": "huge", "text": strings.Repeat("x", 8_000_001)},
		map[string]any{"_id": "b"},
		map[string]any{"_id": "c", "_rev": "1-abc"},
	})
	require.NoError(t, saved[0].Err)
	require.Equal(t, http.StatusRequestEntityTooLarge, couch.Status(saved[1].Err))
	require.NoError(t, saved[2].Err)
	require.True(t, couch.IsConflict(saved[3].Err))
}

func TestAWriteWithoutQuorumIsNotASuccess(t *testing.T) {
	client := proxied(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, `[{"ok":true,"rev":"1-a"},{"ok":true,"rev":"1-b","accepted":true}]`)
	})
	saved := client.DB("any").SaveAll(t.Context(), []any{1, 2})
	require.NoError(t, saved[0].Err)
	require.ErrorIs(t, saved[1].Err, couch.ErrNoQuorum)
}

func TestWriterGivesEachCallerItsOwnResult(t *testing.T) {
	db := couchtest.NewDB(t)
	var requests atomic.Int32
	writer := couch.NewWriter(proxied(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		requests.Add(1)
		forward.ServeHTTP(w, r)
	}).DB(db.Name))
	revs := make([]string, 200)
	var writers sync.WaitGroup
	for i := range revs {
		writers.Go(func() {
			var err error
			revs[i], err = writer.Save(t.Context(), map[string]any{"_id": fmt.Sprint(i), "n": i})
			assert.NoError(t, err)
		})
	}
	writers.Wait()
	for i, rev := range revs {
		require.Equal(t, rev, couchtest.Get(t, db, fmt.Sprint(i)).Rev())
	}
	require.Less(t, requests.Load(), int32(100))
}

func TestReadPagesIsBoundedAndSurvivesAnUnreadableDocument(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Fill(t, db, "big", 5, couchtest.Same(`{"text":"`+strings.Repeat("x", 7_000_000)+`"}`))
	deep, err := http.NewRequestWithContext(t.Context(), http.MethodPut, couchtest.URL+"/"+db.Name+"/deep",
		strings.NewReader(`{"a":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)+`}`))
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(deep)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	keys := []couch.Key{{ID: "big-0"}, {ID: "big-1"}, {ID: "big-2"}, {ID: "big-3"}, {ID: "deep"}, {ID: "absent"}, {ID: "big-4"}}
	var got []string
	require.NoError(t, db.ReadPages(t.Context(), keys, func(page []couch.Found) error {
		require.LessOrEqual(t, len(page), 3)
		for _, found := range page {
			got = append(got, fmt.Sprint(found.Winner().ID(), "/", found.TooDeep))
		}
		return nil
	}))
	require.Equal(t, []string{"big-0/false", "big-1/false", "big-2/false", "big-3/false", "/true", "/false", "big-4/false"}, got)
}

func TestAReadThatIsTooLongForAProxyIsMadeInParts(t *testing.T) {
	const limit = 1000
	client := proxied(t, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.ContentLength > limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		forward.ServeHTTP(w, r)
	})
	direct, prefix := couchtest.NewDB(t), strings.Repeat("x", limit/4)
	couchtest.Fill(t, direct, prefix, 20, couchtest.Same(`{}`))
	var ids, read []string
	for i := range 20 {
		ids = append(ids, fmt.Sprint(prefix, "-", i))
	}
	db := client.DB(direct.Name)
	require.NoError(t, db.ReadPages(t.Context(), couch.Keys(ids), func(page []couch.Found) error {
		for _, found := range page {
			read = append(read, found.Winner().ID())
		}
		return nil
	}))
	require.Equal(t, ids, read)

	err := db.ReadPages(t.Context(), []couch.Key{{ID: strings.Repeat("x", limit)}}, nil)
	require.Equal(t, http.StatusRequestEntityTooLarge, couch.Status(err))
}

func TestReadPicksTheWinnerThatCouchDBDoes(t *testing.T) {
	db := couchtest.NewDB(t)
	require.NoError(t, db.Do(t.Context(), http.MethodPost, "/_bulk_docs", json.RawMessage(`{"new_edits":false,"docs":[
		{"_id":"a","_rev":"9-ff"},{"_id":"a","_rev":"10-aa"},{"_id":"a","_rev":"10-bb"},{"_id":"a","_rev":"11-cc","_deleted":true}]}`), nil))
	var winner couch.Object
	require.NoError(t, db.Get(t.Context(), "a", &winner))
	found, err := db.Read(t.Context(), couch.Key{ID: "a"})
	require.NoError(t, err)
	require.Len(t, found.Leaves, 3)
	require.Equal(t, winner.Rev(), found.Winner().Rev())
}

func TestChangesPagesThroughABacklogWithExactlyTheMatches(t *testing.T) {
	db := couchtest.NewDB(t)
	couchtest.Fill(t, db, "doc", 12_000, func(i int) string { return fmt.Sprintf(`{"n":%d}`, i) })
	couchtest.Put(t, db, "_design/x", `{"n":0}`)
	couchtest.Put(t, db, "gone", `{"n":0,"_deleted":true}`)

	for every, want := range map[int]int{1: 12_000, 7: 1715, 20_000: 1} {
		seen, pages := map[string]bool{}, 0
		for page := (couch.Page{End: couch.Beginning, More: true}); page.More; pages++ {
			var err error
			page, err = db.Changes(t.Context(), page.End, couch.Filter{Selector: couch.Selector{"n": couch.Selector{"$mod": []int{every, 0}}}}, 0)
			require.NoError(t, err)
			for _, change := range page.Changes {
				seen[change.ID] = true
			}
		}
		require.Len(t, seen, want)
		require.Greater(t, pages, 1, "even a feed with no matches reports progress on the way")
	}
}

func TestASilentConnectionIsNoticed(t *testing.T) {
	client := proxied(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.WriteString(w, `{"results":[`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	_, err := client.WithSilence(50*time.Millisecond).DB("any").Changes(t.Context(), couch.Beginning, couch.Filter{}, time.Hour)
	require.ErrorIs(t, err, couch.ErrSilent)
}

func TestInstallUpgradesAndNeverDowngrades(t *testing.T) {
	db := couchtest.NewDB(t)
	install := func(format int) string {
		require.NoError(t, db.Install(t.Context(), couch.Design{ID: "_design/x", Format: format, Language: "javascript", Views: map[string]any{}}))
		return couchtest.Get(t, db, "_design/x").Rev()[:1]
	}
	require.Equal(t, []string{"1", "1", "2", "2"}, []string{install(1), install(1), install(2), install(1)})
}

func TestErrorsNeverHoldThePassword(t *testing.T) {
	_, err := couch.New("http://admin:hunter2%@127.0.0.1:5984")
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hunter2")

	client := proxied(t, func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
	_, err = client.DB("any").UpdateSeq(t.Context())
	require.EqualError(t, err, "reach CouchDB: EOF")
}

func BenchmarkChangesOverPlainDocuments(b *testing.B) {
	const docs = 100_000
	db := couchtest.NewDB(b)
	couchtest.Fill(b, db, "plain", docs, couchtest.Same(`{"n":1}`))
	for b.Loop() {
		for page := (couch.Page{End: couch.Beginning, More: true}); page.More; {
			var err error
			page, err = db.Changes(b.Context(), page.End, couch.Filter{Selector: couch.Selector{"n": 2}}, 0)
			require.NoError(b, err)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(docs*b.N)/b.Elapsed().Seconds(), "docs/s")
}
