package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/sivchari/kumo"
	"github.com/stretchr/testify/require"

	"couchbell/infra/bundle"
	"couchbell/localstack/lambda"
	"couchbell/localstack/porttest"
	"couchbell/localstack/process"
	"couchbell/localstack/stack"
	"couchbell/shared/aws/topology"
	"couchbell/shared/couch/couchtest"
)

// emulation runs the real programs as a template says: each in its asset's folder, with the template's environment
// and no more, fed by the template's event sources, and signing as its role.
type emulation struct {
	*synthesized
	emulator string
	// guard stands before the emulator, and refuses what the caller's role is not granted.
	guard  *couchtest.Proxy
	roles  map[string]policy
	api    string
	health string
	poller container
	// mailEvents is the URL of that queue.
	mailEvents string
	running    sync.WaitGroup

	mutex sync.Mutex
	// operations were called by programs, and denied are the calls that were refused.
	operations, denied []string
	log                []string
	// sesFault, unless 0, is the status with which SES answers.
	sesFault int
}

func newEmulation(s *synthesized) *emulation {
	emulator := kumo.NewServer()
	s.t.Cleanup(emulator.Close)
	e := &emulation{synthesized: s, emulator: emulator.URL, guard: couchtest.NewProxy(s.t, emulator.URL), roles: s.policies()}
	e.guard.Inject(e.authorize)
	e.health = porttest.Reserve(s.t)
	urls := map[string]string{}
	for id := range all[object](s, "SQS::Queue") {
		created, err := stack.SQS(e.emulator).CreateQueue(s.t.Context(), &sqs.CreateQueueInput{QueueName: &id})
		require.NoError(s.t, err)
		urls[id] = *created.QueueUrl
	}
	s.queueURL = func(id string) string { return urls[id] }
	e.mailEvents = s.programs()[topology.API].environment[topology.MailEventsQueue.Variable()]
	s.t.Cleanup(func() {
		if e.running.Wait(); s.t.Failed() {
			s.t.Log(strings.Join(e.log, "\n"))
		}
	})
	return e
}

// Lambda's own polling signs as the function's role too.
const asLambda = "lambda-for-"

func (e *emulation) authorize(w http.ResponseWriter, request *http.Request, forward http.Handler) {
	accessKey, operation, c := identify(request)
	role, byLambda := strings.CutPrefix(accessKey, asLambda)
	allowed := e.roles[role].allows(c)
	e.mutex.Lock()
	status := e.sesFault
	if !byLambda {
		e.operations = append(e.operations, operation)
	}
	if !allowed {
		e.denied = append(e.denied, role+" may not call "+operation+" on "+strings.Join(c.resources, ", "))
	}
	e.mutex.Unlock()
	switch {
	case !allowed:
		http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusForbidden)
	case status != 0 && operation == "sesv2.SendEmail":
		http.Error(w, "{}", status)
	case operation == "lambda.Invoke":
		// The user's function, which the template does not deploy, answers with its input.
		_, _ = w.Write(couchtest.Body(request))
	case operation == "sesv2.SendEmail":
		e.sendEmail(w, request, forward)
	default:
		forward.ServeHTTP(w, request)
	}
}

const simulator = "success@simulator.amazonses.com"

// sendEmail reports the delivery of mail to SES's mailbox simulator, which the emulator does not have.
func (e *emulation) sendEmail(w http.ResponseWriter, request *http.Request, forward http.Handler) {
	var mail struct {
		Destination struct{ ToAddresses []string }
		EmailTags   []struct{ Value string }
	}
	_ = json.Unmarshal(couchtest.Body(request), &mail)
	forward.ServeHTTP(w, request)
	if slices.Contains(mail.Destination.ToAddresses, simulator) {
		e.enqueue(e.mailEvents, deliveryEvent("simulated", mail.EmailTags[0].Value, simulator))
	}
}

func deliveryEvent(messageID, run, to string) string {
	return fmt.Sprintf(`{"eventType":"Delivery","mail":{"messageId":%q,"tags":{"couchbell_run":[%q]}},"delivery":{"recipients":[%q]}}`, messageID, run, to)
}

func (e *emulation) failSES(status int) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.sesFault = status
}

func (e *emulation) seen() (operations, denied, log []string) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	return slices.Clone(e.operations), slices.Clone(e.denied), slices.Clone(e.log)
}

// spec differs from AWS in the binary's architecture, in where the layer lies, and in the health check's port.
func (e *emulation) spec(name string, program deployed) process.Spec {
	binary, err := filepath.Abs(filepath.Join("../build", name, "bootstrap"))
	require.NoError(e.t, err)
	environment := append(stack.EmulatorEnvironment(e.guard.URL), "AWS_ACCESS_KEY_ID="+program.role, "COUCHBELL_HEALTH_ADDRESS="+e.health)
	if name != topology.Poller {
		environment = append(environment, "LAMBDA_TASK_ROOT="+program.asset)
	}
	for variable, value := range program.environment {
		environment = append(environment, variable+"="+strings.ReplaceAll(value, "/opt/", program.layer+"/"))
	}
	return process.Spec{Args: []string{binary}, Dir: program.asset, Env: environment, Output: func(line string) {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.log = append(e.log, line)
	}}
}

// startPoller puts the program for this machine in the place of the image's.
func (e *emulation) startPoller(ctx context.Context) {
	program := e.programs()[topology.Poller]
	spec := e.spec(topology.Poller, program)
	e.poller = unpack(e.t, program.asset)
	binary, err := os.ReadFile(spec.Args[0])
	require.NoError(e.t, errors.Join(err, os.WriteFile(filepath.Join(e.poller.root, bundle.PollerProgram), binary, 0)))
	command := e.poller.command(ctx, spec.Env, e.poller.Config.Entrypoint...)
	output, err := command.StdoutPipe()
	command.Stderr = command.Stdout
	require.NoError(e.t, errors.Join(err, command.Start()))
	e.running.Go(func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			spec.Output(lines.Text())
		}
		_ = command.Wait()
	})
}

func (e *emulation) startFunctions(ctx context.Context) {
	functions, roles := map[string]*lambda.Function{}, map[string]string{}
	for name, program := range e.programs() {
		if name == topology.Poller {
			continue
		}
		function := &lambda.Function{
			Spec: e.spec(name, program), Timeout: time.Duration(program.timeout) * time.Second, Concurrency: 2, Log: slog.New(slog.DiscardHandler),
		}
		require.NoError(e.t, function.Start(ctx, &e.running), name)
		functions[program.id], roles[program.id] = function, program.role
	}
	for _, mapping := range all[struct{ EventSourceArn, FunctionName string }](e.synthesized, "Lambda::EventSourceMapping") {
		account := stack.Account(e.guard.URL)
		account.Credentials = credentials.NewStaticCredentialsProvider(asLambda+roles[mapping.FunctionName], "test", "")
		pump := lambda.Pump{SQS: sqs.NewFromConfig(account), QueueURL: e.queueURL(idOf(mapping.EventSourceArn)), Function: functions[mapping.FunctionName]}
		e.running.Go(func() { pump.Run(ctx) })
	}
	_, integration := only[struct{ IntegrationURI string }](e.synthesized, "ApiGatewayV2::Integration")
	gateway := httptest.NewServer(lambda.Front(func() *lambda.Function { return functions[idOf(integration.IntegrationURI)] }))
	e.t.Cleanup(gateway.Close)
	e.api = gateway.URL
}

// cli runs couchbell as whoever deploys, whose rights are not the template's concern.
func (e *emulation) cli(environment []string, args ...string) string {
	e.t.Helper()
	command := exec.CommandContext(e.t.Context(), "../build/couchbell", args...)
	command.Env = append(stack.EmulatorEnvironment(e.emulator), environment...)
	output, err := command.CombinedOutput()
	require.NoError(e.t, err, "%s", output)
	return strings.TrimSpace(string(output))
}

func (e *emulation) request(token, method, path, body string) (reply object) {
	e.t.Helper()
	request, err := http.NewRequestWithContext(e.t.Context(), method, e.api+path, strings.NewReader(body))
	require.NoError(e.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(e.t, err)
	defer response.Body.Close()
	require.NoError(e.t, json.NewDecoder(response.Body).Decode(&reply))
	require.Less(e.t, response.StatusCode, http.StatusMultipleChoices, reply)
	return reply
}

func (e *emulation) enqueue(queueURL, body string) {
	_, err := stack.SQS(e.emulator).SendMessage(e.t.Context(), &sqs.SendMessageInput{QueueUrl: &queueURL, MessageBody: aws.String(body)})
	require.NoError(e.t, err)
}

// eventually fails at once on a call that was refused, as that is most likely what it would wait for in vain.
func (e *emulation) eventually(what string, holds func() bool) {
	e.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		held := holds()
		_, denied, _ := e.seen()
		require.Empty(e.t, denied)
		if held {
			return
		}
		require.True(e.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func buildPrograms(t *testing.T) {
	command := exec.CommandContext(t.Context(), "make", "-C", "..", "build")
	command.Stderr = os.Stderr
	require.NoError(t, command.Run())
}
