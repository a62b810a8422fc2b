// Package mailtest gives tests real SMTP servers: Mailpit, which reads mail as a mail client would, and one that
// misbehaves on request.
package mailtest

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/conda"
	"couchbell/localstack/porttest"
	"couchbell/localstack/process"
)

const mailpitVersion = "1.30.1"

// Mailpit is a running Mailpit.
type Mailpit struct {
	// URL is for email.smtp. It has a login, which Mailpit accepts.
	URL string
	api string
}

// Address is a mailbox as Mailpit has parsed it.
type Address struct{ Name, Address string }

// Part is an attachment or an inline image.
type Part struct{ PartID, FileName, ContentType, ContentID string }

// Message is an email as Mailpit has parsed it.
type Message struct {
	ID, MessageID        string
	From                 Address
	To, Cc, Bcc, ReplyTo []Address
	Subject, Text, HTML  string
	Attachments, Inline  []Part
	ListUnsubscribe      struct {
		Links              []string
		Errors, HeaderPost string
	}
}

// StartMailpit starts one that ends with the test. It is installed first if need be.
func StartMailpit(t testing.TB) *Mailpit {
	t.Helper()
	program, err := conda.Find(t.Context(), slog.Default(), "mailpit", mailpitVersion)
	require.NoError(t, err)
	require.NotEmpty(t, program, "this test needs Mailpit: put mailpit, micromamba, mamba or conda on PATH")
	smtp, api := porttest.Reserve(t), porttest.Reserve(t)
	child, err := process.Start(t.Context(), process.Spec{
		Args: []string{
			program, "--smtp", smtp, "--listen", api, "--database", filepath.Join(t.TempDir(), "mail.db"), "--max", "0", "--quiet",
			"--smtp-auth-accept-any", "--smtp-auth-allow-insecure", "--smtp-disable-rdns", "--disable-version-check",
		},
		Output: func(line string) { t.Log("mailpit:", line) },
	})
	require.NoError(t, err)
	t.Cleanup(func() { <-child.Done })
	porttest.Await(t, smtp)
	porttest.Await(t, api)
	return &Mailpit{URL: "smtp://shop:open-sesame@" + smtp, api: "http://" + api + "/api/v1"}
}

// To returns the emails that have come for an address, newest first.
func (m *Mailpit) To(t testing.TB, address string) []Message {
	t.Helper()
	var found struct{ Messages []struct{ ID string } }
	require.NoError(t, json.Unmarshal(m.get(t, "/search?limit=10000&query="+url.QueryEscape(`addressed:"`+address+`"`)), &found))
	messages := make([]Message, len(found.Messages))
	for i, summary := range found.Messages {
		require.NoError(t, json.Unmarshal(m.get(t, "/message/"+summary.ID), &messages[i]))
	}
	return messages
}

// Only returns the one email that has come for an address.
func (m *Mailpit) Only(t testing.TB, address string) Message {
	t.Helper()
	messages := m.To(t, address)
	require.Len(t, messages, 1, address)
	return messages[0]
}

// Content returns the bytes of an attachment or an inline image.
func (m *Mailpit) Content(t testing.TB, message Message, part Part) []byte {
	t.Helper()
	return m.get(t, "/message/"+message.ID+"/part/"+part.PartID)
}

// Source returns an email as it came.
func (m *Mailpit) Source(t testing.TB, message Message) string {
	t.Helper()
	return string(m.get(t, "/message/"+message.ID+"/raw"))
}

func (m *Mailpit) get(t testing.TB, path string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, m.api+path, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return body
}
