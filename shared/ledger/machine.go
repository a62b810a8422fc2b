package ledger

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"couchbell/shared/backoff"
	"couchbell/shared/trigger"
)

// Step is what a run needs from a worker.
type Step int

// A run that is running and due has outlived its worker.
const (
	Rest Step = iota
	Start
	Expire
	Trim
)

// Outcome is how an attempt went. The state Waiting means that it is safe and worthwhile to try again.
type Outcome struct {
	State  trigger.State
	Output any
	Error  string
	// RepeatAfter is how long an Unknown outcome stands before the action is repeated. Zero is for ever.
	RepeatAfter time.Duration
}

// Policy bounds retries and says how long details are kept.
type Policy struct {
	Attempts int
	Backoff  time.Duration
	Keep     time.Duration
}

// Next says what the run needs now.
func (r Run) Next(now Instant) Step {
	switch {
	case r.Due == 0 || r.Due > now:
		return Rest
	case r.State.Final():
		return Trim
	case r.State == trigger.Running:
		return Expire
	default:
		return Start
	}
}

// Start begins an attempt, whose worker will have finished or died by leaseEnd.
func (r Run) Start(now, leaseEnd Instant) Run {
	r.State, r.Due, r.Started, r.Ended = trigger.Running, leaseEnd, cmp.Or(r.Started, now), 0
	r.Output, r.Error = nil, ""
	r.Attempts = append(slices.Clone(r.Attempts), Attempt{Started: now})
	return r
}

// End records an outcome: of the attempt under way, or of a run that is refused or cancelled before one.
func (r Run) End(now Instant, outcome Outcome, policy Policy) Run {
	tried := len(r.Attempts)
	if r.State == trigger.Running {
		r.Attempts = slices.Clone(r.Attempts)
		r.Attempts[tried-1].Ended, r.Attempts[tried-1].Error = now, outcome.Error
	}
	r.State, r.Due, r.Started, r.Ended, r.Error = outcome.State, 0, cmp.Or(r.Started, now), now, outcome.Error
	if r.Output = nil; outcome.Output != nil {
		r.Output, _ = json.Marshal(outcome.Output)
	}
	switch more := tried < policy.Attempts; {
	case r.State == trigger.Waiting && more:
		r.Due, r.Ended = now.Add(backoff.Delay(tried, policy.Backoff, max(policy.Backoff, time.Hour))), 0
	case r.State == trigger.Waiting:
		r.State, r.Error = trigger.Failed, fmt.Sprintf("gave up after %d attempts: %s", tried, outcome.Error)
	case r.State == trigger.Unknown && more && outcome.RepeatAfter > 0:
		r.Due = now.Add(outcome.RepeatAfter)
	}
	if r.State.Final() {
		r.Due = now.Add(policy.Keep)
	}
	return r
}

// Trim drops the details. The id and the outcome stay for ever, so that no replay repeats the run.
func (r Run) Trim() Run {
	r.Due, r.Output, r.Attempts, r.Versions = 0, nil, nil, nil
	return r
}
