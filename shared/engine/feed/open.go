package feed

import (
	"context"
	"hash/maphash"
	"maps"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/rules"
)

// subscriber is one of the things that a database is read for: a rule, or its requests.
type subscriber struct {
	rules.Definition
	// index is its place in the baseline, and in what is noted about a revision.
	index int
	// rule is nil for the requests.
	rule *core.Rule
	// settings is a digest of whatever decides what becomes of a change. If that changes, the database is read again.
	settings string
}

func (f *feed) subscribe(baseline *rules.Baseline) (subscribers []subscriber) {
	if f.entry == nil {
		return []subscriber{{settings: couch.Digest(f.poller.Templates.Selector)[:12]}}
	}
	for i, definition := range baseline.Rules {
		s := subscriber{Definition: definition, index: i}
		settings := []any{s.Column, s.Scan != nil, s.When, s.Fires}
		if i < len(f.entry.Rules) {
			s.rule = &f.entry.Rules[i]
			settings = append(settings, s.rule.Schedule.At, s.rule.Schedule.Before, s.rule.Schedule.After)
		}
		s.settings = couch.Digest(settings...)[:12]
		subscribers = append(subscribers, s)
	}
	return subscribers
}

func settingsOf(subscribers []subscriber) map[string]string {
	settings := map[string]string{}
	for _, s := range subscribers {
		settings[s.ID] = s.settings
	}
	return settings
}

// open starts a reading from the checkpoint, unless one is under way for this very queue.
func (f *feed) open(ctx context.Context) (err error) {
	r := &reading{seed: maphash.MakeSeed()}
	if queue, durable := f.queue.(DurableQueue); durable {
		if r.queueIdentity, err = queue.Identity(ctx); err != nil {
			return err
		}
	}
	if f.reading != nil && f.queueIdentity == r.queueIdentity {
		return nil
	}
	info, err := f.db.Info(ctx)
	if err != nil {
		return err
	}
	last, err := f.loadCheckpoint(ctx)
	if err != nil {
		return err
	}
	if f.entry != nil {
		if r.baseline, err = f.poller.plan.Baseline(ctx, f.db.Name); err != nil {
			return err
		}
		if err := f.noteLoss(ctx, r.baseline, last); err != nil {
			return err
		}
	}
	r.subscribers, r.surges = f.subscribe(r.baseline), surgesAt(last, info.Created)
	r.main, r.live = last.cursors(r.subscribers, r.queueIdentity)
	r.checkpoints = checkpoints{safe: r.positions(), saved: last}
	if r.main.Since == couch.Beginning {
		f.log.Info("following from the start")
	} else if f.entry == nil || !f.entry.IsPattern() {
		f.log.Info("following from the checkpoint")
	}

	f.reading = r
	if last.Format == checkpointFormat {
		// From now on the checkpoint says whether there is something to catch up with.
		err = f.saveCheckpoint(ctx)
	}
	if r.baseline == nil || !r.baseline.IsScanning() {
		// The last reading may have failed just after it finished one.
		f.progress.finishScans()
	} else if err == nil {
		err = f.beginScan(ctx)
	}
	if err != nil {
		f.reading = nil
	}
	return err
}

// noteLoss hands what only the checkpoint knows to the scans that have been ordered.
func (f *feed) noteLoss(ctx context.Context, baseline *rules.Baseline, last checkpoint) error {
	stateLost := last.State != "" && last.State != f.poller.plan.Identity && baseline.IsScanning()
	if stateLost {
		if err := f.poller.plan.ReportStateLost(ctx); err != nil {
			return err
		}
		f.poller.noticesDue.Store(true)
	}
	return baseline.BeginScan(ctx, last.furthest().Since, stateLost)
}

// cursors resumes each subscriber whose settings are as they were. The others catch up from the start.
func (c checkpoint) cursors(subscribers []subscriber, queue string) (main, live *cursor) {
	settings := settingsOf(subscribers)
	resume := func(p position) *cursor {
		stored := p.For
		p.For = maps.Clone(settings)
		maps.DeleteFunc(p.For, func(id, digest string) bool { return stored[id] != digest })
		return &cursor{position: p, inBacklog: true}
	}
	main, live = resume(position{Since: couch.Beginning}), resume(c.furthest())
	if c.Live != nil {
		main = resume(c.position)
	}
	// What was in another queue may never have reached the ledger.
	isReplay := c.Format == formerFormat || (c.Queue != "" && c.Queue != queue)
	if !isReplay && len(main.For) == 0 && len(live.For) == len(settings) {
		return live, nil
	}
	if isReplay {
		main.Held = c.Surged
	}
	for _, s := range subscribers {
		// Only the main cursor marks old documents.
		if isReplay || (!main.serves(s) && (!live.serves(s) || s.Scan != nil)) {
			main.For[s.ID], main.Since, main.Behind = s.settings, couch.Beginning, false
		}
		switch {
		case s.rule == nil && c.Format == formerFormat:
			// New requests need not wait for the scan that follows an upgrade.
			live.For[s.ID] = s.settings
		case s.rule != nil && s.Scan != nil:
			delete(live.For, s.ID)
		}
	}
	if len(live.For) == 0 {
		return main, nil
	}
	return main, live
}

func (c *cursor) serves(s subscriber) bool { return c.For[s.ID] != "" }
