package core

import (
	"slices"

	"couchbell/shared/couch"
)

// SequenceFormat is that of the sequences which this release stores.
const SequenceFormat = 1

// maxTurns bounds a sequence whose first run is stuck. Later revisions are taken up as it gets shorter.
const maxTurns = 1000

// EmailKind is the one action for which a second run of a revision is a repeat, and not a copy being put right.
const EmailKind = "email"

// Sequence keeps in order the runs of one document under one rule with `every: change`. Only the first of its turns
// may be tried, and only after the sequence has been stored with that turn first, so racing workers agree on it.
type Sequence struct {
	ID     string `json:"_id"`
	Rev    string `json:"_rev,omitempty"`
	Format int    `json:"format"`

	// Edit is the last revision by a person that has been taken up, and SeenAt when that was.
	Edit   string  `json:"edit,omitempty"`
	SeenAt Instant `json:"seen_at,omitempty"`
	// Content is a digest of the document as it was then, and Matched whether it matched the rule.
	Content string `json:"content,omitempty"`
	Matched bool   `json:"matched,omitempty"`
	// Turns are the runs that have not ended, oldest first. The last stays when it has, as an operator may retry it.
	Turns []Turn `json:"turns"`
	// Epoch is the sequence's own revision when the document last went back, or to another branch.
	Epoch string `json:"epoch,omitempty"`
	// Truncated is set if a revision has been left for later, as there were too many turns.
	Truncated bool `json:"truncated,omitempty"`
	// Rivals are the revisions of the other branches that it was read beside, which may have had more turns.
	Rivals []string `json:"-"`
}

// Turn is a run's place in a sequence. It says enough to create the run.
type Turn struct {
	Run      string `json:"run"`
	DocRev   string `json:"doc_rev"`
	OnDelete bool   `json:"on_delete,omitempty"`
	// Surge is the reason for which the run is to be held when it is created, if any.
	Surge string `json:"surge,omitempty"`
	// Retries counts the operator's retries that the sequence has admitted.
	Retries int `json:"retries,omitempty"`
}

// Revision is a state of a document as one rule sees it.
type Revision struct {
	// Edit is Rev or, if Couchbell wrote that, the revision that it was written on.
	Rev, Edit string
	Content   string
	Matches   bool
}

// SequenceID is the id of the sequence of a document under a rule.
func SequenceID(db, ruleID, doc string) string { return "sequence:" + couch.Digest(db, ruleID, doc) }

// Unseen picks, oldest first, the edits that the sequence has not taken up. Edits are the document's, newest first,
// and those up to the generation since are older than the rule. If another branch has become the winner, only its
// latest edit counts, and continues is false.
func (s Sequence) Unseen(edits []string, since int) (unseen []string, continues bool) {
	seen := slices.Index(edits, s.Edit)
	switch {
	case seen >= 0:
		edits = edits[:seen]
	case s.Edit != "":
		return edits[:min(1, len(edits))], false
	}
	unseen = slices.DeleteFunc(slices.Clone(edits), func(rev string) bool { return couch.Generation(rev) <= since })
	slices.Reverse(unseen)
	return unseen, true
}

// Take adds the turn, if any, that the next revision of the subject's document gives. Continues is as Unseen said.
func (s Sequence) Take(rule *Rule, subject Subject, revision Revision, continues bool, surge string) Sequence {
	if revision.Edit == s.Edit && !s.isChangedByCouchbell(rule, revision) {
		return s
	}
	if s.Truncated = len(s.Turns) >= maxTurns; s.Truncated {
		return s
	}
	if !continues {
		s.Epoch = s.Rev
	}
	if revision.Matches || (s.Matched && rule.OnDelete != nil) {
		request := &rule.Request
		if !revision.Matches {
			request = rule.OnDelete
		}
		if run := RuleRun(subject.DB, subject.StableRule(), subject.Doc, s.occasion(revision, request.Kind)); request.Kind != EmailKind || s.Place(run) < 0 {
			s.Turns = append(slices.Clone(s.Turns), Turn{Run: run, DocRev: revision.Rev, OnDelete: !revision.Matches, Surge: surge})
		}
	}
	s.Edit, s.Content, s.Matched = revision.Edit, revision.Content, revision.Matches
	return s
}

// occasion names the run of the next revision. An email is named by the revision alone, so that the ledger stops it when
// a restore brings that back. Any other action may keep a copy, which must follow the document back and forth.
func (s Sequence) occasion(revision Revision, kind string) string {
	isEdit := revision.Edit != s.Edit
	switch {
	case kind == EmailKind && !isEdit && revision.Rev != revision.Edit:
		return revision.Edit + " with " + revision.Content
	case kind == EmailKind:
		return revision.Edit
	case !isEdit:
		return revision.Edit + " after " + s.Rev
	case s.Epoch != "":
		return revision.Edit + " after " + s.Epoch
	}
	return revision.Edit
}

// Adopt gives a turn to a run that was made without the sequence, by 930ccb3 or while its rule was removed, unless a
// later revision has been taken up. Edits are as for Unseen, and edit is the one that the run is about.
func (s Sequence) Adopt(turn Turn, edit string, edits []string) Sequence {
	unseen, continues := s.Unseen(edits, 0)
	if s.Edit == "" || (continues && slices.Contains(unseen, edit) && s.Place(turn.Run) < 0 && (s.Matched || !turn.OnDelete)) {
		s.Edit, s.Content, s.Matched, s.Turns = edit, "", !turn.OnDelete, append(slices.Clone(s.Turns), turn)
	}
	return s
}

// isChangedByCouchbell reports whether a result or a saved field concerns the rule. A rule's own field never does: it is
// no part of the content, and that it ends the match is no reason for `on_delete`.
func (s Sequence) isChangedByCouchbell(rule *Rule, revision Revision) bool {
	differs := revision.Matches != s.Matched || (s.Content != "" && revision.Content != s.Content)
	return differs && (revision.Matches || rule.Save == "")
}

// Advance drops the first turns whose runs have ended, and admits an operator's retry of the one that is left first.
func (s Sequence) Advance(runs map[string]Run) Sequence {
	for len(s.Turns) > 1 && runs[s.Turns[0].Run].Settled() {
		s.Turns = s.Turns[1:]
	}
	if len(s.Turns) > 0 {
		s.Turns = slices.Clone(s.Turns)
		s.Turns[0].Retries = len(runs[s.Turns[0].Run].Retries)
	}
	return s
}

// Place is the index of a run's turn, or -1.
func (s Sequence) Place(run string) int {
	return slices.IndexFunc(s.Turns, func(turn Turn) bool { return turn.Run == run })
}
