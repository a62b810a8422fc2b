package operatorcli

import (
	"context"
	"strings"

	"couchbell/functions/cli/internal/terminal"
	"couchbell/shared/api/status"
	"couchbell/shared/core"
	"couchbell/shared/core/wording"
	"couchbell/shared/store/history"
)

// Rules lists the rules.
type Rules struct{ Format }

// Run runs the command.
func (c Rules) Run(ctx context.Context, s Session) error {
	rules, err := s.API.Rules(ctx)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return terminal.JSON(s.Out, rules)
	case len(rules.Items) == 0:
		s.remark("The configuration has no rules.")
		return nil
	}
	rows := [][]any{{"DATABASE", "RULE", "ACTION", "STATE", "HELD", "DONE", "FAILED"}}
	for _, rule := range rules.Items {
		row := []any{rule.DB, rule.Name, strings.TrimSpace(rule.Action + " " + rule.Target), ruleState(rule), rule.Held}
		if rule.Counts != nil {
			row = append(row, rule.Counts[core.Done], rule.Counts[core.Failed])
		}
		rows = append(rows, row)
	}
	err = terminal.Table(s.Out, rows)
	if rules.CountsStale {
		s.remark("The counts of done and failed runs are catching up with a burst.")
	}
	for _, rule := range rules.Items {
		if rule.Held > 0 {
			s.remark("%s of %s: %s", rule.Name, rule.DB, rule.Reason)
		}
	}
	return err
}

func ruleState(rule status.Rule) string {
	switch {
	case rule.Removed:
		return "removed"
	case rule.Paused:
		return "paused"
	case rule.Surge:
		return "surge"
	}
	return "active"
}

// NamedRule is the arguments that name a rule.
type NamedRule struct {
	DB   string `arg:"" help:"The database, or the pattern, that the rule is listed under."`
	Rule string `arg:"" help:"The rule's name."`
}

// Pause has a rule's runs held.
type Pause struct{ NamedRule }

// Run runs the command.
func (c Pause) Run(ctx context.Context, s Session) error {
	if err := s.API.Pause(ctx, c.DB, c.Rule); err != nil {
		return err
	}
	s.say("Paused. Its runs are held until `%s`.", status.Rule{DB: c.DB, Name: c.Rule}.ResumeCommand())
	return nil
}

// Resume lets a rule run again.
type Resume struct {
	NamedRule
	Discard bool `help:"Cancel the runs that it holds, in place of releasing them."`
	Format
}

// Run runs the command.
func (c Resume) Run(ctx context.Context, s Session) error {
	var total history.Resumption
	for {
		done, err := s.API.Resume(ctx, c.DB, c.Rule, c.Discard)
		if err != nil {
			return err
		}
		if total.Released, total.Discarded = total.Released+done.Released, total.Discarded+done.Discarded; !done.More {
			break
		}
		s.remark("%d so far…", total.Released+total.Discarded)
	}
	switch {
	case c.JSON:
		return terminal.JSON(s.Out, total)
	case c.Discard:
		s.say("Cancelled %s.", wording.Count(total.Discarded, "held run"))
	default:
		s.say("Resumed, and released %s.", wording.Count(total.Released, "held run"))
	}
	return nil
}
