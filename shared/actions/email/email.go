// Package email sends templates through a mail service.
package email

import (
	"context"
	"time"

	"couchbell/shared/actions"
	"couchbell/shared/core"
	"couchbell/shared/couch"
	"couchbell/shared/store/suppression"
	"couchbell/shared/templates/compose"
)

const (
	// sendTimeout is for a small email. A larger one has another second for each slowestUpload bytes.
	sendTimeout   = 20 * time.Second
	slowestUpload = 1 << 20
	// resendAfter is long enough for SES's Send event to have come, through SNS and SQS, if it ever will.
	resendAfter = 15 * time.Minute
)

// Kind is the key by which a request names this action.
const Kind = core.EmailKind

// Action sends emails.
type Action struct {
	// Transport is nil for a dry run, which reads no attachment and stores nothing.
	Transport Transport
	Settings  Settings
	// PublicURL is where readers reach the API, if that is known.
	PublicURL    string
	Composer     *compose.Composer
	Suppressions *suppression.Store
	// CouchDB has the documents' attachments.
	CouchDB *couch.Client
}

// output is what a document is told of its email.
type output struct {
	MessageID string    `json:"message_id,omitempty"`
	Template  string    `json:"template"`
	Version   int       `json:"version"`
	Locale    string    `json:"locale,omitempty"`
	Skipped   []skipped `json:"skipped,omitempty"`
}

type preview struct {
	Message
	output
	Versions map[string]int `json:"versions"`
}

func (a Action) isDryRun() bool { return a.Transport == nil }

// Capacity implements actions.Action. All emails share the account's quota. A transport bounds its own connections, as
// a run also needs its place while it is claimed and recorded, and the ledger writes many runs as fast as few.
func (Action) Capacity(string) actions.Capacity {
	return actions.Capacity{Resource: Kind, Concurrency: actions.MaxConcurrency, Reserved: true}
}

// InDoubt implements actions.Action. No mail service takes an idempotency token, so a repeat may be a second email.
func (a Action) InDoubt(cause string) core.Outcome {
	outcome := core.Outcome{State: core.Unknown, Error: cause + "; the email may have been sent"}
	if a.Settings.ResendAfter != nil {
		outcome.After = *a.Settings.ResendAfter
	} else if !a.isDryRun() && a.Transport.Confirms() {
		outcome.After = resendAfter
	}
	return outcome
}

// Prepare implements actions.Action.
func (a Action) Prepare(ctx context.Context, job actions.Job) (actions.Effect, error) {
	d, err := a.draft(ctx, job)
	if err != nil {
		return actions.Effect{}, err
	}
	suppressed, everyone, err := a.suppressedOf(ctx, d)
	if err != nil {
		return actions.Effect{}, err
	}
	message, intent := d.message(), output{Template: d.Template, Version: d.Version, Locale: d.Locale, Skipped: suppressed.list()}
	effect := actions.Effect{Timeout: sendTimeout, Versions: d.Versions, Intent: intent}
	shown := preview{message, intent, d.Versions}
	effect.Preview = func() any { return shown }
	switch {
	case everyone && !suppressed.byChoice():
		return actions.Effect{}, core.Refuse("%s", suppressed)
	case everyone:
		effect.Do = func(context.Context) core.Outcome {
			return core.Outcome{State: core.Cancelled, Error: suppressed.String()}
		}
		return effect, nil
	case a.isDryRun():
		return effect, nil
	}

	if effect.Release, err = d.files.reserve(ctx); err != nil {
		return actions.Effect{}, err
	}
	mail, err := a.assemble(ctx, job, d)
	if err != nil {
		effect.Release()
		return actions.Effect{}, err
	}
	mail = suppressed.remove(mail)
	effect.Message, effect.Recipients = message, len(mail.Recipients())
	effect.Timeout += a.Transport.MaxWait() + time.Duration(len(mail.Data)/slowestUpload)*time.Second
	effect.Do = func(ctx context.Context) core.Outcome { return a.send(ctx, mail, intent) }
	return effect, nil
}

func (a Action) assemble(ctx context.Context, job actions.Job, d *draft) (Mail, error) {
	if err := d.files.download(ctx, a.CouchDB.DB(job.DB), couch.Key{ID: job.Doc, Rev: job.Document.Rev()}); err != nil {
		return Mail{}, err
	}
	mail, err := d.mail(job.Run)
	mail.Run = job.Run
	return mail, err
}

func (a Action) send(ctx context.Context, mail Mail, sent output) core.Outcome {
	receipt, err := a.Transport.Send(ctx, mail)
	a.suppressMissing(ctx, mail.Run, receipt.Refused)
	if err != nil {
		return a.unsent(mail, err)
	}
	outcome := core.Outcome{State: core.Done}
	sent.MessageID = receipt.MessageID
	for _, refusal := range receipt.Refused {
		sent.Skipped = append(sent.Skipped, skipped{refusal.Address, refusal.Reason})
		outcome.Events = append(outcome.Events, refusal.event(receipt.MessageID))
	}
	outcome.Output = sent
	return outcome
}
