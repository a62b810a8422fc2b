package relay

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"couchbell/shared/couch"
)

const (
	checkpointFormat   = 1
	unusableCheckpoint = "the checkpoint is unusable; reading from the start, which repeats no run"
)

// CouchDB would also take "now", and so skip everything since the last real checkpoint.
var sequence = regexp.MustCompile(`^(0|\d+-[\w-]+)$`)

// A checkpoint is a _local document in the database that it is about. That ties it to one life of the database,
// and needs no more than a member's rights.
func (f *Feed) checkpointID() string {
	return "_local/couchbell-" + couch.Digest(f.Queue.Name(), f.Rule)
}

// resume takes the position from the checkpoint if that was made in the same life of the queue and the settings.
func (f *Feed) resume(ctx context.Context, life string) error {
	var checkpoint couch.Object
	err := f.DB.Get(ctx, f.checkpointID(), &checkpoint)
	if err != nil && !couch.IsNotFound(err) {
		return err
	}
	f.life, f.position = life, couch.Beginning
	switch since := couch.Field[string](checkpoint, "since"); {
	case err != nil:
		f.log.Info("following from the start")
	case couch.Field[int](checkpoint, "format") != checkpointFormat || !sequence.MatchString(since):
		f.log.Warn(unusableCheckpoint)
	case couch.Field[string](checkpoint, "life") != life:
		f.log.Info("following from the start, as the queue or the configuration is new")
	default:
		f.log.Info("following from the checkpoint")
		f.position = since
	}
	f.saved = f.position
	return nil
}

func (f *Feed) save(ctx context.Context) error {
	if f.position == f.saved {
		return nil
	}
	checkpoint := map[string]any{"format": checkpointFormat, "queue": f.Queue.Name(), "rule": f.Rule, "life": f.life, "since": f.position}
	if err := f.DB.PutLocal(ctx, f.checkpointID(), checkpoint); err != nil {
		return fmt.Errorf("save the checkpoint: %w", err)
	}
	f.saved, f.savedAt = f.position, time.Now()
	return nil
}
