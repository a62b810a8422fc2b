package rules

// Mark says which revisions of one document may fire one rule. The zero Mark lets all.
type Mark struct {
	Kind Kind
	// Floor is the generation up to which the document's revisions are older than the rule.
	Floor int
}

// Kind is what a Mark makes of a document. Its numbers are stored.
type Kind int

// The kinds of Mark.
const (
	// Eligible lets the revisions above the floor fire. So may the winner, as another branch can win from below it.
	Eligible Kind = iota
	// Old never fires: the document matched before the rule existed.
	Old
	// Handled lets only the revisions above the floor fire.
	Handled
	// Doubtful is Handled, but each run is held: the document may be old, or may have fired in a way that the ledger
	// cannot show.
	Doubtful
	// Overtaken is Eligible, but the revisions up to the floor fire too, and are held: some may be newer than the rule.
	Overtaken

	kindBits = 3
)

func (m Mark) cell() cell { return cell(m.Floor)<<kindBits | cell(m.Kind) }

func (c cell) mark() Mark { return Mark{Kind: Kind(c & (1<<kindBits - 1)), Floor: int(c >> kindBits)} }

// Admits reports whether a revision that matches fires the rule, and whether its run must then be held.
func (m Mark) Admits(generation int, isWinner bool) (fires, held bool) {
	above := generation > m.Floor
	switch m.Kind {
	case Old:
		return false, false
	case Handled, Doubtful:
		return above, m.Kind == Doubtful
	case Overtaken:
		return true, !above && !isWinner
	default:
		return above || isWinner, false
	}
}

// DocAtChange is what a scan knows about a document at the moment when a rule was added or changed.
type DocAtChange struct {
	Snapshot
	Deleted bool
	// Matches is by the rule's selector, and Matched by the one that it had before.
	Matches, Matched bool
	// Prior is the document's mark under the rule as it was.
	Prior Mark
}

// MarkFor decides a document's mark under a definition that is being scanned for.
func (d Definition) MarkFor(seen DocAtChange) Mark {
	previous := d.Scan.Previous
	sameSelector := previous != nil && previous.sameSelector(d)
	beginsBackfill := d.Backfill && (previous == nil || !previous.Backfill) && !d.Scan.StateLost
	switch {
	case seen.Generation == 0:
		return Mark{}
	case d.ID == Requests:
		return seen.fromThis(Eligible)
	case beginsBackfill && !seen.Matches:
		return d.unmatched(seen)
	case beginsBackfill && d.Scan.LedgerLost:
		return d.doubt(seen, true)
	case beginsBackfill:
		return seen.fromThis(Eligible)
	case seen.Prior.Kind == Old && (seen.Matches || sameSelector):
		return Mark{Kind: Old}
	case !seen.Matches:
		return d.unmatched(seen)
	case previous == nil:
		return d.matchedAtFirst(seen)
	case !seen.Matched && !d.Backfill && seen.Uncertain:
		return d.doubt(seen, true)
	case !seen.Matched && !d.Backfill:
		return Mark{Kind: Old}
	}
	return d.matchedAllAlong(seen)
}

func (d Definition) unmatched(seen DocAtChange) Mark {
	switch {
	case seen.Uncertain || seen.Unread:
		return d.unread(seen)
	case seen.Generation == 1, seen.Deleted && !d.OnDelete:
		// No revision that is left could fire, so the mark is not worth its room.
		return Mark{}
	}
	return seen.afterThis(Eligible)
}

// matchedAtFirst is for a rule that is new to the database, or whose marks there are gone.
func (d Definition) matchedAtFirst(seen DocAtChange) Mark {
	lost := d.Scan.StateLost
	switch {
	case lost && seen.Unread && seen.Generation == 1:
		return Mark{}
	case seen.Uncertain, lost && (seen.Unread || d.Backfill):
		return d.doubt(seen, true)
	case (lost || d.Returned) && d.Fires != once:
		return d.doubt(seen, false)
	}
	return Mark{Kind: Old}
}

// matchedAllAlong is for a document that has fired the rule as it was, or was about to.
func (d Definition) matchedAllAlong(seen DocAtChange) Mark {
	sameRuns := d.Scan.Previous.Fires == d.Fires
	switch {
	case d.Scan.LedgerLost:
		return d.doubt(seen, !d.Repeatable || seen.Unread)
	case d.Scan.Restarted && seen.Uncertain:
		return d.doubt(seen, true)
	case seen.Prior.Kind == Doubtful, seen.Prior.Kind == Handled && sameRuns:
		return seen.Prior
	case seen.Unread && (sameRuns || seen.Generation == 1 || d.Fires == everyChange):
		return d.unread(seen)
	case sameRuns:
		return seen.fromThis(Eligible)
	// From here on its runs have other ids than they had, so the ledger would not stop a repeat.
	case d.Fires == everyChange:
		return seen.afterThis(Handled)
	case d.Fires == once && !seen.Unread:
		return Mark{Kind: Old}
	}
	return d.doubt(seen, seen.Unread)
}

// unread is for a revision that is new to the rule, behind which may be others that are, or are not.
func (d Definition) unread(seen DocAtChange) Mark {
	if d.Fires == everyChange || seen.Generation == 1 {
		return seen.fromThis(Eligible)
	}
	return seen.fromThis(Overtaken)
}

// doubt has the document's runs held, from the revision that was seen if now is set, and else from the next.
func (d Definition) doubt(seen DocAtChange, now bool) Mark {
	kind := Doubtful
	if d.Repeatable {
		kind = Handled
	}
	if now {
		return seen.fromThis(kind)
	}
	return seen.afterThis(kind)
}

func (s DocAtChange) fromThis(kind Kind) Mark  { return Mark{Kind: kind, Floor: s.Generation - 1} }
func (s DocAtChange) afterThis(kind Kind) Mark { return Mark{Kind: kind, Floor: s.Generation} }
