// Package poller is the always-on program: it decides, from the configuration, which feeds to relay.
package poller

import (
	"context"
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
	p.follow(ctx, relay.Feed{DB: p.CouchDB.DB(p.Config.Templates.Database), Queue: p.Versions, Selector: registry.Selector()}, nil)
	for i := range p.Config.Databases {
		entry := &p.Config.Databases[i]
		if entry.Allow != nil {
			p.watch(ctx, entry, relay.Feed{Queue: p.Triggers, Selector: trigger.Selector(), Settings: entry.Allow}, nil)
		}
		for _, rule := range entry.Rules {
			feed := relay.Feed{Queue: p.Triggers, Selector: rule.When, Rule: rule.Name, Settings: []any{rule.Backfill, rule.Every}}
			p.watch(ctx, entry, feed, p.baselineOf(entry, rule))
		}
	}
	allBegun()
	p.running.Wait()
	return nil
}

func (p *Poller) baselineOf(entry *config.Database, rule config.Rule) *baseline.Rule {
	if rule.Backfill {
		return nil
	}
	return &baseline.Rule{Entry: entry.Name, Entries: p.Config.Entries(), Name: rule.Name, When: rule.When, Every: rule.Every}
}

func (p *Poller) prepare(ctx context.Context) error {
	if err := p.Install(ctx); err != nil {
		return err
	}
	var baselines []baseline.Rule
	for _, entry := range p.Config.Databases {
		for _, rule := range entry.Rules {
			// Only CouchDB knows which operators and regular expressions its version takes.
			err := p.State.CheckSelector(ctx, rule.When)
			if couch.Status(err) == http.StatusBadRequest {
				return fmt.Errorf("%s: this is not a valid selector: %w", rule.WhenPlace, err)
			}
			if err != nil {
				return err
			}
			if wanted := p.baselineOf(&entry, rule); wanted != nil {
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

// follow relays a feed, once the documents that are older than its rule, if it has one, have been marked.
func (p *Poller) follow(ctx context.Context, feed relay.Feed, rule *baseline.Rule) {
	contact := p.expect()
	p.running.Go(func() {
		if rule == nil || persist(ctx, feed.DB.Name, contact, func() error { return p.Baselines.Scan(ctx, feed.DB.Name, *rule) }) {
			feed.Run(ctx, contact)
		}
	})
}

// persist is relay.Persist for a step that holds back Ready. One refusal by CouchDB must not hold it back for ever.
func persist(ctx context.Context, db string, refused func(), try func() error) bool {
	return relay.Persist(ctx, slog.With("db", db), func() error {
		err := try()
		if couch.Status(err) != 0 {
			refused()
		}
		return err
	})
}
