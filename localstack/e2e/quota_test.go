package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/api/status"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

// One attempt each, so that any that throttling used up would show as a failure.
const quotaConfig = `
email: {from: shop@example.com}
runs: {attempts: 1}
databases: [{name: mail, allow: {templates: [hello]}}]`

func startQuota(t testing.TB) (*dev, *couch.DB, *couchtest.Proxy) {
	d := newDev(t, quotaConfig)
	ses := d.withSES()
	d.start().publish("hello", `{"subject":"s","body":"x"}`)
	return d, d.createDB("mail"), ses
}

// limitSES has SES take 14 emails a second, and counts the calls.
func limitSES(ses *couchtest.Proxy) (accepted, refused *atomic.Int64) {
	accepted, refused = new(atomic.Int64), new(atomic.Int64)
	var mutex sync.Mutex
	var second int64
	var inSecond int
	ses.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		mutex.Lock()
		defer mutex.Unlock()
		if now := time.Now().Unix(); now != second {
			second, inSecond = now, 0
		}
		if inSecond++; inSecond > 14 {
			refused.Add(1)
			refuse(w, http.StatusTooManyRequests, "TooManyRequestsException")
			return
		}
		accepted.Add(1)
		forward.ServeHTTP(w, r)
	})
	return accepted, refused
}

// sendAgainstQuota writes a burst under that limit, and returns how many calls SES refused.
func sendAgainstQuota(t testing.TB, db *couch.DB, ses *couchtest.Proxy, burst int) int {
	accepted, refused := limitSES(ses)
	box := newInbox()
	couchtest.Fill(t, db, "burst", burst, couchtest.Same(`{"trigger":`+emailTo("hello", box.at("a"), "")+`}`))
	for sent := 0; sent < burst; sent = int(accepted.Load()) {
		eventually(t, "another email is sent", func() bool { return int(accepted.Load()) > sent })
	}
	awaitDone(t, db, burst)
	require.Len(t, box.received(t), burst)
	return int(refused.Load())
}

func TestSESLimitsHoldMailAndUseNoAttempts(t *testing.T) {
	t.Parallel()
	d, db, ses := startQuota(t)
	sendAgainstQuota(t, db, ses, 70)

	for code, reason := range map[string]string{"SendingPausedException": "SES has paused sending", "LimitExceededException": "SES is limiting sends"} {
		box := newInbox()
		ses.Inject(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { refuse(w, http.StatusBadRequest, code) })
		couchtest.Put(t, db, code, `{"trigger":`+emailTo("hello", box.at("a"), "")+`}`)
		eventually(t, "status shows the held mail", func() bool {
			held := decode[status.Report](t, d.call("GET /status", ""), http.StatusOK).Held
			return len(held) == 1 && held[0].Runs == 1 && held[0].Reason == reason+": "+code+": as the test wished"
		})
		d.awaitPutOff(db, code)
		ses.Inject(nil)
		result := awaitEnd(t, db, code)
		done[sent](t, result)
		require.Len(t, d.ledgerRun(result.Run).Attempts, 1)
		require.Len(t, box.received(t), 1)
	}
}

// BenchmarkQuota takes at least 12 minutes, so `make bench` leaves it out.
func BenchmarkQuota(b *testing.B) {
	const burst = 10_000
	_, db, ses := startQuota(b)
	began := time.Now()
	refused := sendAgainstQuota(b, db, ses, burst)
	b.ReportMetric(burst/time.Since(began).Seconds(), "emails/s")
	b.ReportMetric(float64(refused)/burst, "refusals/email")
}
