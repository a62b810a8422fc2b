// Package couchtest gives tests a real CouchDB, with databases that are private to each test.
package couchtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/couchdb"
	"couchbell/shared/couch"
)

// URL and Client reach the package's CouchDB as its admin, once Main has started it.
var (
	URL    string
	Client *couch.Client
)

// Main runs a package's tests against a CouchDB of their own. Call it from TestMain.
func Main(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "these tests need CouchDB:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "couchtest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	server, err := couchdb.Start(context.Background(), dir, slog.Default())
	if err != nil {
		return err
	}
	defer server.Stop()
	URL = server.URL
	if Client, err = couch.New(URL); err != nil {
		return err
	}
	Client = Client.WithoutKeepAlive()
	m.Run()
	return nil
}

// T is the part of testing.T that property tests also have.
type T interface {
	require.TestingT
	Helper()
	Cleanup(func())
	Context() context.Context
}

// Name returns a database name that no other test uses.
func Name() string { return "test-" + strings.ToLower(rand.Text()) }

// NewDB creates a database that lasts as long as the package's CouchDB. To delete one while an index of it is being opened
// can crash CouchDB's index server, and with it the queries of other tests.
func NewDB(t T) *couch.DB {
	t.Helper()
	db := Client.DB(Name())
	require.NoError(t, db.Install(t.Context()))
	return db
}

// Object parses JSON text.
func Object(t T, text string) couch.Object {
	t.Helper()
	var object couch.Object
	require.NoError(t, json.Unmarshal([]byte(text), &object))
	return object
}

// Get returns the winning revision of a document, or nil.
func Get(t T, db *couch.DB, id string) couch.Object {
	t.Helper()
	found, err := db.Read(t.Context(), couch.Key{ID: id})
	require.NoError(t, err)
	return found.Winner()
}

// Put creates or replaces a document with the given JSON text, and returns its new revision.
func Put(t T, db *couch.DB, id, text string) string {
	t.Helper()
	for {
		doc := Object(t, text).With("_id", id)
		if current := Get(t, db, id); current != nil {
			doc = doc.With("_rev", current.Rev())
		}
		if rev, err := db.Save(t.Context(), doc); !couch.IsConflict(err) {
			require.NoError(t, err)
			return rev
		}
	}
}

// Fill creates count documents, with the ids prefix-0 and up, from the JSON text that body gives for each.
func Fill(t T, db *couch.DB, prefix string, count int, body func(i int) string) {
	t.Helper()
	for start := 0; start < count; start += 2000 {
		var docs []any
		for i := start; i < min(start+2000, count); i++ {
			docs = append(docs, Object(t, body(i)).With("_id", fmt.Sprintf("%s-%d", prefix, i)))
		}
		for _, saved := range db.SaveAll(t.Context(), docs) {
			require.NoError(t, saved.Err)
		}
	}
}

// Same is a body for Fill that gives every document the same text.
func Same(text string) func(int) string {
	return func(int) string { return text }
}

// Replicate runs CouchDB's own replicator once, between two databases of the package's server.
func Replicate(t T, from, to *couch.DB) {
	t.Helper()
	request := map[string]string{"source": URL + "/" + from.Name, "target": URL + "/" + to.Name}
	var reply struct {
		History []struct {
			Refused int `json:"doc_write_failures"`
		} `json:"history"`
	}
	require.NoError(t, Client.Do(t.Context(), http.MethodPost, "/_replicate", request, &reply))
	for _, session := range reply.History {
		require.Zero(t, session.Refused, "the target refused replicated documents")
	}
}
