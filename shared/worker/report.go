package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"couchbell/shared/couch"
	"couchbell/shared/trigger"
)

// maxMerges is how often a result is put on top of someone's newer edit before the message is left to come again.
const maxMerges = 20

// report writes the run's state into the document that asked for it, if that is news worth a revision.
// Firsthand is set for the worker that brought the state about.
func (t *task) report(ctx context.Context, firsthand bool) error {
	if t.run.Rule != "" {
		return nil
	}
	result := t.run.Result()
	for range maxMerges {
		asked, ok := trigger.Read(t.run.DB, t.doc)
		if !ok || asked.Run != t.run.ID || !isNews(asked, result.State, firsthand) {
			return nil
		}
		result.Repeat = !firsthand && result.State.Final() && asked.Shown == "" && t.doc.Rev() != t.run.DocRev
		answered := asked.Showing(result)
		rev, err := t.writer.Save(ctx, answered)

		switch status := couch.Status(err); {
		case err == nil || errors.Is(err, couch.ErrNoQuorum):
			t.doc = answered.With("_rev", rev)
			return nil
		case status == http.StatusConflict || status == http.StatusPreconditionFailed:
			if t.doc, err = reread(ctx, t.db, t.run.Doc); err != nil {
				return err
			}
		case status == http.StatusRequestEntityTooLarge && result.Output != nil:
			result.Output = nil
		case couch.IsDenied(err) || couch.IsNotFound(err) || status == http.StatusRequestEntityTooLarge || status == http.StatusBadRequest:
			slog.Warn("the document cannot take its result, which stays in the ledger", "db", t.run.DB, "id", t.run.Doc, "run", t.run.ID, "error", err)
			return nil
		default:
			return fmt.Errorf("write the result into %.100q in %s: %w", t.run.Doc, t.run.DB, err)
		}
	}
	return fmt.Errorf("%.100q in %s is edited too often to take its result", t.run.Doc, t.run.DB)
}

// isNews allows one write for the result and at most one before it, as each can conflict with an offline client.
func isNews(asked trigger.Trigger, state trigger.State, firsthand bool) bool {
	switch {
	case state.Final():
		// Another worker may have mistaken an edit made during the run for a second request.
		return asked.Shown != state || (asked.Repeat && firsthand)
	case state == trigger.Unknown:
		return asked.Shown != state && !asked.Shown.Final()
	default:
		return asked.Shown == ""
	}
}
