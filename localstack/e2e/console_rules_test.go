package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/core"
	"couchbell/shared/couch/couchtest"
)

func (s consoleSuite) testPause(t *testing.T) {
	db := s.admin.DB("ruled")
	page := s.open(t)
	page.click("nav a", "Rules")
	page.sees(".rules", `{ "type": "order" }`)
	holdOne := func(id string) {
		t.Helper()
		page.click(".rules button", "Pause")
		page.click("dialog button", "Pause")
		page.sees(".rules .badge", "paused")
		couchtest.Put(t, db, id, `{"type": "order"}`)
		eventually(t, id+" is held", func() bool { return s.runOf(db.Name, id).Held != "" })
		page.visit("/")
		page.click(".health a", "Release or discard")
		page.sees(".notice a", id)
	}

	holdOne("unwanted")
	page.click("button", "Discard 1")
	page.click("dialog button", "Discard 1 run")
	page.sees(".rules .badge", "active")
	require.Equal(t, core.Cancelled, s.runOf(db.Name, "unwanted").State)

	holdOne("wanted")
	page.click("button", "Release 1")
	page.click("dialog button", "Release 1 run")
	eventually(t, "the run is done", func() bool { return s.runOf(db.Name, "wanted").State == core.Done })
	page.wake()
	page.click(".rules a", "1 done")
	page.counts(".runs tbody tr", 1)
	page.holds("#rule", "greeting")
}

func (s consoleSuite) testSurge(t *testing.T) {
	s.fillLedger("ruled", 120, func(_ int, run *core.Run) {
		run.Rule, run.Action, run.Target, run.Attempts = "greeting", "command", "greet", nil
		*run = run.Hold(core.Now(), core.SurgeResource("ruled", "greeting"), "120 documents matched at once")
	})
	page := s.open(t)
	page.visit("/rules")
	page.sees(".notice", "120 documents matched at once")
	page.sees(".notice a", "115 more")
	page.click("button", "Discard 120")
	page.click("dialog button", "Discard 120 runs")
	page.seesToast("Discarded 120 runs")
	page.lacks(".notice")
}
