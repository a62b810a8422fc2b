package feed_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/sivchari/kumo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/app"
	"couchbell/shared/aws/queue"
	"couchbell/shared/config"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/engine/feed"
	"couchbell/shared/store/heartbeat"
)

func TestMain(m *testing.M) { couchtest.Main(m) }

const (
	asking    = `{"trigger":{"command":"ok"}}`
	onlyNamed = `[{name: PREFIX, allow: {commands: [ok]}}]`
	onlyUsers = `[{name: "PREFIX-user-*", allow: {commands: [ok]}}]`
)

var emulator = sync.OnceValue(func() string { return kumo.NewServer().URL })

// rig is a poller with databases and queues of its own, behind proxies. The test takes the workers' place.
type rig struct {
	t testing.TB
	// prefix starts the name of each of its databases, and stands for PREFIX in its configuration.
	prefix             string
	couchDB, aws       *couchtest.Proxy
	sqs                *sqs.Client
	triggers, versions string

	// memory, if set, takes the place of SQS.
	memory *memory

	// ledgerName is the prefix unless it is set.
	ledgerName string

	app *app.App
	*feed.Poller
	stop func()
	// ended, if set, gets what the poller's Run returns, which must otherwise be nil.
	ended chan error
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, prefix: couchtest.Name(), sqs: stack.SQS(emulator())}
	r.couchDB, r.aws = couchtest.NewProxy(t, couchtest.URL), couchtest.NewProxy(t, emulator())
	r.triggers, r.versions = r.newQueue("-triggers"), r.newQueue("-versions")
	return r
}

func newMemoryRig(t testing.TB) *rig {
	return &rig{t: t, prefix: couchtest.Name(), couchDB: couchtest.NewProxy(t, couchtest.URL), memory: &memory{}}
}

func (r *rig) newQueue(suffix string) string {
	name := r.prefix + suffix
	reply, err := r.sqs.CreateQueue(r.t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "600"}})
	require.NoError(r.t, err)
	return *reply.QueueUrl
}

func (r *rig) ledger() string { return cmp.Or(r.ledgerName, r.prefix) }

func (r *rig) yaml(databases string) []byte {
	const rest = "commands: {ok: {run: [\"true\"]}, other: {run: [\"true\"]}}\ntemplates: {database: PREFIX-templates}\ndatabases: "
	return []byte(strings.ReplaceAll("ledger: "+r.ledger()+"\n"+rest+databases, "PREFIX", r.prefix))
}

// start runs a poller, in the place of the last one, for the YAML list of databases.
func (r *rig) start(databases string) *rig {
	if r.stop != nil {
		r.stop()
	}
	settings, err := config.Parse("couchbell.yaml", r.yaml(databases))
	require.NoError(r.t, err)
	client, err := couch.New(r.couchDB.URL)
	require.NoError(r.t, err)
	r.app = app.Open(settings, client, nil)
	var triggers, versions feed.Queue = r.memory, &memory{}
	if r.memory == nil {
		proxied := stack.SQS(r.aws.URL)
		triggers, versions = queue.NewSender(proxied, r.triggers, r.app.State), queue.NewSender(proxied, r.versions, r.app.State)
	}
	p := r.app.Poller(triggers, versions)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	started := time.Now()
	running.Go(func() {
		if err := p.Run(ctx); r.ended != nil {
			r.ended <- err
		} else {
			assert.NoError(r.t, err)
		}
	})
	r.Poller, r.stop = p, func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
	r.awaitBeat("the poller has started", func(beat heartbeat.Beat) bool { return beat.StartedAt.After(started) && beat.Ready })
	return r
}

// createDB makes a database of one shard, which is quick.
func (r *rig) createDB(suffix string) *couch.DB {
	db := couchtest.Client.DB(r.prefix + suffix)
	assert.NoError(r.t, db.Do(r.t.Context(), http.MethodPut, "?q=1", nil, nil))
	return db
}

// eventually waits for a condition. The limit is only there to end a failing test.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func (r *rig) awaitBeat(what string, holds func(heartbeat.Beat) bool) (beat heartbeat.Beat) {
	r.t.Helper()
	eventually(r.t, what, func() bool {
		var err error
		beat, err = heartbeat.Read(r.t.Context(), couchtest.Client.DB(r.ledger()+"_state"))
		require.NoError(r.t, err)
		return holds(beat)
	})
	return beat
}

func (r *rig) awaitState(db string, state heartbeat.State) heartbeat.Database {
	r.t.Helper()
	return r.awaitDatabase(db, "is "+string(state), func(listed heartbeat.Database) bool { return listed.State == state })
}

// awaitStall passes over a stall that is only a slow reply, and one that is so new that its lag rounds to nothing.
func (r *rig) awaitStall(db, cause string) heartbeat.Database {
	r.t.Helper()
	return r.awaitDatabase(db, "lags, stalled by "+cause, func(listed heartbeat.Database) bool {
		return listed.State == heartbeat.Stalled && strings.Contains(listed.Error, cause) && listed.LagSeconds > 0
	})
}

func (r *rig) awaitDatabase(db, what string, holds func(heartbeat.Database) bool) (found heartbeat.Database) {
	r.t.Helper()
	r.awaitBeat(db+" "+what, func(beat heartbeat.Beat) bool {
		return slices.ContainsFunc(beat.Databases, func(listed heartbeat.Database) bool {
			found = listed
			return listed.Name == db && holds(listed)
		})
	})
	return found
}

func (r *rig) awaitProblem(text string) {
	r.t.Helper()
	r.awaitBeat("a problem says "+text, func(beat heartbeat.Beat) bool {
		return strings.Contains(strings.Join(slices.Concat(beat.Problems, beat.Notices), "\n"), text)
	})
}

func checkpointOf(t testing.TB, db *couch.DB) couch.Object {
	var local struct{ Rows []struct{ Doc couch.Object } }
	require.NoError(t, db.Do(t.Context(), http.MethodGet, "/_local_docs?include_docs=true", nil, &local))
	for _, row := range local.Rows {
		if couch.Field[int](row.Doc, "format") == 2 {
			return row.Doc
		}
	}
	return nil
}

// awaitRelayed returns once a database has its checkpoint at the end.
func awaitRelayed(t testing.TB, db *couch.DB) {
	t.Helper()
	eventually(t, db.Name+" is relayed", func() bool {
		checkpoint := checkpointOf(t, db)
		if checkpoint == nil || checkpoint.Raw("ahead") != nil {
			return false
		}
		pending, err := db.Pending(t.Context(), couch.Field[string](checkpoint, "since"))
		return err == nil && pending == 0
	})
}

// memory is a queue that keeps what it is sent. While gate is open, nothing counts as stored.
type memory struct {
	mutex sync.Mutex
	refs  []core.Ref
	gate  chan struct{}
	// full, if set, is sent a value by the first Send, which then waits until it is closed.
	full   chan struct{}
	filled sync.Once
	// failures is how many calls of Send are still to fail.
	failures atomic.Int32
}

func (m *memory) Send(_ context.Context, refs []core.Ref) (<-chan struct{}, error) {
	if m.failures.Add(-1) >= 0 {
		return nil, errors.New("the queue is down")
	}
	if m.full != nil {
		m.filled.Do(func() {
			m.full <- struct{}{}
			<-m.full
		})
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.refs = append(m.refs, refs...)
	stored := m.gate
	if stored == nil {
		stored = make(chan struct{})
		close(stored)
	}
	return stored, nil
}

func (m *memory) stopStoring() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.gate = make(chan struct{})
}

func (*memory) Backlog(context.Context) (int, time.Time, error) { return 0, time.Time{}, nil }

func (m *memory) take() (refs []core.Ref) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	refs, m.refs = m.refs, nil
	return refs
}

// receive takes up to ten messages, and leaves them in flight.
func (r *rig) receive(waitSeconds int32) (refs []core.Ref, handles []types.DeleteMessageBatchRequestEntry) {
	reply, err := r.sqs.ReceiveMessage(r.t.Context(), &sqs.ReceiveMessageInput{QueueUrl: &r.triggers, MaxNumberOfMessages: 10, WaitTimeSeconds: waitSeconds})
	require.NoError(r.t, err)
	for _, message := range reply.Messages {
		var body struct{ Refs []core.Ref }
		require.NoError(r.t, json.Unmarshal([]byte(*message.Body), &body))
		refs = append(refs, body.Refs...)
		handles = append(handles, types.DeleteMessageBatchRequestEntry{Id: message.MessageId, ReceiptHandle: message.ReceiptHandle})
	}
	return refs, handles
}

// take receives up to ten messages and deletes them, as one invocation does.
func (r *rig) take(waitSeconds int32) []core.Ref {
	refs, handles := r.receive(waitSeconds)
	if len(handles) > 0 {
		_, err := r.sqs.DeleteMessageBatch(r.t.Context(), &sqs.DeleteMessageBatchInput{QueueUrl: &r.triggers, Entries: handles})
		require.NoError(r.t, err)
	}
	return refs
}

func (r *rig) drain() (all []core.Ref) {
	if r.memory != nil {
		return r.memory.take()
	}
	for refs := r.take(0); len(refs) > 0; refs = r.take(0) {
		all = append(all, refs...)
	}
	return all
}

// relayed returns the distinct ids that the queue is sent for the requests that db holds now.
func (r *rig) relayed(db *couch.DB) (ids []string) {
	r.t.Helper()
	awaitRelayed(r.t, db)
	for _, ref := range r.drain() {
		ids = append(ids, ref.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// awaitRefs takes messages until it has seen all of these references.
func (r *rig) awaitRefs(want ...core.Ref) {
	r.t.Helper()
	eventually(r.t, "the references have come", func() bool {
		got := r.drain()
		for i := range got {
			got[i].Ledger = 0
		}
		want = slices.DeleteFunc(want, func(ref core.Ref) bool { return slices.Contains(got, ref) })
		return len(want) == 0
	})
}

// ask writes a request, and returns the reference that is to follow.
func ask(t testing.TB, db *couch.DB, id string) core.Ref {
	return core.Ref{DB: db.Name, ID: id, Rev: couchtest.Put(t, db, id, asking)}
}

// edit writes revisions one after the other.
func edit(t testing.TB, db *couch.DB, id string, revisions ...string) {
	for _, text := range revisions {
		couchtest.Put(t, db, id, text)
	}
}

// fired returns what has been queued by the time that the databases are relayed, as "id@generation". It is followed by the
// rule's name if that is not "receipt", and by " held" if the run is to be.
func (r *rig) fired(databases ...*couch.DB) (fired []string) {
	r.t.Helper()
	for _, db := range databases {
		awaitRelayed(r.t, db)
	}
	for _, ref := range r.drain() {
		text := fmt.Sprintf("%s@%d", ref.ID, couch.Generation(ref.Rev))
		if ref.Rule != "" && ref.Rule != "receipt" {
			text += " " + ref.Rule
		}
		if ref.Hold != "" {
			text += " held"
		}
		fired = append(fired, text)
	}
	slices.Sort(fired)
	return slices.Compact(fired)
}

// refusing answers the requests whose paths start with prefix itself.
func refusing(prefix string, status int) couchtest.Fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			w.WriteHeader(status)
			return
		}
		forward.ServeHTTP(w, r)
	}
}

// awaitNewCreationTime lets a database that is created again be told from the old one, as CouchDB gives only the second.
func awaitNewCreationTime() { time.Sleep(time.Second) }
