package trigger

import (
	"slices"

	"couchbell/shared/couch"
)

// A result is a revision, so it can beat an edit that an offline client made to the same parent, and hide it.
// To tell such a branch from a person's, every result lists under afterKey the revisions on top of which
// Couchbell has written, starting with the last one that anybody else wrote.
const afterKey = "after"

// answeredRevs is that list if, going by its generation, the revision is Couchbell's own.
func answeredRevs(doc couch.Object) []string {
	revs := couch.Field[[]string](couch.Field[couch.Object](doc, "trigger"), afterKey)
	if len(revs) == 0 || couch.Generation(revs[len(revs)-1])+1 != couch.Generation(doc.Rev()) {
		return nil
	}
	return revs
}

// EditBehind returns rev or, if doc shows that rev only added a result, the edit that it was added to.
func EditBehind(rev string, doc couch.Object) string {
	if answered := answeredRevs(doc); answered != nil && (rev == doc.Rev() || slices.Contains(answered, rev)) {
		return answered[0]
	}
	return rev
}

// MayBeOutdated reports whether a conflict involves a result, and so is worth reading the history for.
func MayBeOutdated(leaves []couch.Object) bool {
	return len(leaves) > 1 && slices.ContainsFunc(leaves, func(leaf couch.Object) bool { return answeredRevs(leaf) != nil })
}

// IsOutdated reports whether leaf adds only results to a revision that another leaf has a later edit of.
// Deleting it then loses nothing. The leaves must have been read with their history.
func IsOutdated(leaf couch.Object, leaves []couch.Object) bool {
	base := edits(leaf)
	if len(base) == len(couch.History(leaf)) {
		return false
	}
	return slices.ContainsFunc(leaves, func(other couch.Object) bool { return slices.Index(edits(other), base[0]) > 0 })
}

// edits is a leaf's history without the results at its tip.
func edits(leaf couch.Object) []string {
	history, answered := couch.History(leaf), answeredRevs(leaf)
	slices.Reverse(answered)
	// Anyone can write the list, or copy it from another document, so only the history can confirm it.
	if len(answered) < len(history) && slices.Equal(answered, history[1:len(answered)+1]) {
		return history[len(answered):]
	}
	return history
}
