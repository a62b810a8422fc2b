package worker_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
)

func TestARuleActsOnTheFirstMatchThoughALaterOnesReferenceComesFirst(t *testing.T) {
	const deleted = `{"_deleted":true}`
	first, second, third := `{"status":"paid","n":1,"k":"a"}`, `{"status":"paid","n":2,"k":"b"}`, `{"status":"paid","n":3,"k":"b"}`
	for name, test := range map[string]struct {
		key            string
		earlier        []string
		earliest, want int
	}{
		"of all":                  {earlier: []string{first, second}, earliest: 1, want: 1},
		"that matches":            {earlier: []string{`{"n":1}`, second}, earliest: 1, want: 2},
		"since the rule was made": {earlier: []string{first, second}, earliest: 2, want: 2},
		"since a deletion":        {earlier: []string{first, deleted}, earliest: 1, want: 3},
		"with the same key":       {key: "{{ doc.k }}", earlier: []string{first, second}, earliest: 1, want: 2},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rule("paid", func(rule *core.Rule) { rule.Key = test.key }))
			for _, body := range test.earlier {
				r.put("doc", "paid", "%s", body)
			}
			last := r.put("doc", "paid", "%s", third)
			last.Earliest = test.earliest
			r.work(last)
			require.Equal(t, []int{test.want}, r.acted())
		})
	}
}

func TestARunThatLackedItsRevisionActsOnTheNextMatchWhicheverMessageComes(t *testing.T) {
	for name, test := range map[string]struct {
		statuses []string
		// sent has the generations whose references come, in one batch.
		sent []int
	}{
		"beside a duplicate of the first": {[]string{"paid", "sent"}, []int{1, 3}},
		"though the winner matches too":   {[]string{"paid", "paid"}, []int{3}},
		"after that of a later match":     {[]string{"paid", "sent", "paid", "sent"}, []int{5}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rule("paid", nil))
			refs := map[int]core.Ref{}
			put := func(statuses ...string) {
				for _, status := range statuses {
					n := len(refs) + 1
					refs[n] = r.put("doc", "paid", `{"status":%q,"n":%d}`, status, n)
				}
			}
			put("paid", "sent")
			r.compact(refs[1])
			r.work(refs[1])
			require.Len(t, r.runs(core.Failed), 1)

			put(test.statuses...)
			var batch []core.Ref
			for _, generation := range test.sent {
				batch = append(batch, refs[generation])
			}
			r.work(batch...)
			require.Equal(t, []int{3}, r.acted())
		})
	}
}

func TestAMatchWhoseRevisionIsGoneGivesWayToTheNextMatch(t *testing.T) {
	r := newRig(t, rule("paid", nil))
	put := func(id, status string, n int) core.Ref { return r.put(id, "paid", `{"status":%q,"n":%d}`, status, n) }
	var gone []core.Ref
	for _, id := range []string{"before the worker came", "afterwards", "afterwards, and overtaken", "never"} {
		gone = append(gone, put(id, "paid", 1))
		put(id, "sent", 2)
	}
	r.compact(gone...)
	put("before the worker came", "paid", 3)
	put("before the worker came", "paid", 4)
	put("before the worker came", "sent", 5)
	r.work(gone...)
	require.Equal(t, []int{3}, r.acted())
	require.Len(t, r.runs(core.Failed), 3)

	r.work(put("afterwards", "paid", 6))
	overtaken := put("afterwards, and overtaken", "paid", 7)
	put("afterwards, and overtaken", "sent", 8)
	r.work(overtaken)
	r.work(append(gone, overtaken)...)
	require.Equal(t, []int{3, 6, 7}, r.acted())
	failed := r.runs(core.Failed)
	require.Len(t, failed, 1)
	require.Contains(t, failed[0].Error, "compacted the revision")
}
