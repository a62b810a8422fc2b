package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"couchbell/infra/bundle"
	"couchbell/infra/bundle/bundletest"
	"couchbell/localstack/stack"
	"couchbell/shared/aws/metrics"
	"couchbell/shared/aws/topology"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

const (
	webhookSecret  = "whsec_Zm9yIHRlc3RzIG9ubHkgZm9yIHRlc3RzIG9ubHk="
	emulatedConfig = `
email: {from: "Shop <shop@bücher.example>", senders: {billing: billing@example.com}}
commands: {report: {run: [report]}, key: {run: [sh, -c, 'echo $KEY'], env: {KEY: "${REPORT_KEY}"}}}
functions: {resize: {arn: "arn:aws:lambda:eu-west-1:444455556666:function:resize"}, local: {arn: "score:live"}}
webhooks: {crm: {url: %q, secret: CRM_SECRET}}
databases: [{name: %s, allow: {commands: [report, key], functions: [resize, local], templates: [welcome, offer], webhooks: [crm]}}]
deploy: {name: shop, commands: bin}
`
)

func TestTheProgramsRunAsDeployedWithinTheirRoles(t *testing.T) {
	buildPrograms(t)
	db := couchtest.NewDB(t)
	file := bundletest.Config(t, fmt.Sprintf(emulatedConfig, newReceiver(t), db.Name), shopCommands)
	e := newEmulation(synthesize(t, file))
	e.cli([]string{"COUCHDB_URL=" + couchtest.URL, "CRM_SECRET=" + webhookSecret, "REPORT_KEY=hunter2"}, "secrets", "--config", file)
	token := e.cli(nil, "secrets", "--config", file, "--show", topology.APITokenSecret)
	e.startPoller(t.Context())
	require.True(t, t.Run("under AWS's runtime interface emulator", func(t *testing.T) { testUnderAWSsEmulator(t, e, db, token) }))
	e.startFunctions(t.Context())
	programs := e.programs()
	queues := programs[topology.API].environment

	ask := func(id, request string, state core.State) (result core.Result) {
		couchtest.Put(t, db, id, `{"trigger":`+request+`}`)
		e.eventually(id+" is "+string(state), func() bool {
			result = couch.Field[core.Result](couchtest.Get(t, db, id), "trigger")
			return result.State == state || result.State.Final()
		})
		require.Equal(t, state, result.State, result.Error)
		return result
	}

	// Each action, with the layer, the secret and the sender that the template gives it.
	require.JSONEq(t, `"from the layer\n"`, string(ask("command", `{"command":"report"}`, core.Done).Output))
	require.JSONEq(t, `"[hidden]\n"`, string(ask("secret", `{"command":"key"}`, core.Done).Output))
	for _, name := range []string{"resize", "local"} {
		require.Contains(t, string(ask(name, `{"function":"`+name+`"}`, core.Done).Output), `"id":"`+name+`"`)
	}
	ask("webhook", `{"webhook":"crm"}`, core.Done)
	const email = `{"email":{"template":"welcome","to":"a@example.com"}}`
	sent := ask("email", email, core.Done)
	require.Equal(t, "Hello", e.request(token, http.MethodPost, "/templates/welcome/send", `{"to":"a@example.com"}`)["subject"])

	// A named sender, and a link that leads to the API with no public_url.
	e.request(token, http.MethodPut, "/templates/offer", `{"subject":"Offer","body":"{{ unsubscribe_url }}","from":"billing","unsubscribe":"offers"}`)
	const offer = `{"email":{"template":"offer","to":"b@example.com"}}`
	link := e.request(token, http.MethodGet, "/runs/"+ask("offer", offer, core.Done).Run+"/message", "")["text"].(string)
	gateway, _ := only[object](e.synthesized, "ApiGatewayV2::Api")
	route, leadsThere := strings.CutPrefix(strings.TrimSpace(link), gateway)
	require.True(t, leadsThere, link)
	unsubscribe, err := http.NewRequestWithContext(t.Context(), http.MethodPost, e.api+route, nil)
	require.NoError(t, err)
	page, err := http.DefaultClient.Do(unsubscribe)
	require.NoError(t, err)
	require.NoError(t, page.Body.Close())
	ask("unwanted", offer, core.Cancelled)

	require.Contains(t, e.cli([]string{"COUCHDB_URL=" + couchtest.URL}, "doctor", "--config", file, "--no-aws", "--smoke"), "ok    smoke test, event")

	// An event of SES goes the way of a dead letter, so the api moves it and the mailevents function reads it.
	var output struct {
		MessageID string `json:"message_id"`
	}
	require.NoError(t, json.Unmarshal(sent.Output, &output))
	e.enqueue(queues[topology.MailEventsQueue.DeadLettersVariable()], deliveryEvent(output.MessageID, sent.Run, "a@example.com"))
	e.enqueue(queues[topology.TriggersQueue.DeadLettersVariable()], `{"format":1}`)
	e.enqueue(queues[topology.VersionsQueue.DeadLettersVariable()], `{"format":1}`)
	require.EqualValues(t, 3, e.request(token, http.MethodPost, "/redrive", "{}")["moved"])
	e.eventually("the run shows the delivery", func() bool { return e.request(token, http.MethodGet, "/runs/"+sent.Run, "")["delivery"] != nil })
	e.eventually("all is well", func() bool { return e.request(token, http.MethodGet, "/status", "")["health"] == "ok" })

	// The container's health check.
	verdict, err := e.poller.command(t.Context(), e.spec(topology.Poller, programs[topology.Poller]).Env, bundle.PollerProgram, "health").CombinedOutput()
	require.NoError(t, err, "%s", verdict)

	// Whatever an alarm watches is written by some program.
	ask("failed", `{"email":{"template":"welcome","to":"nobody"}}`, core.Failed)
	e.failSES(http.StatusInternalServerError)
	ask("unknown", email, core.Unknown)
	e.failSES(http.StatusTooManyRequests)
	// The document is told only once before the end, and with a slow SES that is of running.
	couchtest.Put(t, db, "held", `{"trigger":`+email+`}`)
	e.eventually("the mail is held", func() bool {
		held, _ := e.request(token, http.MethodGet, "/status", "")["held"].([]any)
		shown := couch.Field[core.Result](couchtest.Get(t, db, "held"), "trigger").State
		return len(held) > 0 && (shown == core.Waiting || shown == core.Running)
	})
	for _, alarm := range all[struct{ Namespace, MetricName string }](e.synthesized, "CloudWatch::Alarm") {
		if alarm.Namespace == metrics.Namespace {
			e.eventually("the log has the metric "+alarm.MetricName, func() bool {
				_, _, log := e.seen()
				return slices.ContainsFunc(log, func(line string) bool {
					field := `{"Name":"` + alarm.MetricName + `"}`
					if slices.Contains(metrics.OfPoller(), alarm.MetricName) {
						field = `"` + alarm.MetricName + `":`
					}
					return strings.Contains(line, field) && strings.Contains(line, `"Deployment":"shop"`)
				})
			})
		}
	}

	operations, denied, log := e.seen()
	require.Empty(t, denied)
	require.Subset(t, operations, operationsInSource(t), "make this test cause each call, so that it is held against its role")
	for _, line := range log {
		require.True(t, json.Valid([]byte(line)), line)
		for _, secret := range []string{token, webhookSecret, couchtest.URL} {
			require.NotContains(t, line, secret)
		}
	}

	// The guard does refuse.
	require.False(t, e.roles[programs[topology.Triggers].role].allows(invokeFunction("score")))
	require.False(t, e.roles[programs[topology.API].role].allows(invokeFunction("score:live")))
	account := stack.Account(e.guard.URL)
	account.Credentials = credentials.NewStaticCredentialsProvider(programs[topology.Triggers].role, "test", "")
	own := queues[topology.TriggersQueue.Variable()]
	_, err = sqs.NewFromConfig(account).SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: &own, MessageBody: &own})
	require.ErrorContains(t, err, "AccessDenied")
}

// newReceiver is a webhook that takes only what is signed with webhookSecret.
func newReceiver(t *testing.T) string {
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); verifier.Verify(body, r.Header) != nil {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// operationsInSource lists each AWS operation that the deployed programs' own code has, such as sqs.SendMessageBatch.
// It also makes sure that they, and the CLI, link nothing that belongs elsewhere.
func operationsInSource(t *testing.T) (operations []string) {
	goList := func(format string, programs ...string) string {
		args := []string{"list", "-deps", "-f", format}
		for _, name := range programs {
			args = append(args, "../functions/"+name)
		}
		output, err := exec.CommandContext(t.Context(), "go", args...).Output()
		require.NoError(t, err)
		return string(output)
	}
	require.NotRegexp(t, "kumo|localstack|aws-cdk-go|jsii", goList("{{.ImportPath}}", topology.Programs()...))
	require.NotRegexp(t, "aws-cdk-go|jsii", goList("{{.ImportPath}}", "cli"))

	for file := range strings.Lines(goList(`{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`, topology.Programs()...)) {
		if file = strings.TrimSpace(file); file == "" {
			continue
		}
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, service := range regexp.MustCompile(`aws-sdk-go-v2/service/(\w+)"`).FindAllSubmatch(source, -1) {
			for _, input := range regexp.MustCompile(`\b(`+string(service[1])+`\.\w+)Input\b`).FindAllSubmatch(source, -1) {
				operations = append(operations, string(input[1]))
			}
		}
	}
	require.Contains(t, operations, "sesv2.SendEmail")
	return operations
}
