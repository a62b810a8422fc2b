package owner

import (
	"context"
	"net/http"
	"os/exec"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

var (
	shop   = []string{"orders", "orders receipt"}
	grown  = []string{"orders", "orders receipt", "orders reminder"}
	edited = []string{"orders", "orders reminder"}

	onAWS  = Deployment{AWS, "eu/1/shop", "task-1", shop}
	served = Deployment{Serve, "/etc/couchbell.yaml", "server", shop}
	laptop = Deployment{Local, "couchbell-0123abcd-versions", "laptop", shop}
)

func TestWhoMayHaveALedger(t *testing.T) {
	const own, once, ifStopped, never = "it is the owner", "once the owner is gone", "if the owner was shut down", "never"
	for name, c := range map[string]struct {
		owner, newcomer Deployment
		want            string
	}{
		"a rolling deployment on AWS":     {onAWS, Deployment{AWS, "eu/1/shop", "task-2", edited}, own},
		"another stack on AWS":            {onAWS, Deployment{AWS, "eu/1/staging", "task-2", shop}, never},
		"a move from AWS to serve":        {onAWS, served, once},
		"a move that adds a rule":         {served, Deployment{AWS, "eu/1/shop", "task-1", grown}, once},
		"a serve with other rules":        {onAWS, Deployment{Serve, served.Name, "server", edited}, never},
		"a laptop with the same rules":    {onAWS, laptop, never},
		"a laptop and serve":              {served, laptop, never},
		"a local stack on serve's host":   {served, Deployment{Local, laptop.Name, "server", shop}, ifStopped},
		"serve, restarted after an edit":  {served, Deployment{Serve, served.Name, "server", []string{"invoices"}}, own},
		"serve in a new container":        {served, Deployment{Serve, served.Name, "c0ffee", edited}, own},
		"a standby from another folder":   {served, Deployment{Serve, "/srv/couchbell.yaml", "spare", shop}, own},
		"another project's package":       {served, Deployment{Serve, served.Name, "spare", []string{"invoices"}}, never},
		"another project on the host":     {served, Deployment{Serve, "/srv/couchbell.yaml", "server", edited}, never},
		"a local stack after an edit":     {laptop, Deployment{Local, laptop.Name, "laptop", edited}, own},
		"a local stack's new container":   {laptop, Deployment{Local, laptop.Name, "c0ffee", edited}, once},
		"a second local stack":            {laptop, Deployment{Local, "another", "laptop", edited}, never},
		"serve after trying things local": {laptop, Deployment{Serve, served.Name, "server", edited}, once},
	} {
		got := never
		switch {
		case c.newcomer.is(c.owner):
			got = own
		case c.newcomer.maySucceed(c.owner, false):
			got = once
		case c.newcomer.maySucceed(c.owner, true):
			got = ifStopped
		}
		require.Equal(t, c.want, got, name)
	}
}

// leaseOn never lets a lease run out, so that no test depends on how fast it runs.
func leaseOn(state *couch.DB, d Deployment) *Lease {
	return &Lease{
		Deployment: d, Ledger: "couchbell", State: state, Templates: state,
		timing: timing{renew: 20 * time.Millisecond, expiry: time.Hour, look: 20 * time.Millisecond},
	}
}

// start leads in the background. Each time that it gets the lease, it sends the context under which it leads.
func start(t *testing.T, lease *Lease) (terms chan context.Context, stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	terms, ended := make(chan context.Context, 9), make(chan error, 1)
	go func() {
		ended <- lease.Lead(ctx, func(leading context.Context) error {
			terms <- leading
			<-leading.Done()
			return nil
		})
	}()
	return terms, func() error { cancel(); return <-ended }
}

func requireRefused(t *testing.T, lease *Lease) {
	t.Helper()
	err := lease.Check(t.Context())
	require.Equal(t, core.Conflict, core.KindOf(err), err)
	require.ErrorContains(t, err, "set `ledger` in couchbell.yaml")
}

func TestAStandbyWaitsAStrangerIsRefusedAndAMoveFollowsAStop(t *testing.T) {
	t.Parallel()
	state := couchtest.Client.DB(couchtest.Name())
	first, stopFirst := start(t, leaseOn(state, served))
	<-first
	second, stopSecond := start(t, leaseOn(state, served))
	require.NoError(t, leaseOn(state, served).Check(t.Context()))
	requireRefused(t, leaseOn(state, onAWS))
	require.Empty(t, second)
	_, err := Disown(t.Context(), state, false)
	require.ErrorContains(t, err, "is running")

	require.NoError(t, stopFirst())
	<-second
	require.NoError(t, stopSecond())
	requireRefused(t, leaseOn(state, laptop))
	moved, stopMoved := start(t, leaseOn(state, onAWS))
	<-moved
	require.NoError(t, stopMoved())

	last, err := Disown(t.Context(), state, false)
	require.NoError(t, err)
	require.Equal(t, onAWS, last)
	require.NoError(t, leaseOn(state, laptop).Check(t.Context()))
}

func TestOnlyAHolderThatRenewsItsLeaseMakesAStandby(t *testing.T) {
	t.Parallel()
	state, looks := couchtest.NewDB(t), make(chan struct{})
	held := record{ID: recordID, Format: format, Owner: served, Holder: "another", Renewed: time.Now()}
	held.Owner.Host = "elsewhere"
	var err error
	held.Rev, err = state.Save(t.Context(), held)
	require.NoError(t, err)
	proxy := couchtest.NewProxy(t, couchtest.URL)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		select {
		case looks <- struct{}{}:
		default:
		}
		forward.ServeHTTP(w, r)
	})
	client, err := couch.New(proxy.URL)
	require.NoError(t, err)

	lease := leaseOn(client.DB(state.Name), served)
	_, stop := start(t, lease)
	for range 5 {
		<-looks
	}
	require.False(t, lease.IsStandingBy(), "the holder may have died")
	held.Renewed = held.Renewed.Add(time.Second)
	_, err = state.Save(t.Context(), held)
	require.NoError(t, err)
	require.Eventually(t, lease.IsStandingBy, 2*time.Minute, 20*time.Millisecond)
	require.NoError(t, stop())
}

func TestALeaderThatFallsSilentIsReplacedAndThenStandsBy(t *testing.T) {
	t.Parallel()
	state := couchtest.NewDB(t)
	slow, standby := leaseOn(state, served), leaseOn(state, served)
	slow.timing.renew, standby.timing.expiry = time.Second, 200*time.Millisecond
	first, stopFirst := start(t, slow)
	term := <-first
	second, stopSecond := start(t, standby)
	<-second
	<-term.Done()
	require.NoError(t, stopSecond())
	<-first
	require.NoError(t, stopFirst())
}

func TestAStandbyOnAnotherHostMayTakeOverWithin20SecondsOfTheLastRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		standby := &Lease{Deployment: Deployment{Engine: Serve, Name: "/etc/couchbell.yaml", Host: "second"}}
		last := record{ID: recordID, Owner: Deployment{Engine: Serve, Name: "/etc/couchbell.yaml", Host: "first"}, Holder: "leader", Renewed: time.Now()}
		var seen observation
		for !seen.gone {
			time.Sleep(usual.look)
			seen = standby.observe(seen, last)
		}
		require.Greater(t, time.Since(last.Renewed), 3*usual.renew, "a leader may miss a few renewals")
		require.Less(t, time.Since(last.Renewed), 20*time.Second)
	})
}

func TestTheLeaseOfAProcessThatHasDiedOnThisHostIsTakenAtOnce(t *testing.T) {
	t.Parallel()
	state, dead := couchtest.NewDB(t), exec.CommandContext(t.Context(), "true")
	require.NoError(t, dead.Run())
	_, err := state.Save(t.Context(), record{ID: recordID, Format: format, Owner: served, Holder: "killed", PID: dead.Process.Pid, Renewed: time.Now()})
	require.NoError(t, err)
	requireRefused(t, leaseOn(state, Deployment{Local, laptop.Name, served.Host, shop}))
	terms, stop := start(t, leaseOn(state, served))
	<-terms
	require.NoError(t, stop())
}

func TestALedgerWithNoRecordBelongsToThePollerThatLeftItsCheckpoint(t *testing.T) {
	t.Parallel()
	state := couchtest.NewDB(t)
	beat := func(ctx context.Context, at time.Time) error {
		return state.PutLocal(ctx, "_local/heartbeat", map[string]any{"format": 1, "at": at})
	}
	require.NoError(t, state.PutLocal(t.Context(), "_local/couchbell-1", map[string]any{"format": 1, "queue": "shop-VersionsQueue-X1"}))
	require.NoError(t, beat(t.Context(), time.Now().Add(-time.Hour)))
	requireRefused(t, leaseOn(state, laptop))
	requireRefused(t, leaseOn(state, onAWS))
	require.NoError(t, leaseOn(state, served).Check(t.Context()))

	require.NoError(t, beat(t.Context(), time.Now()))
	go func() {
		for beat(t.Context(), time.Now()) == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	requireRefused(t, leaseOn(state, served))
	upgrade := leaseOn(state, onAWS)
	upgrade.VersionsQueue = "shop-VersionsQueue-X1"
	terms, stop := start(t, upgrade)
	<-terms
	require.NoError(t, stop())
}
