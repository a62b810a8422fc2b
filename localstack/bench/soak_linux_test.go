package bench

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/engine/scheduler"
	"couchbell/shared/store/history"
)

// BenchmarkSoak gives serve one burst after another, 1,000,000 triggers in all, and then trims their runs.
func BenchmarkSoak(b *testing.B) {
	const bursts = 200
	f := figures{}
	for b.Loop() {
		try(b, func(t *trial) {
			serve, began := t.startWarmServe(), time.Now()
			var rate float64
			for range 10 {
				tenthBegan, before := time.Now(), t.accepted.Load()
				for range bursts / 10 {
					t.writeSignups(*size)
					// The next burst is written while this one is worked on, so that serve is never idle.
					t.awaitMail(t.asked - *size)
				}
				rate = float64(t.accepted.Load()-before) / time.Since(tenthBegan).Seconds()
				b.Logf("%d sent, %.0f a second, %.0f MiB resident", t.accepted.Load(), rate, t.statusMiB(serve.PID, "VmRSS"))
			}
			t.awaitMail(t.asked)
			f.add("triggers/s", float64(*size*bursts)/time.Since(began).Seconds())
			f.add("last-tenth/s", rate)
			t.awaitResults()
			f.add("peak-MiB", t.statusMiB(serve.PID, "VmHWM"))
			require.NoError(t, syscall.Kill(serve.PID, syscall.SIGTERM))
			<-serve.Done

			ledger := t.couchDB.DB("couchbell_runs")
			f.add("B/run", t.compactedBytes(ledger)/float64(t.asked))
			t.trim(ledger)
			f.add("B/trimmed-run", t.compactedBytes(ledger)/float64(t.asked))
		})
	}
	f.report(b)
}

func (t *trial) trim(ledger *couch.DB) {
	writes := func() int {
		seq, err := ledger.UpdateSeq(t.Context())
		require.NoError(t, err)
		return couch.Generation(seq)
	}
	sweeper := scheduler.Sweeper{History: history.Open(ledger), Keep: time.Millisecond}
	for want := writes() + t.asked; writes() < want; time.Sleep(10 * time.Millisecond) {
		_, err := sweeper.RunOnce(t.Context())
		require.NoError(t, err)
	}
}

// compactedBytes is the size of a database's files, without its indexes.
func (t *trial) compactedBytes(db *couch.DB) float64 {
	var info struct {
		Compacting bool `json:"compact_running"`
		Sizes      struct{ File float64 }
	}
	awaitCompaction := func() {
		for info.Compacting = true; info.Compacting; {
			time.Sleep(time.Second)
			require.NoError(t, db.Do(t.Context(), http.MethodGet, "", nil, &info))
		}
	}
	// One that CouchDB began by itself may leave in what was written meanwhile.
	awaitCompaction()
	require.NoError(t, db.Do(t.Context(), http.MethodPost, "/_compact", struct{}{}, nil))
	awaitCompaction()
	return info.Sizes.File
}
