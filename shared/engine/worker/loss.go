package worker

import (
	"errors"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
)

const (
	heldForLostLedger = "The ledger was lost or replaced while this was queued, so Couchbell cannot tell whether it has fired before. " +
		"`couchbell rules resume` runs what the rule holds, and `--discard` cancels it."
	// justSent is too short a time for a run to be made, its ledger replaced and its reference delivered again.
	justSent = 2 * time.Second
)

var errStateLost = errors.New("the state database has been lost, and the poller has yet to say which rules are paused")

// checkLoss finds out whether a reference has outlived the ledger or the state that its feed knew.
func (d *document) checkLoss(ref core.Ref) (err error) {
	if ref.Ledger == 0 {
		return nil
	}
	if _, state := d.rule(ref.StableRule()); state.Unregistered {
		return errStateLost
	}
	// A new document has fired nothing before, so the commonest case is spared the request.
	if !isOfNewDocument(ref) {
		d.ledgerCreated, err = d.askLedgerCreated()
	}
	return err
}

// isOfNewDocument reports whether a feed has just sent the reference for a first revision.
func isOfNewDocument(ref core.Ref) bool {
	return ref.Run == "" && couch.Generation(ref.Rev) == 1 && time.Since(time.Unix(ref.Sent, 0)) <= justSent
}

// holdOf says why a new run for the reference must wait for an operator, if it must.
func (d *document) holdOf(ref core.Ref) string {
	if ref.Hold == "" && ref.Ledger != 0 && d.ledgerCreated != 0 && ref.Ledger != d.ledgerCreated {
		return heldForLostLedger
	}
	return ref.Hold
}
