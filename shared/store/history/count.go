package history

import (
	"context"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

// maxSteps is about as many points as a plot can show.
const maxSteps = 120

// Counts says how many runs are in each state. If stale, the index is catching up and these are of some time ago.
func (h *History) Counts(ctx context.Context) (counts map[core.State]int, stale bool, err error) {
	index := h.reading(h.indexWait)
	counts, err = index.counts(ctx, true)
	return counts, index.stale, err
}

// CountEach is Counts for the runs that pass each filter. It gives nil for one that the index cannot count.
func (h *History) CountEach(ctx context.Context, filters []Filter) (counts []map[core.State]int, stale bool, err error) {
	index, counts := h.reading(h.indexWait), make([]map[core.State]int, len(filters))
	for i, filter := range filters {
		if scope, exact := filter.scope(); exact && err == nil {
			counts[i], err = index.counts(ctx, scope)
		}
	}
	return counts, index.stale, err
}

func (r *reading) counts(ctx context.Context, scope any) (map[core.State]int, error) {
	rows, err := read[int](ctx, r, couch.Range{Start: []any{scope}, End: []any{scope, len(States())}, Reduce: true, GroupLevel: 2})
	if err != nil {
		return nil, err
	}
	counts := map[core.State]int{}
	for _, state := range States() {
		counts[state] = 0
	}
	for _, row := range rows {
		counts[States()[row.Key[0]]] = row.Value
	}
	return counts, nil
}

// Throughput is how many runs ended in each of a row of equal steps, oldest first.
type Throughput struct {
	StepSeconds int    `json:"step_seconds"`
	Items       []Step `json:"items" nullable:"false"`
	Stale       bool   `json:"stale,omitempty" doc:"The index is catching up, so the latest runs are not counted yet"`
}

// Step counts the runs that ended in it and are still in that state.
type Step struct {
	At     time.Time `json:"at" doc:"When the step begins"`
	Done   int       `json:"done"`
	Failed int       `json:"failed"`
}

// Throughput covers at least the given number of minutes, of which the last is the one that now is in.
func (h *History) Throughput(ctx context.Context, now time.Time, minutes int64) (Throughput, error) {
	width := (minutes + maxSteps - 1) / maxSteps
	last := now.Unix() / 60
	// Steps start at round times, so that they stay as they are from one look to the next.
	first := (last - minutes + 1) / width * width
	index := h.reading(h.indexWait)
	rows, err := read[int](ctx, index, couch.Range{Start: []any{nil, first}, End: []any{nil, last + 1}, Reduce: true, GroupLevel: 3})

	steps := make([]Step, (last-first)/width+1)
	for i := range steps {
		steps[i].At = time.Unix((first+int64(i)*width)*60, 0).UTC()
	}
	for _, row := range rows {
		if step := &steps[(row.Key[0]-first)/width]; States()[row.Key[1]] == core.Done {
			step.Done += row.Value
		} else {
			step.Failed += row.Value
		}
	}
	return Throughput{StepSeconds: int(width) * 60, Items: steps, Stale: index.stale}, err
}
