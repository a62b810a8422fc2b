// Package replicas has offline clients work on a database from real PouchDB replicas, for tests.
package replicas

import (
	"fmt"
	"io"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
)

// PouchDB is a Node.js process that keeps databases in memory. A database is named by a word, or by its URL.
// Calls may overlap, so that one which waits for a server holds up no other.
type PouchDB struct{ node *rpc.Client }

// Start installs PouchDB and runs it until the test ends.
func Start(t *testing.T) *PouchDB {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(here, "../../e2e/testdata/pouchdb"))))
	install := exec.CommandContext(t.Context(), "npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund")
	install.Dir = dir
	output, err := install.CombinedOutput()
	require.NoError(t, err, "%s", output)

	node := exec.CommandContext(t.Context(), "node", "replicas.js")
	node.Dir, node.Stderr = dir, os.Stderr
	stdin, err := node.StdinPipe()
	require.NoError(t, err)
	stdout, err := node.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() })
	return &PouchDB{jsonrpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{stdout, stdin})}
}

func (p *PouchDB) call(t *testing.T, answer any, method string, args ...any) {
	t.Helper()
	require.NoError(t, p.node.Call(method, args, answer), "PouchDB failed at %s %s", method, args)
}

// Put saves a document on top of its _rev, and returns it with its new one.
func (p *PouchDB) Put(t *testing.T, db string, doc couch.Object) couch.Object {
	t.Helper()
	var saved struct{ Rev string }
	p.call(t, &saved, "put", db, doc)
	return doc.With("_rev", saved.Rev)
}

// Delete puts a tombstone on each of the revisions.
func (p *PouchDB) Delete(t *testing.T, db string, docs ...couch.Object) {
	t.Helper()
	for _, doc := range docs {
		p.Put(t, db, couch.Key{ID: doc.ID(), Rev: doc.Rev()}.Tombstone())
	}
}

// Leaves returns a document's winner and then its conflicts.
func (p *PouchDB) Leaves(t *testing.T, db, id string) (leaves []couch.Object) {
	t.Helper()
	p.call(t, &leaves, "leaves", db, id)
	return leaves
}

// Replicate copies some documents from one database to another.
func (p *PouchDB) Replicate(t *testing.T, from, to string, ids []string) {
	t.Helper()
	require.NoError(t, p.TryReplicate(t, from, to, ids))
}

// TryReplicate is Replicate for a server that may be down.
func (p *PouchDB) TryReplicate(t *testing.T, from, to string, ids []string) error {
	t.Helper()
	if len(ids) == 0 {
		return nil
	}
	var outcome struct {
		Refused int `json:"doc_write_failures"`
	}
	err := p.node.Call("replicate", []any{from, to, ids}, &outcome)
	require.NotErrorIs(t, err, rpc.ErrShutdown, "PouchDB's process has ended")
	if err != nil || outcome.Refused == 0 {
		return err
	}
	return fmt.Errorf("%d documents were refused", outcome.Refused)
}

// Compact drops the bodies of all but the leaves.
func (p *PouchDB) Compact(t *testing.T, db string) {
	t.Helper()
	p.call(t, new(any), "compact", db)
}
