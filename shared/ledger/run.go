// Package ledger is the record of every run, and the only judge of whether something has been done.
package ledger

import (
	"encoding/json"
	"time"

	"couchbell/shared/trigger"
)

const runFormat = 1

// Instant is a time in Unix milliseconds. Zero is none.
type Instant int64

// At converts a time.
func At(t time.Time) Instant { return Instant(t.UnixMilli()) }

// Add is time.Time.Add.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d.Milliseconds()) }

func (i Instant) seconds() float64 { return float64(i) / 1000 }

// Subject says what a run is about. The request itself stays in the document, or in the rule.
type Subject struct {
	DB  string `json:"db"`
	Doc string `json:"id"`
	// DocRev is the revision that asked, or that the rule matched.
	DocRev string `json:"doc_rev"`
	Rule   string `json:"rule,omitempty"`
}

// Run is one document of the ledger.
type Run struct {
	ID     string `json:"_id"`
	Rev    string `json:"_rev,omitempty"`
	Format int    `json:"format"`
	Subject
	Action string `json:"action,omitempty"`
	Target string `json:"target,omitempty"`

	State trigger.State `json:"state"`
	// Due is when the run next needs a worker: to start it, to see its lease end, or to trim it.
	Due     Instant         `json:"due,omitempty"`
	Started Instant         `json:"started,omitempty"`
	Ended   Instant         `json:"ended,omitempty"`
	Output  json.RawMessage `json:"output,omitempty"`
	Error   string          `json:"error,omitempty"`

	Attempts []Attempt `json:"attempts,omitempty"`
	// Versions holds the version of each template that was used, so that a retry sends the same email.
	Versions map[string]int `json:"versions,omitempty"`
}

// Attempt is one try at a run's action.
type Attempt struct {
	Started Instant `json:"started"`
	Ended   Instant `json:"ended,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// New returns a run that is not yet stored and may start at due.
func New(id string, subject Subject, due Instant) Run {
	return Run{ID: id, Format: runFormat, Subject: subject, State: trigger.Waiting, Due: due}
}

// Stored reports whether the run came from the ledger or has been saved to it.
func (r Run) Stored() bool { return r.Rev != "" }

// Result is what the run's document is told.
func (r Run) Result() trigger.Result {
	active := []float64{}
	for _, instant := range []Instant{r.Started, r.Ended} {
		if instant != 0 {
			active = append(active, instant.seconds())
		}
	}
	if r.State == trigger.Done {
		active = append(active, 0)
	}
	return trigger.Result{State: r.State, Run: r.ID, Output: r.Output, Error: r.Error, Active: active}
}
