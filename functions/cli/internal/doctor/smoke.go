package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"couchbell/shared/app"
	"couchbell/shared/aws/topology"
	"couchbell/shared/core"
	"couchbell/shared/core/retry"
	"couchbell/shared/couch"
	"couchbell/shared/store/owner"
	"couchbell/shared/store/suppression"
)

const (
	// SmokeTimeout leaves the rest of a minute for ending the run and cleaning up.
	SmokeTimeout   = 40 * time.Second
	endTimeout     = 10 * time.Second
	cleanUpTimeout = 10 * time.Second
	lookEvery      = 100 * time.Millisecond

	// simulator takes mail even in SES's sandbox, and reports it as delivered.
	simulator = "success@simulator.amazonses.com"
	// The ids are fixed, so that one smoke test finds what an interrupted one has left.
	smokeID        = app.SmokeTemplate
	smokeVersionID = "template:" + app.SmokeTemplate + ":1"
)

// smokeTest follows one email through a live deployment, by way of Couchbell's own databases.
type smokeTest struct {
	*app.App
	templates, runs *couch.DB
	run             core.Run
	to              string
}

// step says what it proves, and where to look if it fails.
type step struct {
	name, proves, remedy string
	try                  func(context.Context) error
}

// Smoke proves the deployment that owns the ledger, step by step, until one fails or ctx ends. It then removes all
// that it has written. To may be empty. Getenv is as `couchbell serve` has it.
func (d *Doctor) Smoke(ctx context.Context, address, to string, getenv func(name string) string) {
	client, err := d.Config.CouchDB(address)
	if err != nil {
		d.fail("", "smoke test: %v", err)
		return
	}
	s := &smokeTest{App: app.Open(d.Config, client, getenv), templates: client.DB(d.Config.Templates.Database), runs: client.DB(d.Config.RunsDatabase()), to: to}
	deployment, err := owner.Current(ctx, s.State)
	if err != nil || deployment.Engine == "" {
		d.fail("start or deploy Couchbell on this CouchDB first", "smoke test: %v", cmp.Or(err, errors.New("nothing has run this ledger yet")))
		return
	}
	// Without the right to purge, nothing is written.
	if err := s.cleanUp(ctx); err != nil {
		d.fail("it needs an admin of Couchbell's own databases, which `couchbell install --user NAME` makes", "smoke test: it could not clean up after itself: %v", err)
		return
	}

	for _, step := range s.steps(deployment.Engine == owner.AWS || getenv(topology.MailEventsQueue.Variable()) != "") {
		began := time.Now()
		if err := step.try(ctx); err != nil {
			d.fail(step.remedy, "smoke test, %s: %v", step.name, err)
			break
		}
		d.ok("smoke test, %s: %s, in %s", step.name, step.proves, time.Since(began).Round(10*time.Millisecond))
	}

	if s.run.Stored() {
		// If no worker is there to end it, none will write to it either.
		_ = s.endRun(context.WithoutCancel(ctx))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if err := s.cleanUp(ctx); err != nil {
		d.fail("run it again, which removes that first", "smoke test: the template %s or its run is left: %v", smokeID, err)
		return
	}
	d.ok("smoke test: nothing is left behind")
}

func (s *smokeTest) steps(hasEvents bool) []step {
	steps := []step{
		{"write", "CouchDB has stored a template", "check the user's rights in " + s.templates.Name, s.writeTemplate},
		{"feed", "the change was read and acted on", "read the log of `couchbell serve`, or on AWS those of the poller and of versions", s.awaitVersion},
		{"run", "a worker has taken a run", "read the log of `couchbell serve`, or on AWS those of the poller and of triggers", s.startRun},
	}
	if s.Config.Email.From == "" {
		return steps
	}
	remedy := "mend the cause, which other mail meets too; if only " + s.recipient() + " takes no mail, name another recipient with --smoke-to"
	steps = append(steps, step{"mail", "an email went to " + s.recipient() + ", and its document has the result", remedy, s.awaitMail})
	if s.Config.Email.SMTP != "" || !hasEvents {
		return steps
	}
	return append(steps, step{"event", "SES has reported its delivery", "check the configuration set, its topic and its queue, and on AWS the log of mailevents", s.awaitDelivery})
}

// recipient is by default the sender itself if mail goes by SMTP, which has no simulator.
func (s *smokeTest) recipient() string {
	if s.Config.Email.SMTP == "" {
		return cmp.Or(s.to, simulator)
	}
	return cmp.Or(s.to, s.Config.Email.Addresses()[0])
}

// writeTemplate leaves out the version, which only a feed can then bring about.
func (s *smokeTest) writeTemplate(ctx context.Context) error {
	_, err := s.templates.Save(ctx, map[string]string{
		"_id": smokeID, "name": app.SmokeTemplate, "subject": "Couchbell's smoke test", "body": "Someone ran `couchbell doctor --smoke`, and mail works.",
	})
	return err
}

// awaitVersion waits for the draft to go, which is the last write of its adoption.
func (s *smokeTest) awaitVersion(ctx context.Context) error {
	return await(ctx, func() (string, error) {
		draft, err := s.templates.Read(ctx, couch.Key{ID: smokeID})
		return pendingIf(draft.Winner() != nil, "the template has not been given a version"), err
	})
}

// startRun puts the run into the ledger, as no feed follows its document.
func (s *smokeTest) startRun(ctx context.Context) (err error) {
	request := map[string]any{"template": app.SmokeTemplate, "data": map[string]string{"unique": rand.Text()}}
	if s.Config.Email.From != "" {
		request["to"] = s.recipient()
	}
	doc := couch.Object{}.With("_id", smokeID).With("trigger", map[string]any{"email": request})
	asked, _ := core.ReadTrigger(s.State.Name, doc)
	subject := core.Subject{DB: s.State.Name, Doc: smokeID}
	if subject.DocRev, err = s.State.Save(ctx, doc.With("run", asked.Run)); err != nil {
		return err
	}
	if s.Config.Email.From == "" {
		// A worker cancels a run that has no document. One that failed would set off an alarm.
		subject.Doc, subject.DocRev = smokeID+"-absent", ""
	}
	queued := s.Ledger.SaveAll(ctx, []core.Run{core.NewRun(asked.Run, subject, core.Now())})[0]
	if s.run = queued.Run; queued.Err != nil {
		return queued.Err
	}
	return s.awaitRun(ctx, func(run core.Run) (string, error) {
		return pendingIf(run.Rev == queued.Run.Rev, "no worker has taken the run"), nil
	})
}

func (s *smokeTest) awaitMail(ctx context.Context) error {
	return s.awaitRun(ctx, func(run core.Run) (string, error) {
		state := fmt.Sprintf("the run is %s: %s", run.State, cmp.Or(run.Error, "no reason is known"))
		var doc struct{ Trigger core.Result }
		switch err := s.State.Get(ctx, smokeID, &doc); {
		case err != nil:
			return "", err
		case run.State == core.Done:
			return pendingIf(doc.Trigger.State != core.Done, "the email was sent, and its document does not have the result"), nil
		// The ledger does not say whether the worker that has held a run is still to write to its document.
		case run.State.Final(), run.Resource.Attention && doc.Trigger.State != "":
			return "", errors.New(state)
		}
		return state, nil
	})
}

func (s *smokeTest) awaitDelivery(ctx context.Context) error {
	return s.awaitRun(ctx, func(run core.Run) (string, error) {
		if run.Delivery.IsTrouble() {
			return "", fmt.Errorf("the email was %s: %s", run.Delivery.State, run.Delivery.Reason)
		}
		return pendingIf(run.Delivery == nil, "no report of its delivery has come"), nil
	})
}

// endRun cancels the run if it waits, and returns after its last write. What a worker wrote after the clean-up would stay behind.
func (s *smokeTest) endRun(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	return s.awaitRun(ctx, func(run core.Run) (string, error) {
		if cancelled, refusal := run.Cancel(core.Now()); refusal == nil {
			// If a worker's write has come first, the next look tries again.
			s.Ledger.SaveAll(ctx, []core.Run{cancelled})
		}
		return pendingIf(!run.State.Final() || run.WriteBack, "the run has not ended"), nil
	})
}

func (s *smokeTest) awaitRun(ctx context.Context, check func(core.Run) (pending string, _ error)) error {
	return await(ctx, func() (string, error) {
		run, err := s.Ledger.Reload(ctx, s.run.ID)
		if err != nil {
			return "", err
		}
		return check(run)
	})
}

// await calls check until nothing is pending. If ctx ends first, the error says what was.
func await(ctx context.Context, check func() (pending string, _ error)) error {
	for last := "CouchDB has not answered"; ; retry.Sleep(ctx, lookEvery) {
		pending, err := check()
		if ctx.Err() != nil {
			return errors.New("time ran out, and " + last)
		}
		if last = pending; err != nil || pending == "" {
			return err
		}
	}
}

func pendingIf(pending bool, what string) string {
	if pending {
		return what
	}
	return ""
}

// cleanUp goes by what is stored. The run and what came of it go first, as only its document tells its id.
func (s *smokeTest) cleanUp(ctx context.Context) error {
	found, err := s.State.Read(ctx, couch.Key{ID: smokeID})
	if err != nil {
		return err
	}
	if run := couch.Field[string](found.Winner(), "run"); run != "" {
		if err := errors.Join(s.runs.Purge(ctx, run), suppression.Open(s.State).Withdraw(ctx, run)); err != nil {
			return err
		}
	}
	return errors.Join(s.State.Purge(ctx, smokeID), s.templates.Purge(ctx, smokeID, smokeVersionID))
}
