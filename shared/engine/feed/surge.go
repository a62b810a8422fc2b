package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

const (
	heldInSurge = "Many documents matched the rule at once, as in a restore or an import. `couchbell rules resume` runs " +
		"what it holds, and `--discard` cancels it. `surge: false` turns this check off."

	// firstMatchesLimit is how many documents may match a rule when a database is first filled.
	firstMatchesLimit = 40
	// They are counted once no more have come for firstMatchesLull, or at the latest after firstMatchesWait.
	firstMatchesLull = 700 * time.Millisecond
	firstMatchesWait = 2 * time.Second
	// A database with no more than emptyUpdates, for its security and its design documents, counts as empty. It
	// counts as new until newFor after that.
	emptyUpdates = 5
	newFor       = 10 * time.Second
)

// surgeRecord is the part of a checkpoint that lets a surge outlast a poller.
type surgeRecord struct {
	// Created is that of the database which the rest is about, if CouchDB tells it.
	Created int64 `json:"created,omitempty"`
	// Established is set once the database is known to be in use. Filled is when it was first seen not to be empty.
	Established bool  `json:"established,omitempty"`
	Filled      int64 `json:"filled,omitempty"`
	// Surging lists the rules that are in a surge, and Surged all that have been.
	Surging []string `json:"surging,omitempty"`
	Surged  []string `json:"surged,omitempty"`
}

// surges is what one feed knows about how its database is being written to.
type surges struct {
	created     int64
	established bool
	filled      int64
	// known is set if the database had a checkpoint, and so was not created while nothing watched.
	known bool
	// surging has, for each rule in a surge, when a mass of its matches last came.
	surging map[string]time.Time
	surged  []string
	meters  map[string]*meter
	// firstMatches is how many a new database had at the last look, and firstAt when the first came.
	firstMatches int
	firstAt      time.Time
}

func surgesAt(last checkpoint, created int64) surges {
	s := surges{created: created, surging: map[string]time.Time{}, meters: map[string]*meter{}}
	if last.Created != 0 && last.Created != created {
		// A feed that did not see its database deleted and created again has saved into the new one what it knew of the old.
		return s
	}
	s.established, s.filled, s.surged, s.known = last.Established, last.Filled, last.Surged, last.Format != 0
	for _, rule := range last.Surging {
		s.surging[rule] = time.Now()
	}
	return s
}

func (s *surges) record() surgeRecord {
	record := surgeRecord{Created: s.created, Established: s.established, Filled: s.filled, Surged: s.surged}
	if len(s.surging) > 0 {
		record.Surging = slices.Sorted(maps.Keys(s.surging))
	}
	return record
}

func (s *surges) isNew() bool {
	return !s.established && (s.filled == 0 || time.Since(time.Unix(s.filled, 0)) < newFor)
}

func (s *surges) scanned(end string) {
	s.established = s.established || couch.Generation(end) > emptyUpdates
}

// passed is told of each page that has been sent.
func (s *surges) passed(c *cursor, isStored bool) {
	if c.Behind {
		return
	}
	if !s.established && s.filled == 0 && couch.Generation(c.Since) > emptyUpdates {
		s.filled = time.Now().Unix()
	}
	// A surge must not end before the checkpoint is past it, nor because a busy queue has kept the feed from looking.
	maps.DeleteFunc(s.surging, func(_ string, at time.Time) bool { return isStored && c.unreadSince.Sub(at) > matchRate.window })
}

// holdSurges sets Hold on the references of each rule that is in a surge. It may ask for the page to be read again after a pause.
func (f *feed) holdSurges(ctx context.Context, c *cursor, page couch.Page, refs pageRefs) (pause time.Duration, _ error) {
	for _, rule := range c.Held {
		refs.hold(rule)
	}
	counted := f.mayBeHeld(refs)
	if len(counted) == 0 {
		return 0, nil
	}
	info, err := f.db.Info(ctx)
	if err != nil {
		return 0, err
	}
	if info.Created != f.surges.created {
		// It has been deleted and created again, and CouchDB replays it without a word.
		f.reading = nil
		return soon, nil
	}
	s := &f.surges
	isNew, err := f.isBeingFilled(ctx, c)
	if err != nil {
		return 0, err
	}
	if c.inBacklog && !isNew && len(s.surging) == 0 {
		s.established = true
		return 0, nil
	}
	now := time.Now()
	if isNew && s.firstAt.IsZero() {
		s.firstAt = now
	}
	counts := f.countNewRuns(ctx, counted)
	if page.More && (isNew || (!c.inBacklog && c.isDelayed() && c.lookahead.end == 0)) {
		// The first pages of a surge may look ordinary, and cannot be taken back.
		limit := func(rule string) int { return s.limit(rule, c, isNew, now) }
		totals, err := f.countBacklog(ctx, c, page, info.UpdateSeq, counts, limit)
		if err != nil {
			return 0, err
		}
		maps.DeleteFunc(totals, func(rule string, total int) bool { return !isNew && total <= limit(rule) })
		maps.Copy(counts, totals)
	}
	if isNew && s.awaitsMore(counts) {
		return firstMatchesLull, nil
	}

	before := len(s.surging)
	for rule, count := range counts {
		if !f.isSurge(c, rule, count, isNew, now) {
			continue
		}
		if _, already := s.surging[rule]; !already {
			f.log.Warn("holding a surge of matches; see `couchbell rules`", "rule", rule)
			s.surging[rule], s.surged = time.Now(), slices.Compact(slices.Sorted(slices.Values(append(s.surged, rule))))
		}
		refs.hold(rule)
	}
	if s.established = true; len(s.surging) > before {
		// Or the next poller would take the rest for a backlog.
		return 0, f.saveCheckpoint(ctx)
	}
	return 0, nil
}

func (p pageRefs) hold(rule string) {
	for i, ref := range p.all {
		if ref.StableRule() == rule && ref.Hold == "" {
			p.all[i].Hold = heldInSurge
		}
	}
}

func (p pageRefs) holdsAny() bool {
	return slices.ContainsFunc(p.all, func(ref core.Ref) bool { return ref.Hold != "" })
}

// isBeingFilled reports whether these are the first matches of a new database. What comes into one that was known to be
// empty while nothing watched is a backlog, unless a replicator has brought it.
func (f *feed) isBeingFilled(ctx context.Context, c *cursor) (bool, error) {
	if s := &f.surges; !s.isNew() || !s.known || !s.firstAt.IsZero() || (!c.inBacklog && !c.isDelayed()) {
		return s.isNew(), nil
	}
	docs, err := f.localDocs(ctx)
	return slices.ContainsFunc(docs, func(doc couch.Object) bool { return doc.Raw("session_id") != nil }), err
}

// countNewRuns counts by rule the references that would start a run. An edit of many documents that have fired is no surge.
func (f *feed) countNewRuns(ctx context.Context, refs []core.Ref) map[string]int {
	var known map[core.Ref]bool
	if len(refs) > matchRate.few || slices.ContainsFunc(refs, func(ref core.Ref) bool { return couch.Generation(ref.Rev) > 1 }) {
		known = f.knownRuns(ctx, refs)
	}
	counts := map[string]int{}
	for _, ref := range refs {
		if !known[ref] {
			counts[ref.StableRule()]++
		}
	}
	return counts
}

// awaitsMore keeps the first documents of a restore from passing as a few.
func (s *surges) awaitsMore(counts map[string]int) bool {
	most := 0
	for _, count := range counts {
		most = max(most, count)
	}
	isGrowing := most > s.firstMatches
	s.firstMatches = most
	return isGrowing && most <= firstMatchesLimit && time.Since(s.firstAt) < firstMatchesWait
}

func (s *surges) meterOf(rule string) *meter {
	if s.meters[rule] == nil {
		s.meters[rule] = &meter{rate: matchRate}
	}
	return s.meters[rule]
}

// limit is the most matches of a rule that a cursor's whole backlog can have, and be no surge.
func (s *surges) limit(rule string, c *cursor, isNew bool, now time.Time) int {
	if isNew {
		return firstMatchesLimit
	}
	return matchRate.limit + s.meterOf(rule).allowance(c.unreadSince, now)
}

func (f *feed) isSurge(c *cursor, rule string, count int, isNew bool, now time.Time) bool {
	s := &f.surges
	last, isSurging := s.surging[rule]
	if !isSurging && c.inBacklog && !isNew {
		return false
	}
	if c.metered == nil {
		c.metered = map[string]int{}
	}
	unmetered := max(0, count-c.metered[rule])
	c.metered[rule] += unmetered

	exceeds := s.meterOf(rule).exceedsSince(unmetered, c.unreadSince, now)
	goesOn := isSurging && (c.Behind || c.inBacklog || now.Sub(last) < matchRate.lull || count > matchRate.few)
	if isSurging && count > matchRate.few {
		s.surging[rule] = time.Now()
	}
	if exceeds || goesOn || (isNew && count > firstMatchesLimit) {
		return true
	}
	// What one database's surge holds does not count against its neighbours.
	return f.entry.IsPattern() && f.poller.meters.exceeds(f.entry.Name+" "+rule, unmetered, isNew, c.inBacklog, c.unreadSince)
}
