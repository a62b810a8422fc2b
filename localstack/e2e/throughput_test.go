package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couchtest"
	"couchbell/shared/trigger"
)

func BenchmarkEmails(b *testing.B) {
	d := newDev(b, "").start()
	db, doc := d.admin.DB("monitor"), `{"trigger":`+emailTo("welcome", "a@example.com", "")+`}`

	b.Run("one at a time", func(b *testing.B) {
		var times []float64
		for b.Loop() {
			since, err := db.UpdateSeq(b.Context())
			require.NoError(b, err)
			started := time.Now()
			_, err = db.Save(b.Context(), couchtest.Object(b, doc))
			require.NoError(b, err)
			for page := (couch.Page{End: since}); len(page.Changes) == 0; {
				page, err = db.Changes(b.Context(), page.End, couch.Selector{"trigger.state": trigger.Done}, time.Second)
				require.NoError(b, err)
			}
			times = append(times, time.Since(started).Seconds()*1000)
		}
		slices.Sort(times)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(times[len(times)/2], "median-ms")
	})

	b.Run("burst", func(b *testing.B) {
		const burst = 10_000
		for i := 0; b.Loop(); i++ {
			prefix := fmt.Sprint("burst", i)
			couchtest.Fill(b, db, prefix, burst, couchtest.Same(doc))
			for strings.Count(d.log(), "run done  db=monitor  id="+prefix) < burst {
				time.Sleep(100 * time.Millisecond)
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(burst*b.N)/b.Elapsed().Seconds(), "emails/s")
	})
}
