// Package chaos is the fault suite. People write documents while faults strike the real programs, and a judge then
// compares what they asked for with what an independent sink received. docs/internals/fault-suite.md says how to read it.
package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/replicas"
	"couchbell/localstack/rig"
	"couchbell/shared/core/retry"
)

var (
	full         = flag.Bool("chaos.full", false, "run 10,000 triggers through 128 faults, on each set-up, and the incidents, in place of the short run")
	seed         = flag.Uint64("chaos.seed", 1, "chooses the documents, their edits and the faults")
	triggerCount = flag.Int("chaos.triggers", 0, "how many triggers, if not the usual")
	faultCount   = flag.Int("chaos.faults", 0, "how many faults, if not the usual")
	nodeCount    = flag.Int("chaos.nodes", 0, "1 or 3, to run on only that many nodes")
	only         = flag.String("chaos.only", "", "use only the faults whose names match this pattern")
	patience     = flag.Duration("chaos.patience", 5*time.Minute, "how long Couchbell may get nothing new done before what is unfinished counts as stuck")
)

func TestMain(m *testing.M) { rig.Main(m) }

// roundSize is how many faults strike before all is left to settle, and is judged.
const roundSize = 100

// profile is the size and pace of a run.
type profile struct {
	nodes    []int
	triggers int
	// faults is zero for one of each kind.
	faults int
	// gap is the time between faults. Most last longer, up to longest, and so overlap.
	gap, longest time.Duration
	// outages makes some faults outlast an invocation, and adds the kinds that take long.
	outages   bool
	incidents []incident
	setup
}

func chosenProfile() profile {
	p := profile{nodes: []int{1}, triggers: 400, gap: 250 * time.Millisecond, longest: time.Second, setup: setup{timeout: 8 * time.Second}}
	if *full {
		p = profile{
			nodes: []int{1, 3}, triggers: 10_000, faults: 128, gap: time.Second, longest: 3 * time.Second, outages: true, incidents: incidents,
			setup: setup{timeout: 15 * time.Second, resendAfter: 90 * time.Second, clocksDiffer: true},
		}
	}
	p.triggers, p.faults = cmp.Or(*triggerCount, p.triggers), cmp.Or(*faultCount, p.faults)
	if *nodeCount != 0 {
		p.nodes = []int{*nodeCount}
	}
	return p
}

func (p profile) on(engine string, nodes int) setup {
	s := p.setup
	if s.engineName, s.nodeCount = engine, nodes; nodes > 1 {
		// Three nodes on one machine are slow, and with too short a timeout no claim would ever be answered in time.
		s.timeout *= 2
		s.resendAfter *= 2
	}
	if engine == onServe {
		// SMTP has no events, so to send again could repeat.
		s.resendAfter = 0
	}
	return s
}

func TestChaos(t *testing.T) {
	t.Parallel()
	p := chosenProfile()
	for _, nodes := range p.nodes {
		for _, engine := range []string{onServe, onAWS} {
			s := p.on(engine, nodes)
			t.Run(fmt.Sprintf("%s,nodes=%d,storm", engine, nodes), func(t *testing.T) {
				if !*full {
					t.Parallel()
				}
				storm(t, p, s)
			})
			for _, i := range p.incidents {
				if i.nodes == nodes {
					t.Run(fmt.Sprintf("%s,nodes=%d,%s", engine, nodes, i.name), func(t *testing.T) { i.play(newScene(t, s)) })
				}
			}
		}
	}
}

func storm(t *testing.T, p profile, s setup) {
	random := rand.New(rand.NewPCG(*seed, 0))
	stories, strikes := invent(random, p.triggers), schedule(t, random, p, s)
	w := newWorld(t, s)
	w.pouch = replicas.Start(t)
	stories = append(stories, w.writeOldOrders(random, p.triggers/100)...)
	random.Shuffle(len(stories), func(i, j int) { stories[i], stories[j] = stories[j], stories[i] })
	w.start()

	t.Logf("seed %d: %d triggers in %d documents\n%s", *seed, p.triggers, len(stories), describe(strikes))
	struck, told := 0, 0
	for round := range slices.Chunk(strikes, roundSize) {
		started, from := time.Now(), told
		struck += len(round)
		told = struck * len(stories) / len(strikes)
		w.playRound(p, round, stories[from:told])

		stormed := time.Now()
		w.awaitCouchDB()
		w.publish(lateTemplate)
		v := w.settle(stories[:told])
		t.Logf("after %d faults, the last %d in %s, and judged %s later\n%s",
			struck, len(round), stormed.Sub(started).Round(time.Second), time.Since(stormed).Round(time.Second), v.summary())
		if w.explain(v); t.Failed() {
			return
		}
	}
}

// playRound returns when every fault has ended, and every story.
func (w *world) playRound(p profile, strikes []strike, stories []*story) {
	// The bound is for a CouchDB that never comes back, which would keep people and faults trying for ever.
	ctx, cancel := context.WithTimeout(w.t.Context(), *patience+time.Duration(len(strikes))*(p.gap+2*w.timeout))
	var playing, striking sync.WaitGroup
	defer playing.Wait()
	defer striking.Wait()
	defer cancel()

	for i, strike := range strikes {
		if strike.comesAlone() {
			striking.Wait()
			w.awaitCouchDB()
		}
		striking.Go(func() { strike.run(ctx, w) })
		// Each fault meets a wave of new work.
		var writing sync.WaitGroup
		for _, s := range stories[i*len(stories)/len(strikes) : (i+1)*len(stories)/len(strikes)] {
			writing.Add(1)
			playing.Go(func() { s.play(ctx, w, sync.OnceFunc(writing.Done)) })
		}
		writing.Wait()
		// An outage is waited out, as the faults that fell within it would strike nothing.
		if retry.Sleep(ctx, max(p.gap, strike.lasts-p.longest)); strike.comesAlone() {
			striking.Wait()
		}
		w.awaitRoom(ctx)
	}
	striking.Wait()
	playing.Wait()
	require.NoError(w.t, ctx.Err(), "CouchDB or Couchbell did not come back, so there is nothing to judge")
}
