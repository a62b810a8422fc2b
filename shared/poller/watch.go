package poller

import (
	"context"
	"slices"
	"strings"
	"time"

	"couchbell/shared/backoff"
	"couchbell/shared/baseline"
	"couchbell/shared/config"
	"couchbell/shared/relay"
)

const listEvery = 2 * time.Second

// watch runs a copy of feed on every database that an entry governs. Rule is nil unless old documents are spared.
func (p *Poller) watch(ctx context.Context, entry *config.Database, feed relay.Feed, rule *baseline.Rule) {
	started, governed := p.expect(), scope{p, entry}
	p.running.Go(func() {
		if rule != nil && !persist(ctx, entry.Name, started, func() error { return p.Baselines.Note(ctx, *rule, governed) }) {
			return
		}
		following := map[string]context.CancelFunc{}
		for first := true; first || (entry.IsPattern() && backoff.Sleep(ctx, listEvery)); first = false {
			var names []string
			if !persist(ctx, entry.Name, started, func() (err error) { names, err = governed.Databases(ctx); return err }) {
				return
			}
			followOnly(ctx, following, names, func(ctx context.Context, name string) {
				feed.DB = p.CouchDB.DB(name)
				p.follow(ctx, feed, rule)
			})
			started()
		}
	})
}

// followOnly calls follow for each new name, and ends the context of each database that is gone.
func followOnly(ctx context.Context, following map[string]context.CancelFunc, names []string, follow func(context.Context, string)) {
	listed := map[string]bool{}
	for _, name := range names {
		if listed[name] = true; following[name] == nil {
			feedCtx, stop := context.WithCancel(ctx)
			following[name] = stop
			follow(feedCtx, name)
		}
	}
	for name, stop := range following {
		if !listed[name] {
			stop()
			delete(following, name)
		}
	}
}

// scope implements baseline.Scope for one entry.
type scope struct {
	poller *Poller
	entry  *config.Database
}

func (s scope) Databases(ctx context.Context) ([]string, error) {
	if !s.entry.IsPattern() {
		return []string{s.entry.Name}, nil
	}
	prefix, _, _ := strings.Cut(s.entry.Name, "*")
	names, err := s.poller.CouchDB.Databases(ctx, prefix)
	return slices.DeleteFunc(names, func(name string) bool { return s.poller.Config.Database(name) != s.entry }), err
}

func (s scope) Governed(db string, entries []string) bool {
	i := config.Governor(entries, db)
	return i >= 0 && entries[i] == s.entry.Name
}
