package poller

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"couchbell/shared/backoff"
	"couchbell/shared/baseline"
	"couchbell/shared/config"
	"couchbell/shared/couch"
	"couchbell/shared/relay"
)

const listEvery = 2 * time.Second

// watch runs a copy of feed on every database that an entry governs, once the rule's baseline, if any, is taken.
func (p *Poller) watch(ctx context.Context, entry *config.Database, feed relay.Feed, rule *baseline.Rule) {
	started := p.expect()
	list := func(ctx context.Context) ([]string, error) { return p.governedBy(ctx, entry) }
	// One database that refuses us must not keep the rest from being called ready.
	persist := func(try func() error) bool {
		return relay.Persist(ctx, slog.With("db", entry.Name), func() error {
			err := try()
			if couch.IsDenied(err) {
				started()
			}
			return err
		})
	}

	p.running.Go(func() {
		if rule != nil && !persist(func() error { return p.Baselines.Take(ctx, *rule, list) }) {
			return
		}
		following := map[string]context.CancelFunc{}
		for first := true; first || (entry.IsPattern() && backoff.Sleep(ctx, listEvery)); first = false {
			var names []string
			if !persist(func() (err error) { names, err = list(ctx); return err }) {
				return
			}
			p.followOnly(ctx, following, names, feed)
			started()
		}
	})
}

// followOnly starts a feed for each new name, and stops those of databases that are gone.
func (p *Poller) followOnly(ctx context.Context, following map[string]context.CancelFunc, names []string, feed relay.Feed) {
	listed := map[string]bool{}
	for _, name := range names {
		if listed[name] = true; following[name] == nil {
			var feedCtx context.Context
			feedCtx, following[name] = context.WithCancel(ctx)
			feed.DB = p.CouchDB.DB(name)
			p.follow(feedCtx, feed)
		}
	}
	for name, stop := range following {
		if !listed[name] {
			stop()
			delete(following, name)
		}
	}
}

func (p *Poller) governedBy(ctx context.Context, entry *config.Database) ([]string, error) {
	if !entry.IsPattern() {
		return []string{entry.Name}, nil
	}
	prefix, _, _ := strings.Cut(entry.Name, "*")
	names, err := p.CouchDB.Databases(ctx, prefix)
	return slices.DeleteFunc(names, func(name string) bool { return p.Config.Database(name) != entry }), err
}
