// Package poller is the always-on program: it decides, from the configuration, which feeds to relay.
package poller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"couchbell/shared/baseline"
	"couchbell/shared/config"
	"couchbell/shared/couch"
	"couchbell/shared/registry"
	"couchbell/shared/relay"
	"couchbell/shared/stores"
	"couchbell/shared/trigger"
)

// Ready is logged once every feed is being followed, or is known to be missing or forbidden.
const Ready = "every feed is being followed"

// Poller relays everything that the configuration asks for.
type Poller struct {
	Config *config.Config
	stores.Stores
	Triggers, Versions relay.Queue

	running  sync.WaitGroup
	starting atomic.Int64
	ready    sync.Once
}

// Run polls until ctx ends. It outlasts every fault but those that only a change of its settings can mend.
func (p *Poller) Run(ctx context.Context) error {
	var fatal error
	started := relay.Persist(ctx, slog.With("job", "starting"), func() error {
		err := p.prepare(ctx)
		if couch.IsDenied(err) || couch.Status(err) == http.StatusBadRequest {
			fatal, err = err, nil
		}
		return err
	})
	if !started || fatal != nil {
		return fatal
	}

	allBegun := p.expect()
	p.running.Go(func() { (&relay.Due{Ledger: p.Ledger, Queue: p.Triggers}).Run(ctx) })
	p.follow(ctx, relay.Feed{DB: p.CouchDB.DB(p.Config.Templates.Database), Queue: p.Versions, Selector: registry.Selector()})
	for i := range p.Config.Databases {
		entry := &p.Config.Databases[i]
		if entry.Allow != nil {
			p.watch(ctx, entry, relay.Feed{Queue: p.Triggers, Selector: trigger.Selector(), Settings: entry.Allow}, nil)
		}
		for _, rule := range entry.Rules {
			feed := relay.Feed{Queue: p.Triggers, Selector: rule.When, Rule: rule.Name, Settings: rule.Backfill}
			p.watch(ctx, entry, feed, baselineOf(entry, rule))
		}
	}
	allBegun()
	p.running.Wait()
	return nil
}

func baselineOf(entry *config.Database, rule config.Rule) *baseline.Rule {
	if rule.Backfill {
		return nil
	}
	return &baseline.Rule{Entry: entry.Name, Name: rule.Name, When: rule.When}
}

func (p *Poller) prepare(ctx context.Context) error {
	if err := p.Install(ctx); err != nil {
		return err
	}
	var baselines []baseline.Rule
	for _, entry := range p.Config.Databases {
		for _, rule := range entry.Rules {
			// Only CouchDB knows which operators and regular expressions its version takes.
			_, err := p.State.Matches(ctx, "any", rule.When)
			if refusal, ok := errors.AsType[*couch.Error](err); ok && refusal.Status == http.StatusBadRequest {
				return fmt.Errorf("%s: this is not a valid selector: %w", rule.WhenPlace, err)
			}
			if err != nil {
				return err
			}
			if wanted := baselineOf(&entry, rule); wanted != nil {
				baselines = append(baselines, *wanted)
			}
		}
	}
	return p.Baselines.KeepOnly(ctx, baselines)
}

// expect holds back Ready until the function that it returns is first called.
func (p *Poller) expect() func() {
	p.starting.Add(1)
	return sync.OnceFunc(func() {
		if p.starting.Add(-1) == 0 {
			p.ready.Do(func() { slog.Info(Ready) })
		}
	})
}

func (p *Poller) follow(ctx context.Context, feed relay.Feed) {
	contact := p.expect()
	p.running.Go(func() { feed.Run(ctx, contact) })
}
