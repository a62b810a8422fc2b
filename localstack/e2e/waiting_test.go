package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/stack"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

// answered is a document as /triggers returns it.
type answered struct {
	ID        string   `json:"_id"`
	Rev       string   `json:"_rev"`
	Conflicts []string `json:"_conflicts"`
	Name      string
	Trigger   core.Result
}

func TestWaitingAsTheManualShows(t *testing.T) {
	t.Parallel()
	d := newDev(t, "").start()
	monitor := d.admin.DB("monitor")
	t.Run("through the API", func(t *testing.T) { testSynchronousTriggers(t, d, monitor) })
	t.Run("through the feed", func(t *testing.T) { testPrintedFeeds(t, d, monitor) })
	t.Run("in PouchDB", func(t *testing.T) { testPouchDB(t, d, monitor) })
	t.Run("the operator's examples", func(t *testing.T) { testOperatorsManual(t, d) })
}

func testSynchronousTriggers(t *testing.T, d *dev, monitor *couch.DB) {
	submit := func(wait, id, doc string) answer {
		return d.call("POST /triggers?wait="+wait, fmt.Sprintf(`{"db":"monitor","id":%s,"doc":%s}`, couch.Object{}.With("id", id).Raw("id"), doc))
	}
	await := func(wait, id string) answer {
		return d.call("GET /triggers?"+url.Values{"db": {"monitor"}, "id": {id}, "wait": {wait}}.Encode(), "")
	}
	const greeting = `{"big":9007199254740993,"trigger":{"command":"greet","args":["you"]}}`

	t.Run("as printed", func(t *testing.T) {
		page := printed(t, "guides/waiting.md", "sh")
		output, err := d.paste(t, page["Waiting for a result"]+page["Through the API"])
		require.NoError(t, err, output)
		require.Equal(t, 2, strings.Count(output, `"output":"hello world\n"`), output)
	})

	t.Run("the answer is the stored document, whatever its id, and asking again writes nothing", func(t *testing.T) {
		const id = "a/b+c ?#%2F é"
		first := submit("25s", id, greeting)
		require.Equal(t, "hello you\n", done[string](t, decode[answered](t, first, 200).Trigger))
		require.Contains(t, first.body, "9007199254740993")
		d.awaitQuiet(monitor)
		if result := decode[answered](t, first, 200).Trigger; !wasQuick(result) {
			// The worker that heard of it as running may have written the same result again.
			first = await("0", id)
			require.Equal(t, result, decode[answered](t, first, 200).Trigger)
		}
		require.JSONEq(t, string(couchtest.Get(t, monitor, id).JSON()), first.body)

		writes := updates(t, monitor)
		require.Equal(t, first.body, submit("25s", id, greeting).body)
		require.Equal(t, first.body, await("0", id).body, "what has ended needs no waiting")
		require.Equal(t, first.body, await("1h", id).body)
		requireProblem(t, submit("25s", id, `{"trigger":{"command":"free"}}`), 409, "exists and has other content")
		requireProblem(t, submit("25s", id, `{"_rev":"1-0","trigger":{"command":"free"}}`), 409, "is not at the revision")
		require.Equal(t, writes, updates(t, monitor))
	})

	t.Run("an old result is not taken for that of a new request", func(t *testing.T) {
		first := submit("25s", "again", greeting)
		second := decode[answered](t, submit("25s", "again", strings.Replace(first.body, `["you"]`, `["me"]`, 1)), 200)
		require.Equal(t, "hello me\n", done[string](t, second.Trigger))
	})

	t.Run("without an id, each is a new run", func(t *testing.T) {
		body := `{"db":"monitor","doc":` + greeting + `}`
		first, second := decode[answered](t, d.call("POST /triggers?wait=25s", body), 200), decode[answered](t, d.call("POST /triggers?wait=25s", body), 200)
		require.NotEqual(t, first.Trigger.Run, second.Trigger.Run)
	})

	t.Run("a failure is an answer", func(t *testing.T) {
		requireFailure(t, decode[answered](t, submit("25s", "refused", `{"trigger":{"command":"rm"}}`), 200).Trigger, "is not allowed")
	})

	t.Run("the deadline is ours, however busy the database, and a wait ends with the run", func(t *testing.T) {
		stop := make(chan struct{})
		var writer sync.WaitGroup
		writer.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-stop:
					return
				case <-time.After(30 * time.Millisecond):
					_, _ = monitor.Save(t.Context(), map[string]string{"_id": fmt.Sprint("noise-", i)})
				}
			}
		})
		started := time.Now()
		pending := submit("300ms", "later", `{"trigger":{"command":"free","at":"2999-01-01T00:00:00Z"}}`)
		close(stop)
		writer.Wait()
		require.GreaterOrEqual(t, time.Since(started), 300*time.Millisecond)
		result := decode[answered](t, pending, 202).Trigger
		require.Equal(t, core.Waiting, result.State)

		d.awaitRun(result.Run, core.Waiting)
		ended := make(chan answer)
		go func() { ended <- await("25s", "later") }()
		require.Equal(t, 200, d.call("POST /runs/"+result.Run+"/cancel", "").status)
		require.Equal(t, core.Cancelled, decode[answered](t, <-ended, 200).Trigger.State)
	})

	t.Run("a result that the document refuses comes from the ledger", func(t *testing.T) {
		guard(t, monitor, "if (doc.bad || (doc.frozen && old)) throw {forbidden: 'not here'}")
		requireProblem(t, submit("25s", "bad", `{"bad":true,"trigger":{"command":"free"}}`), 403, "not here")
		frozen := decode[answered](t, submit("25s", "frozen", `{"frozen":true,"trigger":{"command":"greet","args":["ice"]}}`), 200)
		require.Equal(t, "hello ice\n", done[string](t, frozen.Trigger))
		require.Equal(t, 1, couch.Generation(frozen.Rev))
		require.Contains(t, decode[struct{ Unreported string }](t, d.call("GET /runs/"+frozen.Trigger.Run, ""), 200).Unreported, "not here")
		couchtest.Put(t, monitor, "_design/guard", `{}`)
	})

	t.Run("only configured databases are reached, and a refusal stores nothing", func(t *testing.T) {
		private := d.createDB("private")
		couchtest.Put(t, private, "secret", `{"trigger":{"command":"free"}}`)
		couchtest.Put(t, monitor, "silent", `{}`)
		d.awaitQuiet(monitor)
		writes := updates(t, monitor) + updates(t, private)
		for db, status := range map[string]int{"private": 404, "_users": 404, "couchbell_runs": 404, "monitor/../private": 404, "orders": 422} {
			requireProblem(t, d.call("GET /triggers?id=secret&db="+url.QueryEscape(db), ""), status, "couchbell.yaml")
			requireProblem(t, d.call("POST /triggers", fmt.Sprintf(`{"db":%q,"doc":%s}`, db, greeting)), status, "couchbell.yaml")
		}
		for doc, cause := range map[string]string{
			`[]`:                                    "must be a JSON object",
			`{"trigger":"free"}`:                    `no "trigger" object`,
			`{"_id":"other","trigger":{}}`:          "_id is not",
			`{"_deleted":true,"trigger":{}}`:        "may start with _",
			`{"trigger":{},"trigger":{}}`:           "twice",
			`{"trigger":{"active":[1,2,0]}}`:        "a result from elsewhere",
			`{"_rev":"nonsense","trigger":{"a":1}}`: "refused",
		} {
			requireProblem(t, submit("1s", "new", doc), 422, cause)
		}
		requireProblem(t, submit("1s", "_design/mine", greeting), 422, "CouchDB reserves")
		requireProblem(t, submit("20", "new", greeting), 422, "a duration such as 20s")
		requireProblem(t, submit("1s", "new", `{"trigger":{},"a":"`+strings.Repeat("a", 3<<20)+`"}`), 413, "write it to CouchDB instead")
		requireProblem(t, await("1s", "absent"), 404, "there is no document")
		requireProblem(t, await("1s", "silent"), 422, "nothing to wait for")
		require.Equal(t, writes, updates(t, monitor)+updates(t, private))
	})
}

func testPrintedFeeds(t *testing.T, d *dev, monitor *couch.DB) {
	page := printed(t, "guides/waiting.md", "sh")
	output, err := d.paste(t, page["Waiting for a result"]+page["Through CouchDB's feed"]+page["With a selector"])
	require.NoError(t, err, output)
	require.Contains(t, output, "Mem:")

	// From here on the feeds are open first, and have a failure and another document's success to pass over.
	d.awaitQuiet(monitor)
	since, err := monitor.UpdateSeq(t.Context())
	require.NoError(t, err)
	proxy, opened := couchtest.NewProxy(t, d.CouchDBURL), make(chan struct{}, 3)
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/_changes") {
			opened <- struct{}{}
		}
		forward.ServeHTTP(w, r)
	})
	follow := func(heading string) func() core.Result {
		require.NotEmpty(t, page[heading])
		printedRow := make(chan string, 1)
		go func() {
			output, _ := d.paste(t, fmt.Sprintf("COUCHDB_URL=%q SINCE=%q\n%s", proxy.URL, since, page[heading]))
			printedRow <- output
		}()
		select {
		case <-opened:
		case output := <-printedRow:
			require.FailNow(t, "the feed was not opened", output)
		}
		return func() core.Result {
			output := <-printedRow
			var row struct{ Doc answered }
			require.NoError(t, json.NewDecoder(strings.NewReader(output[max(0, strings.Index(output, `{"seq"`)):])).Decode(&row), output)
			require.Equal(t, "memory", row.Doc.ID)
			return row.Doc.Trigger
		}
	}
	bySelector, byFunction, anyEnd := follow("With a selector"), follow("With a filter function"), follow("For failure too")
	ask(t, monitor, "another", `{"command":"free"}`)
	ask(t, monitor, "memory", `{"command":"rm"}`)
	requireFailure(t, anyEnd(), "is not allowed")
	ask(t, monitor, "memory", `{"command":"greet","args":["feed"]}`)
	require.Equal(t, "hello feed\n", done[string](t, bySelector()))
	require.Equal(t, "hello feed\n", done[string](t, byFunction()))
}

func testPouchDB(t *testing.T, d *dev, monitor *couch.DB) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/pouchdb")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ended.js"), []byte(printed(t, "guides/waiting.md", "js")["In a PouchDB replica"]), 0o600))
	outputOf(t, dir, "npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")

	var replica struct{ Plain, Edited answered }
	require.NoError(t, json.Unmarshal(outputOf(t, dir, "node", "client.js", d.CouchDBURL+"/monitor"), &replica))
	require.Equal(t, "welcome", done[sent](t, replica.Plain.Trigger).Template)
	require.Equal(t, "welcome", done[sent](t, replica.Edited.Trigger).Template)
	require.Equal(t, "Ada Lovelace", replica.Edited.Name)
	require.Empty(t, replica.Edited.Conflicts)

	d.awaitQuiet(monitor)
	emails, err := stack.SentEmails(t.Context(), d.AWSEndpoint)
	require.NoError(t, err)
	var recipients []string
	for _, email := range emails {
		recipients = slices.Concat(recipients, email.Destination.ToAddresses)
	}
	require.ElementsMatch(t, []string{"edited@pouchdb.example", "plain@pouchdb.example"}, recipients)
}
