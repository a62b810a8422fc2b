package couch

import (
	"context"
	"fmt"
	"math"
	"net/http"
)

// LeafRevs lists the revisions at the ends of each document's branches, deleted or not, without reading any.
// It takes no quorum, so on a cluster it may be one copy's answer.
func (db *DB) LeafRevs(ctx context.Context, ids []string) (map[string][]string, error) {
	// CouchDB tells a replicator which leaves a missing revision could descend from, and for this one that is all.
	unreached := []string{fmt.Sprint(int64(math.MaxInt64), "-0")}
	asked := make(map[string][]string, len(ids))
	for _, id := range ids {
		asked[id] = unreached
	}
	var reply map[string]struct {
		Leaves []string `json:"possible_ancestors"`
	}
	err := db.Do(ctx, http.MethodPost, "/_revs_diff", asked, &reply)
	leaves := make(map[string][]string, len(reply))
	for id, doc := range reply {
		leaves[id] = doc.Leaves
	}
	return leaves, err
}
