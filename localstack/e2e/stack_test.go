// Package e2e tests Couchbell from outside: `couchbell serve` and `couchbell dev`, real CouchDB and the real AWS SDK.
// Faults are injected by proxies. Most tests run on either engine; engines_test.go has the switch.
package e2e

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/couchdb"
	"couchbell/localstack/process"
	"couchbell/localstack/rig"
	"couchbell/localstack/stack"
	"couchbell/localstack/stackinfo"
	"couchbell/shared/api/status"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

const cli = rig.Build + "/couchbell"

func TestMain(m *testing.M) { rig.Main(m) }

var eventually = rig.Await

// dev is a Couchbell, on either engine, that can be stopped and started again.
type dev struct {
	stackinfo.Info
	t      testing.TB
	dir    string
	env    []string
	engine engine
	// served has the id of each `couchbell serve` that has been started.
	served       []int
	surroundings stackinfo.Info
	serveEnv     []string
	// admin reaches CouchDB directly, whatever stands between it and the stack.
	admin *couch.Client

	// killed counts the workers that killWorkers has ended.
	killed  int
	process *process.Process
	mutex   sync.Mutex
	output  bytes.Buffer
}

// newDev prepares a Couchbell with the given couchbell.yaml, or with the example if that is empty.
func newDev(t testing.TB, config string) *dev {
	t.Helper()
	d := &dev{t: t, dir: filepath.Join(t.TempDir(), "dev folder")}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "AWS_") && !strings.HasPrefix(variable, "COUCH") {
			d.env = append(d.env, variable)
		}
	}
	d.env = append(d.env, "COUCHBELL_DEV_DIR="+d.dir, "COUCHBELL_PORT=0")
	if otherEmulator != "" {
		d.env = append(d.env, "AWS_ENDPOINT_URL="+recordedEmulator())
	}
	if d.usually(served); config != "" {
		d.configure(config)
	}
	t.Cleanup(func() {
		if log := d.log(); t.Failed() {
			t.Log(log[max(0, len(log)-8000):])
		}
	})
	return d
}

func (d *dev) configure(config string) {
	file := filepath.Join(d.dir, "..", "couchbell.yaml")
	require.NoError(d.t, os.WriteFile(file, []byte(config), 0o600))
	d.env = append(d.env, "COUCHBELL_CONFIG="+file)
}

// withCouchDB gives the stack a CouchDB that outlives it, and returns the admin's URL.
func (d *dev) withCouchDB() string {
	server, err := couchdb.Start(d.t.Context(), d.t.TempDir(), slog.New(slog.DiscardHandler))
	require.NoError(d.t, err)
	d.t.Cleanup(server.Stop)
	d.admin, err = couch.New(server.URL)
	require.NoError(d.t, err)
	d.env = append(d.env, "COUCHDB_URL="+server.URL)
	return server.URL
}

func (d *dev) launch() {
	_ = os.Remove(filepath.Join(d.dir, "stack.json"))
	if d.engine == served {
		d.launchServe()
	} else {
		d.process = rig.Child(d.t, []string{cli, "dev"}, d.env, d.record)
	}
}

func (d *dev) record(line string) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.output.WriteString(line + "\n")
}

func (d *dev) start() *dev {
	d.t.Helper()
	d.launch()
	eventually(d.t, "stack.json is written", func() bool {
		select {
		case <-d.process.Done:
			require.FailNow(d.t, "the stack ended while starting")
		default:
		}
		var err error
		d.Info, err = stackinfo.Read(d.dir)
		return err == nil
	})
	if d.admin == nil {
		var err error
		d.admin, err = couch.New(d.CouchDBURL)
		require.NoError(d.t, err)
	}
	return d
}

// stop signals the stack and returns how it ended.
func (d *dev) stop(signal syscall.Signal) error {
	require.NoError(d.t, syscall.Kill(d.process.PID, signal))
	<-d.process.Done
	return d.process.Err
}

func (d *dev) log() string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.output.String()
}

func (d *dev) awaitLog(text string) {
	d.t.Helper()
	d.awaitLogAfter(0, text)
}

func (d *dev) awaitLogAfter(offset int, text string) {
	d.t.Helper()
	eventually(d.t, "the log has "+text, func() bool { return strings.Contains(d.log()[offset:], text) })
}

// pids lists the processes that the stack has started for the programs that a pattern names, oldest first.
// Serve is all of them at once.
func (d *dev) pids(programs string) []int {
	if d.engine == served {
		return d.served
	}
	var pids []int
	for _, match := range regexp.MustCompile(`(?m)^\S+ (?:`+programs+`) +started  pid=(\d+)$`).FindAllStringSubmatch(d.log(), -1) {
		pid, _ := strconv.Atoi(match[1])
		pids = append(pids, pid)
	}
	return pids
}

// restart signals the newest process of a program, and waits until the stack has replaced it.
func (d *dev) restart(program string, signal syscall.Signal) {
	d.t.Helper()
	if d.engine == served {
		_ = d.stop(signal)
		d.start()
		return
	}
	before := d.pids(program)
	require.NoError(d.t, syscall.Kill(before[len(before)-1], signal))
	eventually(d.t, program+" is restarted", func() bool { return len(d.pids(program)) > len(before) })
}

// killWorkers ends every process that may be at work on a run.
func (d *dev) killWorkers() {
	if d.engine == served {
		d.restart("serve", syscall.SIGKILL)
		return
	}
	workers := d.pids("triggers")
	for _, pid := range workers[d.killed:] {
		require.NoError(d.t, syscall.Kill(pid, syscall.SIGKILL))
	}
	d.killed = len(workers)
}

func isRunning(t testing.TB, pid int) bool {
	state, _ := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && !bytes.Contains(state, []byte("Z"))
}

func (d *dev) createDB(name string) *couch.DB {
	db := d.admin.DB(name)
	require.NoError(d.t, db.Install(d.t.Context()))
	return db
}

// awaitQuiet returns once all that has been written to db has been dealt with, so that a test can say what did not happen.
func (d *dev) awaitQuiet(db *couch.DB) {
	d.t.Helper()
	eventually(d.t, db.Name+" is quiet", func() bool {
		writes := updates(d.t, db)
		return rig.IsRelayed(d.t, db) && d.isIdle() && updates(d.t, db) == writes
	})
}

// isIdle reports whether the queues of triggers and of versions, of whatever kind, hold nothing and have no work under way.
func (d *dev) isIdle() bool {
	reply := d.call("GET /status", "")
	var report status.Report
	if json.Unmarshal([]byte(reply.body), &report) != nil || len(report.Queues) < 2 {
		return false
	}
	for _, queue := range report.Queues[:2] {
		if queue.Error != "" || queue.Waiting+queue.InFlight > 0 {
			return false
		}
	}
	return true
}

func (d *dev) isEmpty(queueURL string) bool {
	reply, err := stack.SQS(d.AWSEndpoint).GetQueueAttributes(d.t.Context(),
		&sqs.GetQueueAttributesInput{QueueUrl: &queueURL, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll}})
	require.NoError(d.t, err)
	return reply.Attributes["ApproximateNumberOfMessages"] == "0" && reply.Attributes["ApproximateNumberOfMessagesNotVisible"] == "0"
}

// enqueue adds a stray message, which only SQS can have.
func (d *dev) enqueue(body string) {
	if d.engine == served {
		return
	}
	_, err := stack.SQS(d.AWSEndpoint).SendMessage(d.t.Context(), &sqs.SendMessageInput{QueueUrl: &d.Queues.Triggers, MessageBody: &body})
	require.NoError(d.t, err)
}

// run runs the CLI against the stack.
func (d *dev) run(args ...string) (string, error) {
	command := exec.CommandContext(d.t.Context(), cli, args...)
	command.Env = d.env
	output, err := command.CombinedOutput()
	return string(output), err
}

// throughProxy makes the stack reach a CouchDB through the proxy that it returns.
func (d *dev) throughProxy(couchDBURL string) *couchtest.Proxy {
	proxy := couchtest.NewProxy(d.t, couchDBURL)
	d.env = append(d.env, "COUCHDB_URL="+proxy.URL)
	return proxy
}
