// Package owner gives a ledger one owner. Another deployment would end the runs of rules that it does not have, so it
// is refused. Of the owner's own processes one holds a lease and leads, and the others stand by.
//
// No run depends on the lease: two leaders that overlap for a moment only repeat messages.
package owner

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
)

type timing struct{ renew, expiry, look time.Duration }

var usual = timing{renew: 3 * time.Second, expiry: 12 * time.Second, look: time.Second}

const (
	// longSilent allows for clocks that differ. A shorter silence is timed on this machine's own clock.
	longSilent = 2 * time.Minute
	releaseFor = 2 * time.Second
)

var thisProcess = rand.Text()

// Lease is one process's claim to a ledger.
type Lease struct {
	Deployment Deployment
	// Ledger is the value of that key in the configuration.
	Ledger string
	State  *couch.DB
	// Templates and VersionsQueue, which serve has none of, tell whose a ledger is that has no record of it.
	Templates     *couch.DB
	VersionsQueue string

	timing     timing
	standingBy atomic.Bool
	// mutex guards Deployment.Watches.
	mutex sync.Mutex
}

// SetWatches follows a reload of the configuration. It may be called while Lead runs.
func (l *Lease) SetWatches(databases core.Databases) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.Deployment.Watches = Watches(databases)
}

func (l *Lease) self() Deployment {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.Deployment
}

// IsStandingBy reports whether Lead waits for a holder that it has seen alive. One that has died is only waited out.
func (l *Lease) IsStandingBy() bool { return l.standingBy.Load() }

// Check returns a *core.Error if the ledger belongs to another deployment. It writes nothing, and waits for CouchDB.
func (l *Lease) Check(ctx context.Context) error {
	_, err := l.await(ctx, false)
	return err
}

// Lead makes the same check, stands by until it has the lease, and calls lead. If another process takes the lease,
// lead's context ends and it stands by again. When ctx ends or lead returns, it gives the lease up.
func (l *Lease) Lead(ctx context.Context, lead func(context.Context) error) error {
	holder := thisProcess + rand.Text()
	for {
		if err := l.acquire(ctx, holder); ctx.Err() != nil {
			l.release(ctx, holder)
			return nil //nolint:nilerr // to be stopped while standing by is no failure
		} else if err != nil {
			return err
		}
		leading, lose := context.WithCancel(ctx)
		// The lease is kept while lead winds down.
		renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
		lost := make(chan bool)
		go func() {
			taken := l.renew(renewing, holder)
			lose()
			lost <- taken
		}()
		err := lead(leading)
		if stopRenewing(); !<-lost || ctx.Err() != nil {
			l.release(ctx, holder)
			return err
		}
		slog.Warn("another process has taken the ledger's lease")
	}
}

func (l *Lease) acquire(ctx context.Context, holder string) error {
	for {
		last, err := l.await(ctx, true)
		if err != nil {
			return err
		}
		if err = l.State.Install(ctx); err == nil {
			err = l.write(ctx, last, holder)
		}
		if err == nil || isFatal(err) {
			return explain(err)
		}
		// The write may have been stored, without a quorum or without a reply.
		if now, err := readRecord(ctx, l.State); err == nil && now.Holder == holder {
			return nil
		}
		if !retry.Sleep(ctx, l.times().look) {
			return ctx.Err()
		}
	}
}

// await returns the record once its lease may be taken or, unless it is to stand by, once it shows this deployment.
func (l *Lease) await(ctx context.Context, standBy bool) (record, error) {
	defer l.standingBy.Store(false)
	var seen observation
	for logged := ""; ; {
		current, err := l.read(ctx)
		waitingFor := current.Owner.String()
		switch {
		case isFatal(err):
			return current, explain(err)
		case err != nil:
			// A leader cannot renew during an outage either.
			seen.renewedAt, waitingFor = time.Now(), "CouchDB"
		default:
			seen = l.observe(seen, current)
			if !seen.ours && (seen.running || !l.maySucceed(current)) {
				return current, l.refusal(current.Owner)
			}
			if seen.gone || (seen.ours && !standBy) {
				return current, nil
			}
			if seen.running {
				l.standingBy.Store(true)
			}
		}
		if waitingFor != logged && ctx.Err() == nil {
			slog.Info("standing by", "for", waitingFor, "error", err)
		}
		if logged = waitingFor; !retry.Sleep(ctx, l.times().look) {
			return current, ctx.Err()
		}
	}
}

// observation is what looks at the record have shown.
type observation struct {
	last record
	// renewedAt is by this machine's clock.
	renewedAt time.Time
	// running is set if the owner has renewed its lease since the look before, and gone if it no longer holds it.
	ours, running, gone bool
}

func (l *Lease) observe(before observation, current record) observation {
	self, first := l.self(), before.last.ID == ""
	seen := observation{last: current, renewedAt: before.renewedAt}
	if !current.Renewed.Equal(before.last.Renewed) {
		seen.renewedAt, seen.running = time.Now(), !first && current.Holder != ""
	}
	// A standby stays one when its leader reloads with other rules.
	seen.ours = current.Owner.Engine == "" || self.is(current.Owner) || (before.ours && current.Owner.is(before.last.Owner))
	seen.gone = current.Holder == "" || time.Since(seen.renewedAt) >= l.expiryOf(current) ||
		(first && (current.holderHasDied(self.Host) || time.Since(current.Renewed) > longSilent))
	return seen
}

func (l *Lease) read(ctx context.Context) (record, error) {
	stored, err := readRecord(ctx, l.State)
	if err != nil || stored.Rev != "" {
		return stored, err
	}
	return l.infer(ctx, stored)
}

func (l *Lease) maySucceed(r record) bool {
	return (r.inferred && r.Owner.Engine == Local) || l.self().maySucceed(r.Owner, r.Holder == "")
}

func (l *Lease) expiryOf(r record) time.Duration {
	if r.inferred {
		// A heartbeat is not given up, so this is waited out after every orderly stop too.
		return l.times().expiry / 2
	}
	return l.times().expiry
}

func (l *Lease) times() timing { return cmp.Or(l.timing, usual) }

// renew reports true when another has taken the lease, and false when ctx ends. An outage of CouchDB is neither.
func (l *Lease) renew(ctx context.Context, holder string) (lost bool) {
	for retry.Sleep(ctx, l.times().renew) {
		call, cancel := context.WithTimeout(ctx, l.times().expiry/2)
		current, err := readRecord(call, l.State)
		if lost = err == nil && current.Holder != holder && current.Owner.Engine != ""; err == nil && !lost {
			_ = l.write(call, current, holder)
		}
		if cancel(); lost {
			return true
		}
	}
	return false
}

// release lets a standby take over at once. If it fails, the lease runs out by itself.
func (l *Lease) release(ctx context.Context, holder string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseFor)
	defer cancel()
	for {
		// A renewal that was cut short may land in between.
		if current, err := readRecord(ctx, l.State); err != nil || current.Holder != holder || !couch.IsConflict(l.write(ctx, current, "")) {
			return
		}
	}
}

func (l *Lease) write(ctx context.Context, last record, holder string) error {
	_, err := l.State.Save(ctx, record{
		ID: recordID, Rev: last.Rev, Format: format, Owner: l.self(), Holder: holder, PID: os.Getpid(), Renewed: time.Now().UTC(),
	})
	return err
}

func (l *Lease) refusal(owner Deployment) error {
	return core.Errorf(core.Conflict, "the ledger %q on this CouchDB belongs to %s. To run beside that, set `ledger` in couchbell.yaml to "+
		"another name, such as `ledger: %s_staging`. To take its place, stop it and run `couchbell disown`", l.Ledger, owner, l.Ledger)
}

func isFatal(err error) bool {
	_, refused := errors.AsType[*core.Error](err)
	return refused || couch.IsDenied(err)
}

func explain(err error) error {
	if couch.IsDenied(err) {
		return fmt.Errorf("%w; if the user and password in COUCHDB_URL are right, run `couchbell install --user NAME` once as a server admin", err)
	}
	return err
}
