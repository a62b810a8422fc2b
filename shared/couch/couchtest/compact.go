package couchtest

import (
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/shared/couch"
)

// Compact returns once the bodies of these revisions are gone, and the compaction has ended.
func Compact(t T, db *couch.DB, overtaken ...couch.Key) {
	t.Helper()
	await := func(what string, holds func() bool) {
		require.Eventually(t, holds, 3*time.Minute, 20*time.Millisecond, what)
	}
	require.NoError(t, db.Do(t.Context(), http.MethodPost, "/_compact", nil, nil))
	for _, key := range overtaken {
		await("the revision is compacted away", func() bool {
			found, err := db.Read(t.Context(), key)
			return err == nil && found.Winner() == nil
		})
	}
	// A shard that is still at it would take the revisions that the test writes next.
	await("the compaction ends", func() bool {
		var info struct {
			Running bool `json:"compact_running"`
		}
		return db.Do(t.Context(), http.MethodGet, "", nil, &info) == nil && !info.Running
	})
}
