package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/history"
	"couchbell/shared/store/ledger"
)

// RuleStates says which of the configuration's rules are paused, and what their ids are.
type RuleStates interface {
	States(ctx context.Context) (core.RuleStates, error)
}

// RuleList is every rule of the configuration, in its order, and then those that were removed and still hold runs.
type RuleList struct {
	Items       []Rule `json:"items" nullable:"false"`
	CountsStale bool   `json:"counts_stale,omitempty" doc:"The counts are of some time ago, as during a burst"`
}

// Rule is a rule with what it holds.
type Rule struct {
	DB     string         `json:"db" doc:"The name or pattern that it is listed under"`
	Name   string         `json:"rule"`
	ID     string         `json:"id" doc:"Its first name, which its runs keep through a rename"`
	When   couch.Selector `json:"when,omitzero"`
	Every  string         `json:"every,omitempty" enum:"change"`
	Action string         `json:"action,omitempty"`
	Target string         `json:"target,omitempty"`

	Paused    bool      `json:"paused"`
	Removed   bool      `json:"removed,omitempty" doc:"It is no longer in the configuration"`
	Held      int       `json:"held" doc:"Runs that wait for it to be resumed"`
	Surge     bool      `json:"surge,omitempty" doc:"Some of them matched all at once, as after a restore or an import"`
	Reason    string    `json:"reason,omitempty" doc:"Why they are held"`
	HeldSince time.Time `json:"held_since,omitzero"`

	Counts map[core.State]int `json:"counts,omitempty" doc:"Its runs by state. Absent for a pattern's rule whose id another entry has too"`
}

// Resources are what the rule's runs can be held for.
func (r Rule) Resources() []string {
	return []string{core.SurgeResource(r.DB, r.ID).Name, core.RuleResource(r.DB, r.ID).Name}
}

// ResumeCommand is what an operator types.
func (r Rule) ResumeCommand() string {
	db := r.DB
	if strings.ContainsAny(db, "*$()") {
		db = "'" + db + "'"
	}
	return "couchbell rules resume " + db + " " + r.Name
}

// ListRules lists the rules with their counts.
func (s Sources) ListRules(ctx context.Context) (RuleList, error) {
	rules, err := s.rules(ctx)
	if err != nil {
		return RuleList{}, err
	}
	filters := make([]history.Filter, len(rules))
	for i, rule := range rules {
		filters[i] = history.Filter{Rule: rule.ID, DB: rule.DB}
		// The index cannot count by pattern, and need not if no other entry has the id.
		if strings.Contains(rule.DB, "*") && !slices.ContainsFunc(rules, func(other Rule) bool { return other.ID == rule.ID && other.DB != rule.DB }) {
			filters[i].DB = ""
		}
	}
	index, err := s.historyNow(ctx)
	if err != nil {
		return RuleList{}, err
	}
	counts, stale, err := index.CountEach(ctx, filters)
	for i := range rules {
		rules[i].Counts = counts[i]
	}
	return RuleList{Items: rules, CountsStale: stale}, err
}

// FindRule returns a rule without its counts, or a *core.Error.
func (s Sources) FindRule(ctx context.Context, db, name string) (Rule, error) {
	rules, err := s.rules(ctx)
	if err != nil {
		return Rule{}, err
	}
	if i := slices.IndexFunc(rules, func(rule Rule) bool { return rule.DB == db && rule.Name == name }); i >= 0 {
		return rules[i], nil
	}
	if entry := s.Watched.Find(db); entry != nil && entry.Rule(name) != nil {
		return Rule{}, core.Errorf(core.Missing, "the rule %q is under %q, and is paused or resumed for all of those databases together", name, entry.Name)
	}
	return Rule{}, core.Errorf(core.Missing, "there is no rule %q under %q; `couchbell rules` lists them", name, db)
}

func (s Sources) rules(ctx context.Context) ([]Rule, error) {
	holds, err := s.Ledger.Holds(ctx)
	if err != nil {
		return nil, err
	}
	return s.rulesHolding(ctx, holds)
}

func (s Sources) rulesHolding(ctx context.Context, holds []ledger.Hold) ([]Rule, error) {
	states, err := s.Rules.States(ctx)
	return listRules(s.Watched, states, holds), err
}

func listRules(watched core.Databases, states core.RuleStates, holds []ledger.Hold) []Rule {
	rules := []Rule{}
	for _, entry := range watched.Entries {
		for _, rule := range entry.Rules {
			state := states.Named(entry.Name, rule.Name)
			listed := Rule{DB: entry.Name, Name: rule.Name, ID: state.ID, When: rule.When, Action: rule.Request.Kind, Target: rule.Request.Target, Paused: state.Paused}
			if rule.EveryChange {
				listed.Every = "change"
			}
			rules = append(rules, listed)
		}
	}
	for _, hold := range holds {
		run := hold.Oldest
		// A rule's resources end with its entry, which has no space in it.
		holder := Rule{DB: run.Resource.Name[strings.LastIndex(run.Resource.Name, " ")+1:], Name: run.Rule, ID: run.StableRule(), Removed: true}
		if !slices.Contains(holder.Resources(), run.Resource.Name) {
			continue
		}
		i := slices.IndexFunc(rules, func(rule Rule) bool { return rule.DB == holder.DB && rule.ID == holder.ID })
		if i < 0 {
			i, rules = len(rules), append(rules, holder)
		}
		rules[i].add(hold)
	}
	return rules
}

func (r *Rule) add(hold ledger.Hold) {
	oldest := hold.Oldest
	if r.Held += hold.Count; oldest.Resource.Manual {
		r.Surge, r.Reason = true, oldest.Error
	}
	r.Reason = cmp.Or(r.Reason, oldest.Error)
	if since := oldest.Created.Time(); r.HeldSince.IsZero() || since.Before(r.HeldSince) {
		r.HeldSince = since
	}
}
