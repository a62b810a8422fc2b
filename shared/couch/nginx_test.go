package couch_test

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/nginx"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

func TestBehindNginxWithAPrefixAPrivateAuthorityAndBuffering(t *testing.T) {
	manual, err := os.ReadFile("../../docs/guides/couchdb.md")
	require.NoError(t, err)
	require.Contains(t, string(manual), nginx.CouchDBServer)
	behind := couchtest.NewProxy(t, couchtest.URL)
	front := nginx.BeforeCouchDB(t, behind.URL)
	client, err := couch.New(front.URL, front.Authority)
	require.NoError(t, err)
	direct := couchtest.Client.DB(couchtest.Name() + "/a+b")
	db, ctx := client.DB(direct.Name), t.Context()
	require.NoError(t, db.Install(ctx))

	t.Run("the authority must be trusted", func(t *testing.T) {
		stranger, err := couch.New(front.URL)
		require.NoError(t, err)
		_, err = stranger.DB(db.Name).Info(ctx)
		require.ErrorContains(t, err, "couchdb_ca")
	})

	t.Run("odd ids arrive as they are", func(t *testing.T) {
		for _, id := range []string{"a/b", "a+b c", "%2F?#", "..", "é"} {
			couchtest.Put(t, direct, id, `{}`)
			var doc couch.Object
			require.NoError(t, db.Get(ctx, id, &doc))
			require.Equal(t, id, doc.ID())
		}
	})

	t.Run("a wait in a busy database ends though its blank lines are kept back", func(t *testing.T) {
		writing, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			for writing.Err() == nil {
				_ = direct.Do(writing, http.MethodPost, "", struct{}{}, nil)
				time.Sleep(20 * time.Millisecond)
			}
		}()
		page, err := db.NextMatches(ctx, couch.Beginning, couch.Filter{Selector: couch.Selector{"n": -1}}, time.Second)
		require.NoError(t, err)
		require.Empty(t, page.Changes)
	})

	t.Run("a part of a backlog arrives though the feed has no end", func(t *testing.T) {
		// With several shards, a part ends when the quickest is through, however far behind the others are.
		backlog := couchtest.Client.DB(couchtest.Name())
		require.NoError(t, backlog.Do(ctx, http.MethodPut, "?q=1", nil, nil))
		couchtest.Fill(t, backlog, "doc", 5100, couchtest.Same(`{}`))
		behind.Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "timeout=50", "timeout=50000", 1)
			forward.ServeHTTP(w, r)
		})
		page, err := client.DB(backlog.Name).Changes(ctx, couch.Beginning, couch.Filter{Selector: couch.Selector{"n": -1}}, 0)
		require.NoError(t, err)
		require.True(t, page.More)
		require.Greater(t, couch.Generation(page.End), 4000)
	})
}
