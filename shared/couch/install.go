package couch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// Design is a design document that Couchbell owns.
type Design struct {
	ID  string `json:"_id"`
	Rev string `json:"_rev,omitempty"`
	// Format rises with every change to the rest, so that an older program never undoes an upgrade.
	Format   int            `json:"format"`
	Language string         `json:"language"`
	Views    map[string]any `json:"views"`
	Validate string         `json:"validate_doc_update,omitempty"`
}

// Install creates the database and brings its design documents up to date. It writes only what is missing
// or outdated, so once an admin has run it, a mere member can too.
func (db *DB) Install(ctx context.Context, designs ...Design) error {
	_, err := db.UpdateSeq(ctx)
	if IsNotFound(err) {
		err = db.Do(ctx, http.MethodPut, "", nil, nil)
	}
	if err != nil && Status(err) != http.StatusPreconditionFailed {
		return fmt.Errorf("install the database %s: %w", db.Name, err)
	}
	for _, design := range designs {
		if err := db.installDesign(ctx, design); err != nil {
			return fmt.Errorf("install %s in %s: %w", design.ID, db.Name, err)
		}
	}
	return nil
}

func (db *DB) installDesign(ctx context.Context, wanted Design) error {
	for {
		var stored Design
		if err := db.Get(ctx, wanted.ID, &stored); err != nil && !IsNotFound(err) {
			return err
		}
		wanted.Rev = stored.Rev
		storedJSON, _ := json.Marshal(stored)
		wantedJSON, _ := json.Marshal(wanted)
		if stored.Format > wanted.Format || string(storedJSON) == string(wantedJSON) {
			return nil
		}
		if _, err := db.Save(ctx, wanted); !IsConflict(err) {
			return err
		}
	}
}
