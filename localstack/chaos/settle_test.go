package chaos

import (
	"slices"
	"time"

	"couchbell/shared/api/status"
	"couchbell/shared/couch"
)

// quietFor is longer than any delay that the health may pass over: 10 s of lag, and 20 s of the poller's silence.
const quietFor = 25 * time.Second

// settle waits until Couchbell has nothing left to do, or has had long enough, and judges.
func (w *world) settle(stories []*story) verdict {
	var quiet quietSpell
	for done := (progress{at: time.Now()}); ; {
		w.awaitLull(&done)
		w.deleteRevived(stories)
		looked := time.Now()
		open := w.findRuns(couch.Selector{"$or": []couch.Selector{{"state": couch.Selector{"$in": pendingStates}}, {"due": couch.Selector{"$gt": 0}}}})
		busy, late := w.engine.busy(), done.hasStalled(w.sink)
		claimsAllIsWell := quiet.extend(w, open, busy) >= quietFor
		if late || claimsAllIsWell || (!busy && !slices.ContainsFunc(open, run.pending)) {
			v := judge(stories, w.gather(stories))
			if letters := w.engine.deadLetters(); letters > 0 {
				v.accuse(stuck, "", "%d messages are dead letters", letters)
			}
			if late && busy {
				v.accuse(stuck, "", "the queues never empty")
			}
			if claimsAllIsWell && v.has(lost, hidden, stuck) {
				v.accuse(unnoticed, "", "for %s all was quiet and the health was ok, though something is missing", quietFor)
			}
			if late || claimsAllIsWell || (!v.has(lost, hidden, stuck, wrong) && !w.engine.busy()) {
				return v
			}
		}
		// Looking takes from Couchbell at most a third of CouchDB's time.
		rest := min(max(300*time.Millisecond, 2*time.Since(looked)), 20*time.Second)
		w.attend(stories, open)
		time.Sleep(rest)
	}
}

// progress is counted in deeds, of which there are only so many. A slow machine gets its time, and a loop does not.
type progress struct {
	deeds int
	at    time.Time
}

func (p *progress) hasStalled(s *sink) bool {
	if deeds := s.deeds(); deeds > p.deeds {
		*p = progress{deeds, time.Now()}
	}
	return time.Since(p.at) > *patience
}

// awaitLull returns once the ledger takes few writes. To search it costs CouchDB as much as many runs do.
func (w *world) awaitLull(done *progress) {
	const fewWrites = 20
	for before := w.ledgerWrites(); !done.hasStalled(w.sink); {
		time.Sleep(time.Second)
		now := w.ledgerWrites()
		if now-before < fewWrites && w.backlog() < fewWrites {
			return
		}
		before = now
	}
}

func (w *world) ledgerWrites() int {
	ledger, _ := w.couchDB.DB(ledgerName).Info(w.t.Context())
	return couch.Generation(ledger.UpdateSeq)
}

// quietSpell is a time in which the health is ok, the queues are empty, no run is due and the ledger does not change.
type quietSpell struct {
	began   time.Time
	updates int
}

// extend returns how long the spell has lasted.
func (q *quietSpell) extend(w *world, open []run, busy bool) time.Duration {
	ledger, err := w.couchDB.DB(ledgerName).Info(w.t.Context())
	updates := couch.Generation(ledger.UpdateSeq)
	isDue := func(r run) bool { return r.Due != 0 }
	isOK := func(r status.Report) bool { return r.Health == status.OK }
	if err != nil || busy || updates != q.updates || slices.ContainsFunc(open, isDue) || !slices.ContainsFunc(w.statuses(), isOK) {
		*q = quietSpell{time.Now(), updates}
	}
	return time.Since(q.began)
}

// statuses has the report of each API that answers.
func (w *world) statuses() (reports []status.Report) {
	for _, api := range w.engine.apis() {
		if report, err := api.Status(w.t.Context()); err == nil {
			reports = append(reports, report)
		}
	}
	return reports
}
