package email_test

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/actions/email"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/templates/compose"
)

type upload struct {
	Type string `json:"content_type"`
	Data []byte `json:"data"`
}

// order stores a document, and returns it with stubs as a worker has it.
func (s shop) order(t *testing.T, id string, uploads map[string]upload) couch.Object {
	couchtest.Put(t, s.orders, id, string(couch.Object{}.With("_attachments", uploads).JSON()))
	return couchtest.Get(t, s.orders, id)
}

func (s shop) testAttachments(t *testing.T) {
	binary := make([]byte, 100_000)
	_, _ = rand.Read(binary)
	uploads := map[string]upload{
		"Rechnung №7 請求書.pdf":             {"application/pdf", binary},
		`scans/a+b "c"; 100%.PDF`:         {"application/x-www-form-urlencoded", []byte("%PDF")},
		strings.Repeat("ж", 120) + ".pdf": {"multipart/mixed; boundary=x", []byte("--x")},
		"lines [1].csv":                   {"text/csv", []byte(strings.Repeat("bare\nline ends\r\n.\n", 500))},
		"empty.pdf":                       {"application/pdf", []byte{}},
		"internal notes.txt":              {"text/plain", []byte("not for the customer")},
	}
	doc, to := s.order(t, "orders/1+1", uploads).With("extra", "lines [1].csv"), reader()
	job := s.rule(to, email.Request{Attach: email.Strings{"*.pdf", "{{ doc.extra }}", "empty.pdf", "{% if doc.gift %}card.png{% endif %}"}}, doc)
	got := s.deliver(t, job, to)
	delete(uploads, "internal notes.txt")
	require.Len(t, got.Attachments, len(uploads))
	types := map[string]int{}
	for _, part := range got.Attachments {
		require.Contains(t, uploads, part.FileName)
		require.Equal(t, uploads[part.FileName].Data, s.Content(t, got, part), part.FileName)
		types[part.ContentType]++
	}
	require.Equal(t, map[string]int{"application/pdf": 3, "text/csv": 1, "application/octet-stream": 1}, types)
	for line := range strings.Lines(s.Source(t, got)) {
		require.LessOrEqual(t, len(line), 1000)
	}

	effect, err := s.prepare(t, job)
	require.NoError(t, err)
	require.Contains(t, effect.Message.(email.Message).Attachments, email.Attachment{Name: "Rechnung №7 請求書.pdf", Type: "application/pdf", Size: 100_000})
}

func (s shop) testBadAttachments(t *testing.T) {
	doc := couchtest.Object(t, `{"_attachments":{"a.zip":{"length":10000000},"b.zip":{"length":11000000}}}`)
	for pattern, cause := range map[string]string{
		"invoice.pdf": `"invoice.pdf", which is missing: the document has ["a.zip" "b.zip"]`,
		"*.pdf":       `"*.pdf", which is missing`,
		"*.zip":       `may have 18 MiB; the largest is "b.zip"`,
	} {
		s.requireRefused(t, s.rule(reader(), email.Request{Attach: email.Strings{pattern}}, doc), cause)
	}
}

func (s shop) testCompactedAttachments(t *testing.T) {
	first := s.order(t, "compacted", map[string]upload{"kept.pdf": {"application/pdf", []byte("kept")}, "replaced.pdf": {"application/pdf", []byte("old")}})
	s.order(t, "compacted", map[string]upload{"renamed.pdf": {"application/pdf", []byte("kept")}, "replaced.pdf": {"application/pdf", []byte("new")}})
	couchtest.Compact(t, s.orders, couch.Key{ID: first.ID(), Rev: first.Rev()})

	to := reader()
	got := s.deliver(t, s.rule(to, email.Request{Attach: email.Strings{"kept.pdf"}}, first), to)
	require.Equal(t, "kept.pdf", got.Attachments[0].FileName)
	require.Equal(t, "kept", string(s.Content(t, got, got.Attachments[0])))
	s.requireRefused(t, s.rule(to, email.Request{Attach: email.Strings{"replaced.pdf"}}, first), "has been replaced or removed")
}

func (s shop) testAttachmentMemory(t *testing.T) {
	// What is reserved is what the stub says, so the test needs no large file.
	doc := s.order(t, "large", map[string]upload{"a.zip": {"application/zip", []byte("zip")}})
	doc = doc.With("_attachments", couchtest.Object(t, `{"a.zip":{"length":10000000}}`))
	job := s.rule(reader(), email.Request{Attach: email.Strings{"a.zip"}}, doc)
	first, err := s.prepare(t, job)
	require.NoError(t, err)

	s.Composer = compose.New(s.templates)
	require.Eventually(t, func() bool {
		soon, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		_, err := s.Prepare(soon, job)
		_, held := errors.AsType[*core.Unavailable](err)
		return held
	}, time.Minute, time.Millisecond)
	require.Equal(t, core.Done, s.try(t, s.rule(reader(), email.Request{}, doc)).State, "mail without attachments does not wait")
	first.Release()
	require.Equal(t, core.Done, s.try(t, job).State)
}

func (s shop) testInlineImages(t *testing.T) {
	s.publish(t, "ticket", `{"subject":"Ticket","body":"Ticket","attach":["*.png"],
		"html":"<IMG  src=cid:logo.png><td style='background: url(cid:{{ doc.photo | url_encode }})'><img src=\"cid:{{ doc.photo }}\">{{ doc.note }}"}`)
	uploads := map[string]upload{"logo.png": {"image/png", []byte("logo")}, "Zoë & co.jpg": {"image/jpeg", []byte("photo")}, "private.pdf": {"application/pdf", []byte("private")}}
	doc, to := s.order(t, "ticket", uploads).With("photo", "Zoë & co.jpg").With("note", "<img src=cid:private.pdf> url(cid:private.pdf)"), reader()
	got := s.deliver(t, s.rule(to, email.Request{Template: "ticket"}, doc), to)
	require.Empty(t, got.Attachments)
	require.Len(t, got.Inline, 2)
	for i, references := range []int{1, 2} {
		require.Equal(t, references, strings.Count(got.HTML, "cid:"+got.Inline[i].ContentID), got.HTML)
		require.Equal(t, uploads[got.Inline[i].FileName].Data, s.Content(t, got, got.Inline[i]))
	}
	require.Contains(t, got.HTML, "<IMG  src=cid:logo.png>")
	s.requireRefused(t, s.rule(to, email.Request{Template: "ticket"}, doc.With("photo", "other.jpg")), `"other.jpg", which is missing`)
}
