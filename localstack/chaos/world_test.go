package chaos

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/couchdb"
	"couchbell/localstack/replicas"
	"couchbell/localstack/rig"
	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
	"couchbell/shared/store/heartbeat"
	"couchbell/shared/templates/registry"
)

// setup is how Couchbell is run. Serve sends by SMTP, and the AWS stack by SES.
type setup struct {
	engineName string
	nodeCount  int
	// timeout is runs.timeout, which is short so that a dead worker's lease soon ends.
	timeout time.Duration
	// resendAfter is email.resend_after. Without it the operator sees to emails too, which saves the wait.
	resendAfter time.Duration
	// clocksDiffer sets the second serve's clock back by a minute.
	clocksDiffer bool
}

// world is Couchbell and all that it talks to.
type world struct {
	setup
	t      *testing.T
	engine engine
	nodes  []*couchdb.Server
	// cluster is nil for a single node.
	cluster *couchdb.Cluster
	sink    *sink
	// Couchbell reaches everything through a link. People and the judge go straight to CouchDB.
	toCouchDB, toSQS, toMail, toWebhook *link
	couchDBURL, smtpURL                 string
	couchDB                             *couch.Client
	crowds                              map[string]crowd
	pouch                               *replicas.PouchDB
	messages                            sentMessages
	backup                              backup
	renames                             atomic.Int64
	// handled has the verb of each run that needed the operator.
	handled map[string]string

	// logFile has the lines of the programs, of CouchDB and of the faults, in order.
	logFile *os.File
}

func newWorld(t *testing.T, s setup) *world {
	w := &world{setup: s, t: t, crowds: map[string]crowd{}, handled: map[string]string{}}
	w.openLog()
	w.couchDBURL = w.startCouchDB(s.nodeCount)
	var err error
	w.couchDB, err = couch.New(w.couchDBURL)
	require.NoError(t, err)
	w.compactOnlyOnRequest()
	for _, name := range allDatabases {
		require.NoError(t, w.couchDB.DB(name).Install(t.Context()))
		w.crowds[name] = w.newCrowd(name)
	}

	w.sink = newSink(t)
	w.toCouchDB, w.toSQS = newLink(t, w.couchDBURL), newLink(t, emulator())
	w.toMail, w.toWebhook = newLink(t, w.sink.mailURL), newLink(t, w.sink.webhookURL)
	w.toSQS.suffer(w.messages.remember)
	if s.engineName == onServe {
		w.smtpURL = startSMTP(t, w.toMail)
	}
	return w
}

func (w *world) openLog() {
	var err error
	w.logFile, err = os.CreateTemp("", "couchbell-chaos-*.log")
	require.NoError(w.t, err)
	w.t.Cleanup(func() {
		if _ = w.logFile.Close(); w.t.Failed() {
			w.t.Log("the whole log is kept in", w.logFile.Name())
		} else {
			_ = os.Remove(w.logFile.Name())
		}
	})
}

func (w *world) log(line string) {
	_, _ = w.logFile.WriteString(time.Now().Format(clock) + " " + line + "\n")
}

func (w *world) startCouchDB(nodes int) (address string) {
	log := slog.New(slog.NewTextHandler(w.logFile, nil))
	if nodes == 1 {
		w.nodes = []*couchdb.Server{rig.CouchDB(w.t, log)}
		return w.nodes[0].URL
	}
	require.Equal(w.t, 3, nodes, "a cluster has three nodes")
	cluster, err := couchdb.StartCluster(w.t.Context(), w.t.TempDir(), log)
	require.NoError(w.t, err)
	w.t.Cleanup(cluster.Stop)
	w.cluster, w.nodes = cluster, cluster.Nodes
	return cluster.URL
}

// compactOnlyOnRequest leaves compaction to the fault of that name, so that neverCompacted is true at any size.
func (w *world) compactOnlyOnRequest() {
	for _, node := range w.nodes {
		client, err := couch.New(node.URL)
		require.NoError(w.t, err)
		for _, channel := range []string{"ratio_dbs", "slack_dbs", "ratio_views", "slack_views"} {
			require.NoError(w.t, client.Do(w.t.Context(), http.MethodPut, "/_node/_local/_config/smoosh."+channel+"/min_size", "1000000000000", nil))
		}
	}
}

func (w *world) start() {
	if w.engineName == onServe {
		w.engine = startPair(w)
	} else {
		w.engine = startEmulated(w)
	}
	w.publish("note")
}

func (w *world) publish(template string) {
	content := registry.Content{Details: registry.Details{Subject: "A note"}, Body: "For {{ doc._id }}"}
	w.look(func() error {
		_, _, err := registry.Open(w.couchDB.DB(templatesName)).Publish(w.t.Context(), template, content, registry.Change{})
		return err
	})
}

// awaitCouchDB returns once every node is back.
func (w *world) awaitCouchDB() {
	if w.cluster != nil {
		require.NoError(w.t, w.cluster.AwaitWhole(w.t.Context()))
	}
	rig.Await(w.t, "CouchDB answers", func() bool { return w.couchDB.Do(w.t.Context(), http.MethodGet, "/"+ledgerName, nil, nil) == nil })
}

// awaitRoom keeps the pace to what the machine can do. Behind an ever longer backlog, SES's events would at last come
// later than email.resend_after, and emails would be repeated as the manual says that they then are.
func (w *world) awaitRoom(ctx context.Context) {
	const backlog = 300
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	until(ctx, func() bool { return w.backlog() <= backlog })
}

func (w *world) heartbeat() heartbeat.Beat {
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Second)
	defer cancel()
	beat, _ := heartbeat.Read(ctx, w.couchDB.DB(stateName))
	return beat
}

// backlog is about how many references are queued, and is quick to ask.
func (w *world) backlog() int { return w.heartbeat().Queues["triggers"].References }

// until waits for a condition outside the test's own goroutine, and so leaves it to ctx to give up.
func until(ctx context.Context, holds func() bool) {
	for !holds() {
		if !retry.Sleep(ctx, 200*time.Millisecond) {
			return
		}
	}
}

// insist is how people and faults get through to a CouchDB that may be down.
func insist(ctx context.Context, try func() error) {
	for failures := 1; try() != nil; failures++ {
		if !retry.Sleep(ctx, retry.Delay(failures, 50*time.Millisecond, time.Second)) {
			return
		}
	}
}
