package chaos

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/localstack/stack"
)

const (
	email   = "email"
	command = "command"
	webhook = "webhook"

	webhookSecret = "whsec_dGhlIGZhdWx0IHN1aXRlJ3Mgb3du"
	domain        = "@chaos.example"
	// Mail to an address with this in it bounces.
	bouncing = "bounce"
	// latestEvent is the longest that SES takes to report, in seconds.
	latestEvent = 2
)

// deed names an effect by what it is and whom it is for, without any help from Couchbell's ids.
type deed struct{ action, doc, cause string }

func (d deed) String() string { return d.action + " for " + d.cause }

// effect is one time that a deed was done.
type effect struct {
	deed
	// step is that of the revision which a rule acted on.
	step int
	// at is unknown for a command.
	at time.Time
	// run is the id that came with it, by which an operator would look for it.
	run, messageID string
}

// parseLabel reads a recipient or an argument, which is doc+cause, or doc+cause+step.
func parseLabel(action, label string) effect {
	parts := append(strings.Split(strings.TrimSuffix(label, domain), "+"), "", "")
	step, _ := strconv.Atoi(parts[2])
	return effect{deed: deed{action, parts[0], parts[1]}, step: step}
}

// sink is the outside world: a mail service, a webhook's receiver, and the file that the command appends to.
type sink struct {
	t                                *testing.T
	mailURL, webhookURL, commandFile string
	sqs                              *sqs.Client
	eventQueue                       atomic.Pointer[string]

	mutex    sync.Mutex
	received map[string][]effect
}

func newSink(t *testing.T) *sink {
	s := &sink{t: t, commandFile: filepath.Join(t.TempDir(), "commands"), sqs: stack.SQS(emulator()), received: map[string][]effect{}}
	require.NoError(t, os.WriteFile(s.commandFile, nil, 0o600))
	services := http.NewServeMux()
	services.Handle("/", rig.SES(s.acceptMail))
	services.HandleFunc("POST /smtp/{command}", s.acceptSMTP)
	mail, receiver := httptest.NewServer(services), httptest.NewServer(http.HandlerFunc(s.acceptWebhook))
	t.Cleanup(mail.Close)
	t.Cleanup(receiver.Close)
	s.mailURL, s.webhookURL = mail.URL, receiver.URL
	return s
}

func (s *sink) note(e effect) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	e.at = time.Now()
	s.received[e.doc] = append(s.received[e.doc], e)
}

// effects is all that has happened so far, for each document in the order of arrival.
func (s *sink) effects() map[string][]effect {
	s.mutex.Lock()
	all := maps.Clone(s.received)
	s.mutex.Unlock()
	lines, err := os.ReadFile(s.commandFile)
	require.NoError(s.t, err)
	for line := range strings.FieldsSeq(string(lines)) {
		label, run, _ := strings.Cut(line, "=")
		e := parseLabel(command, label)
		e.run = run
		all[e.doc] = append(slices.Clip(all[e.doc]), e)
	}
	return all
}

// deeds counts what has happened at least once.
func (s *sink) deeds() int {
	seen := map[deed]bool{}
	for _, effects := range s.effects() {
		for _, e := range effects {
			seen[e.deed] = true
		}
	}
	return len(seen)
}

func (s *sink) acceptWebhook(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	verifier, _ := standardwebhooks.NewWebhook(webhookSecret)
	assert.NoError(s.t, verifier.Verify(body, r.Header))
	var call struct {
		ID  string
		Doc struct{ Step int }
	}
	assert.NoError(s.t, json.Unmarshal(body, &call))
	s.note(effect{deed: deed{webhook, call.ID, path.Base(r.URL.Path)}, step: call.Doc.Step, run: r.Header.Get("Webhook-Id")})
	_, _ = io.WriteString(w, strconv.Itoa(call.Doc.Step))
}

// acceptMail reports as SES does: late, sometimes twice, and in no order.
func (s *sink) acceptMail(mail rig.Mail) {
	e := parseLabel(email, mail.To)
	e.run, e.messageID = strings.Join(mail.Tags["couchbell_run"], ""), mail.MessageID
	s.note(e)

	kinds := [][]string{{"Send"}, {"Send"}, {"Send", "Send"}, {"Send", "Delivery"}}[rand.N(4)]
	if strings.Contains(mail.To, bouncing) {
		kinds = []string{"Send", "Bounce", "Bounce"}
	}
	batch := sqs.SendMessageBatchInput{QueueUrl: s.eventQueue.Load()}
	for i, kind := range kinds {
		batch.Entries = append(batch.Entries, types.SendMessageBatchRequestEntry{
			Id: aws.String(string(rune('a' + i))), MessageBody: aws.String(sesEvent(kind, mail)), DelaySeconds: rand.Int32N(latestEvent + 1),
		})
	}
	_, err := s.sqs.SendMessageBatch(context.Background(), &batch)
	assert.NoError(s.t, err)
}

func sesEvent(kind string, mail rig.Mail) string {
	type object = map[string]any
	at := mail.At.UTC().Format("2006-01-02T15:04:05.000Z")
	details := map[string]object{
		"Send":     {},
		"Delivery": {"timestamp": at, "recipients": []string{mail.To}, "smtpResponse": "250 OK"},
		"Bounce":   {"timestamp": at, "bounceType": "Permanent", "bounceSubType": "General", "bouncedRecipients": []object{{"emailAddress": mail.To}}},
	}
	text, _ := json.Marshal(object{
		"eventType":           kind,
		"mail":                object{"messageId": mail.MessageID, "timestamp": at, "destination": []string{mail.To}, "tags": mail.Tags},
		strings.ToLower(kind): details[kind],
	})
	return string(text)
}
