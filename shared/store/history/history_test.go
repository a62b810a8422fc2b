package history

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/ledger"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

const noon = core.Instant(1_799_150_400_000)

func newHistory(t testing.TB) *History {
	h := Open(couchtest.NewDB(t))
	h.indexWait = time.Hour
	require.NoError(t, h.ledger.Install(t.Context()))
	require.NoError(t, h.Install(t.Context()))
	return h
}

func newRun(id, db, doc string, state core.State, created core.Instant) core.Run {
	run := core.NewRun(id, core.Subject{DB: db, Doc: doc}, created)
	if state == core.Waiting {
		return run
	}
	if run = run.Start(created, created+60_000, "worker"); state == core.Running {
		return run
	}
	return run.End(created+10, core.Outcome{State: state}, core.Policy{Attempts: 8})
}

func store(t testing.TB, h *History, runs ...core.Run) {
	for chunk := range slices.Chunk(runs, 2000) {
		for _, saved := range h.ledger.SaveAll(t.Context(), chunk) {
			require.NoError(t, saved.Err)
		}
	}
}

func listAll(t *testing.T, h *History, filter Filter, limit int) (ids []string) {
	for cursor := ""; ; {
		page, err := h.List(t.Context(), filter, cursor, limit)
		require.NoError(t, err)
		require.LessOrEqual(t, len(page.Runs), limit)
		for _, run := range page.Runs {
			ids = append(ids, run.Run)
		}
		if cursor = page.Next; cursor == "" {
			return ids
		}
	}
}

func TestEveryFilterListsItsRunsOnceAndNewestFirst(t *testing.T) {
	t.Parallel()
	h, random := newHistory(t), rand.New(rand.NewPCG(1, 2))
	// A view takes the first two for the same key, and the next two too.
	docs := []string{"caf\u00e9", "cafe\u0301", "ab", "a\u200bb", "😀", strings.Repeat("long", 5000)}
	var runs []core.Run
	for i := range 90 {
		// Many share their millisecond, as in a burst.
		runs = append(runs, newRun(fmt.Sprintf("%08x-%d", random.Uint32(), i), []string{"a", "a/b"}[random.IntN(2)],
			docs[random.IntN(len(docs))], States()[random.IntN(6)], noon+core.Instant(random.IntN(8))))
		runs[i].Rule, runs[i].RuleID = []string{"", "first", "renamed"}[i%3], []string{"", "", "first"}[i%3]
		runs[i].Delivery = []*core.Delivery{nil, nil, {State: core.Bounced}, {State: core.Delivered}}[i%4]
	}
	store(t, h, runs...)
	slices.SortFunc(runs, func(a, b core.Run) int {
		return strings.Compare(fmt.Sprint(b.Created, b.ID), fmt.Sprint(a.Created, a.ID))
	})

	filters := []Filter{
		{},
		{DB: "a"},
		{DB: "none"},
		{State: core.Failed},
		{State: core.Cancelled, DB: "a/b"},
		{DB: "a", Doc: "ab"},
		{DB: "a/*"},
		{Rule: "first"},
		{Rule: "first", DB: "a", State: core.Done},
		{Rule: "first", DB: "a/*"},
		{Delivery: core.Bounced},
		{Delivery: core.Bounced, DB: "a"},
	}
	for _, doc := range docs {
		filters = append(filters, Filter{Doc: doc})
	}
	for _, filter := range filters {
		var want []string
		for _, run := range runs {
			if (filter.DB == "" || strings.Replace(filter.DB, "*", "b", 1) == run.DB) && (filter.Doc == "" || filter.Doc == run.Doc) &&
				(filter.State == "" || filter.State == run.State) && (filter.Rule == "" || run.Rule != "") &&
				(filter.Delivery == "" || run.Delivery.IsTrouble()) {
				want = append(want, run.ID)
			}
		}
		require.Equal(t, want, listAll(t, h, filter, 7), "%.80v", filter)
		page, err := h.List(t.Context(), filter, "", 1)
		require.NoError(t, err)
		if _, countable := filter.scope(); countable || page.Total != nil {
			require.Equal(t, new(len(want)), page.Total, "%.80v", filter)
		}
	}
}

func TestOnlyRunsAreRunsAndThoseOfFormat1Count(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	couchtest.Put(t, h.db, "old:0123", `{"format":1}`)
	couchtest.Put(t, h.db, "first", `{"format":1,"db":"a","id":"x","doc_rev":"1-a","state":"done","started":1000,"ended":2000}`)

	require.Equal(t, []string{"first"}, listAll(t, h, Filter{}, 5))
	counts, _, err := h.Counts(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[core.State]int{"waiting": 0, "running": 0, "done": 1, "failed": 0, "unknown": 0, "cancelled": 0}, counts)
	for _, id := range []string{"old:0123", "_design/couchbell", "", "absent"} {
		_, err := h.Get(t.Context(), id)
		require.ErrorIs(t, err, ledger.ErrNoRun, id)
		_, err = h.Apply(t.Context(), core.Run.Retry, id)
		require.ErrorIs(t, err, ledger.ErrNoRun, id)
	}
	first, err := h.Get(t.Context(), "first")
	require.NoError(t, err)
	require.True(t, Describe(first).Trimmed)
	require.Equal(t, time.UnixMilli(1000).UTC(), Describe(first).Created)
}

func TestThroughputCountsEachEndInItsStep(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	store(t, h,
		newRun("a", "db", "a", core.Done, noon), newRun("b", "db", "b", core.Done, noon-60_000), newRun("c", "db", "c", core.Failed, noon-60_000),
		newRun("cancelled", "db", "d", core.Cancelled, noon), newRun("early", "db", "e", core.Done, noon-180_000), newRun("ahead", "db", "f", core.Done, noon+60_000))
	now := noon.Time().Add(30 * time.Second)
	plot, err := h.Throughput(t.Context(), now, 3)
	require.NoError(t, err)
	require.Equal(t, []Step{{At: (noon - 120_000).Time()}, {At: (noon - 60_000).Time(), Done: 1, Failed: 1}, {At: noon.Time(), Done: 1}}, plot.Items)

	plot, err = h.Throughput(t.Context(), now, 7*24*60)
	require.NoError(t, err)
	require.LessOrEqual(t, len(plot.Items), maxSteps+1)
}

func TestABulkChangeGoesThroughEveryPage(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	runs := []core.Run{newRun("doubted", "db", "x", core.Unknown, noon), newRun("elsewhere", "other", "x", core.Failed, noon)}
	for i := range MaxBulk + 5 {
		runs = append(runs, newRun(fmt.Sprint("r", i), "db", "x", core.Failed, noon))
	}
	store(t, h, runs...)
	filter := Filter{State: core.Failed, DB: "db"}
	first, err := h.ApplyToPage(t.Context(), core.Run.Retry, filter, "")
	require.NoError(t, err)
	require.Equal(t, MaxBulk, first.Changed)
	second, err := h.ApplyToPage(t.Context(), core.Run.Retry, filter, first.Next)
	require.NoError(t, err)
	require.Equal(t, Tally{Changed: 5, Refused: []Refused{}}, second)

	named, err := h.ApplyToEach(t.Context(), core.Run.Retry, []string{"elsewhere", "elsewhere", "doubted", "absent"}, Filter{State: core.Failed})
	require.NoError(t, err)
	require.Equal(t, Tally{Changed: 1, Refused: []Refused{{"doubted", errMovedOn.Error()}, {"absent", ledger.ErrNoRun.Error()}}}, named)
}

func TestAnIndexThatIsBehindSaysSoAndShowsNothingOutdated(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	store(t, h, newRun("moved", "db", "x", core.Failed, noon), newRun("stayed", "db", "x", core.Failed, noon))
	require.Len(t, listAll(t, h, Filter{}, 5), 2)
	_, err := h.Apply(t.Context(), core.Run.Retry, "moved")
	require.NoError(t, err)

	proxy := couchtest.NewProxy(t, couchtest.URL)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.Contains(r.URL.Path, "/_view/") && r.URL.RawQuery == "" {
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	})
	client, err := couch.New(proxy.URL)
	require.NoError(t, err)
	slow := Open(client.DB(h.db.Name))
	slow.indexWait = 10 * time.Millisecond

	page, err := slow.List(t.Context(), Filter{State: core.Failed}, "", 5)
	require.NoError(t, err)
	require.True(t, page.Stale)
	require.Len(t, page.Runs, 1)
	require.Equal(t, "stayed", page.Runs[0].Run)
	_, stale, err := slow.CountEach(t.Context(), []Filter{{DB: "db"}})
	require.NoError(t, err)
	require.True(t, stale)
}

func TestTheIndexWaitsForAQuietLedger(t *testing.T) {
	t.Parallel()
	h := newHistory(t)
	indexed := func() int {
		counts, _, err := h.Stale().Counts(t.Context())
		require.NoError(t, err)
		return counts[core.Done]
	}
	var burst []core.Run
	for i := range quietWrites + 1 {
		burst = append(burst, newRun(fmt.Sprint("r", i), "db", "x", core.Done, noon))
	}
	store(t, h, burst...)
	for second, want := range []int{0, len(burst)} {
		caughtUp, err := h.CatchUp(t.Context(), noon.Time().Add(time.Duration(second)*time.Second))
		require.NoError(t, err)
		require.Equal(t, []any{want > 0, want}, []any{caughtUp, indexed()})
	}
}

// BenchmarkHistory reads a ledger of 100,000 runs, after timing how its index catches up with all of them.
func BenchmarkHistory(b *testing.B) {
	const size = 100_000
	h := newHistory(b)
	runs := make([]core.Run, size)
	for i := range runs {
		state, doc := core.Done, fmt.Sprint("order-", i)
		if i%100 == 0 {
			state = core.Failed
		}
		runs[i] = newRun(core.RuleRun("shop", "confirm", doc, ""), fmt.Sprint("shop-", i%7), doc, state, noon+core.Instant(i*30))
	}
	store(b, h, runs...)
	// The ledger's own indexes are not to be built while this one is timed.
	_, err := h.ledger.Holds(b.Context())
	require.NoError(b, err)
	b.Run("catch up", func(b *testing.B) {
		for range b.N {
			for h.follower.indexed == 0 {
				_, _ = h.CatchUp(b.Context(), time.Now())
			}
		}
		b.ReportMetric(size/b.Elapsed().Seconds(), "runs/s")
	})

	list := func(filter Filter, cursor string) func() error {
		return func() error {
			_, err := h.List(b.Context(), filter, cursor, 50)
			return err
		}
	}
	for _, c := range []struct {
		name string
		read func() error
	}{
		{"newest", list(Filter{}, "")},
		{"a page far back", list(Filter{}, place{int64(runs[1000].Created), runs[1000].ID}.cursor())},
		{"failed in one database", list(Filter{State: core.Failed, DB: "shop-3"}, "")},
		{"one document", list(Filter{Doc: "order-777"}, "")},
		{"counts", func() error { _, _, err := h.Counts(b.Context()); return err }},
		{"throughput", func() error { _, err := h.Throughput(b.Context(), runs[size-1].Created.Time(), 60); return err }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, c.read())
			}
		})
	}
}
