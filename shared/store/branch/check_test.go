package branch_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
	"couchbell/shared/store/branch"
)

func TestManyWritesFindTheChangedDocumentsWithoutReadingTheRest(t *testing.T) {
	const untouched = 60
	for name, server := range map[string]struct {
		// answers take the place of CouchDB's, by the last part of the path.
		answers  func(db string) map[string]string
		readsAll bool
	}{
		"on one node":                   {answers: func(string) map[string]string { return nil }},
		"but read all on a cluster":     {func(db string) map[string]string { return map[string]string{db: `{"cluster":{"n":3}}`} }, true},
		"but read all if that is amiss": {func(string) map[string]string { return map[string]string{"_revs_diff": "<html>"} }, true},
	} {
		t.Run(name, func(t *testing.T) {
			db := couchtest.NewDB(t)
			couchtest.Fill(t, db, "untouched", untouched, couchtest.Same(`{}`))
			trees := map[string]branch.Tree{}
			for i := range untouched {
				trees[fmt.Sprint("untouched-", i)] = read(t, db, fmt.Sprint("untouched-", i))
			}
			changes := map[string]func(id string, line []string){
				"edited":         func(id string, line []string) { push(t, db, id, line, `{}`) },
				"deleted":        func(id string, line []string) { push(t, db, id, line, deletion) },
				"outrun":         func(id string, _ []string) { push(t, db, id, []string{"7-a"}, `{}`) },
				"gained a loser": func(id string, _ []string) { push(t, db, id, []string{"7-a"}, deletion) },
			}
			for id, change := range changes {
				first := couchtest.Put(t, db, id, `{}`)
				trees[id] = read(t, db, id)
				change(id, []string{first})
			}

			wasRead, conflicts := writeAtOnce(t, db, server.answers(db.Name), trees)
			require.ElementsMatch(t, []string{"edited", "deleted", "outrun"}, conflicts)
			if server.readsAll {
				require.ElementsMatch(t, slices.Collect(maps.Keys(trees)), wasRead)
			} else {
				require.ElementsMatch(t, slices.Collect(maps.Keys(changes)), wasRead)
			}
			for id := range trees {
				require.Equal(t, !slices.Contains(conflicts, id), slices.Contains(live(t, db, id, "state"), "done"), id)
			}
		})
	}
}

// writeAtOnce stores a result in each document, and returns the ids of those that were read for it, and of those that had changed.
func writeAtOnce(t *testing.T, db *couch.DB, answers map[string]string, trees map[string]branch.Tree) (wasRead, conflicts []string) {
	var mutex sync.Mutex
	note := func(list *[]string, id string) {
		mutex.Lock()
		defer mutex.Unlock()
		*list = append(*list, id)
	}
	writer := branch.NewWriter(behind(t, db, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if answer, ok := answers[path.Base(r.URL.Path)]; ok {
			_, _ = w.Write([]byte(answer))
			return
		}
		if path.Base(r.URL.Path) == "_bulk_get" {
			var asked struct{ Docs []couch.Key }
			_ = json.Unmarshal(couchtest.Body(r), &asked) // What is not noted fails the test.
			for _, key := range asked.Docs {
				note(&wasRead, key.ID)
			}
		}
		forward.ServeHTTP(w, r)
	}))
	writer.Expect(len(trees))
	var writes sync.WaitGroup
	for id, tree := range trees {
		writes.Go(func() {
			if _, err := writer.Write(t.Context(), tree, tree.Current().With("state", "done"), 1); couch.IsConflict(err) {
				note(&conflicts, id)
			} else {
				assert.NoError(t, err)
			}
		})
	}
	writes.Wait()
	return wasRead, conflicts
}
