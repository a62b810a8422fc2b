package scheduler

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/history"
	"couchbell/shared/store/ledger"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

var noon = time.Date(2030, time.May, 1, 12, 0, 0, 0, time.UTC)

type recorder struct {
	runs  []string
	fault error
}

func (r *recorder) Send(_ context.Context, refs []core.Ref) (<-chan struct{}, error) {
	for _, ref := range refs {
		r.runs = append(r.runs, ref.Run)
	}
	return nil, r.fault
}

func newLedger(t *testing.T, runs ...core.Run) (*couch.DB, *ledger.Ledger) {
	db := couchtest.NewDB(t)
	require.NoError(t, ledger.Open(db).Install(t.Context()))
	for _, saved := range ledger.Open(db).SaveAll(t.Context(), runs) {
		require.NoError(t, saved.Err)
	}
	return db, ledger.Open(db)
}

func TestADueRunIsQueuedOnceUntilItsMessageMayBeLost(t *testing.T) {
	_, runs := newLedger(t, core.NewRun("r", core.Subject{}, core.At(noon)))
	queue := &recorder{}
	due := Due{Ledger: runs, Queue: queue}
	for _, step := range []struct {
		after time.Duration
		fault error
		sent  int
	}{
		{-time.Millisecond, nil, 0},
		{0, errors.New("the queue is down"), 1},
		{time.Second, nil, 2},
		{resendAfter, nil, 2},
		{resendAfter + time.Second, nil, 3},
	} {
		queue.fault = step.fault
		require.Equal(t, step.fault, due.runAt(t.Context(), noon.Add(step.after)))
		require.Len(t, queue.runs, step.sent, step.after)
	}
}

func TestAnEndedRunIsQueuedOnlyForItsWriteBack(t *testing.T) {
	db, runs := newLedger(t)
	couchtest.Put(t, db, "ended", `{"format":1,"state":"done","due":1,"output":"kept"}`)
	couchtest.Put(t, db, "owing", `{"format":1,"state":"done","due":1,"news":true}`)
	queue := &recorder{}
	require.NoError(t, (&Due{Ledger: runs, Queue: queue}).runAt(t.Context(), noon))
	require.Equal(t, []string{"owing"}, queue.runs)
	ended, err := runs.Reload(t.Context(), "ended")
	require.NoError(t, err)
	require.Equal(t, []any{core.Instant(0), false, `"kept"`}, []any{ended.Due, ended.Trimmed, string(ended.Output)})
}

func TestOneDatabasesBacklogDoesNotKeepAnotherWaiting(t *testing.T) {
	email := core.Resource{Name: "email"}
	held := []core.Run{core.NewRun("late", core.Subject{DB: "userdb-b"}, 9000).Hold(9000, email, "slow")}
	for i := range 100 {
		held = append(held, core.NewRun(fmt.Sprint("early", i), core.Subject{DB: "userdb-a"}, 1).Hold(1, email, "slow"))
	}
	_, runs := newLedger(t, held...)
	_, err := runs.Holds(t.Context())
	require.NoError(t, err)
	queue := &recorder{}
	_, err = (&Releaser{Ledger: runs, Queue: queue}).RunOnce(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"early0", "late"}, queue.runs)
}

func TestTheSweepTrimsAfterKeepAndThenCompacts(t *testing.T) {
	run := core.NewRun("r", core.Subject{DB: "shop", Doc: "x"}, 1).End(core.At(noon), core.Outcome{State: core.Failed, Error: "ada@example.com"}, core.Policy{})
	db, _ := newLedger(t, run)
	sweeper := Sweeper{History: history.Open(db), Keep: time.Hour}
	require.NoError(t, sweeper.History.Install(t.Context()))
	first := couch.Key{ID: "r", Rev: couchtest.Get(t, db, "r").Rev()}

	trimsAfter := func(after time.Duration) bool {
		require.NoError(t, sweeper.runAt(t.Context(), noon.Add(after)))
		return couch.Field[bool](couchtest.Get(t, db, "r"), "trimmed")
	}
	require.False(t, trimsAfter(0))
	// A sweep waits only a few seconds for the index that it has set going, and then makes do with what is there.
	for deadline := time.Now().Add(time.Minute); ; {
		require.False(t, trimsAfter(time.Hour-time.Second))
		counts, _, err := sweeper.History.Stale().Counts(t.Context())
		require.NoError(t, err)
		if counts[core.Failed] == 1 {
			break
		}
		require.True(t, time.Now().Before(deadline), "no sweep has brought the index up to date")
	}
	require.False(t, trimsAfter(time.Hour-time.Second))
	require.True(t, trimsAfter(time.Hour))
	require.Eventually(t, func() bool {
		found, err := db.Read(t.Context(), first)
		return err == nil && found.Winner() == nil
	}, time.Minute, 50*time.Millisecond)
}
