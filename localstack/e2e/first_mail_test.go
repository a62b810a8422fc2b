package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/rig"
	"couchbell/shared/actions/email/mailtest"
	"couchbell/shared/app"
	"couchbell/shared/couch"
	"couchbell/shared/couch/couchtest"
)

// TestANewProjectSendsItsFirstEmail runs the guide's own commands. Only the addresses of the servers are the test's.
func TestANewProjectSendsItsFirstEmail(t *testing.T) {
	t.Parallel()
	d, mailpit, project := newDev(t, "").only(served), mailtest.StartMailpit(t), t.TempDir()
	d.withCouchDB()
	d.createDB("orders")
	d.env = append(d.env, "SMTP_URL="+mailpit.URL, "COUCHBELL_CONFIG="+filepath.Join(project, "couchbell.yaml"))
	guide := printed(t, "guides/one-machine.md", "sh")
	paste := func(heading, program string) {
		lines := slices.DeleteFunc(strings.Split(guide[heading], "\n"), func(line string) bool { return !strings.HasPrefix(line, program) })
		require.NotEmpty(t, lines, "%q has no %s", heading, program)
		output, err := d.paste(t, "cd '"+project+"'\n"+strings.Join(lines, "\n"))
		require.NoError(t, err, output)
	}

	paste("Without the package", "couchbell init")
	require.Contains(t, guide["Without the package"], "\ncouchbell serve\n")
	_, apiURL := rig.Serve(t, d.env, d.record)
	require.NotEmpty(t, apiURL, "serve has ended")
	paste("From the package to a first email", "curl")

	eventually(t, "the confirmation has come", func() bool { return len(mailpit.To(t, "you@example.com")) > 0 })
	confirmation := mailpit.Only(t, "you@example.com")
	require.Equal(t, "Your order 1001", confirmation.Subject)
	require.Contains(t, confirmation.Text, "Hello Ada,")
}

func TestTheSmokeTestOfASenderWithNoMailboxSuppressesNobodyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	d := newDev(t, `email: {from: noreply@example.com, smtp: "${SMTP_URL}"}`).only(served)
	server := mailtest.StartServer(t, mailtest.Options{})
	server.Inject(func(command, address string) error {
		if command == "RCPT" && address == "noreply@example.com" {
			return mailtest.Reply(550, 5, 1, 1, "no such user")
		}
		return nil
	})
	d.env = append(d.env, "SMTP_URL=smtp://"+server.Address)
	stored := make(chan struct{}, 9)
	d.throughProxy(d.withCouchDB()).Inject(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if strings.Contains(string(couchtest.Body(r)), `"new_edits":false`) && strings.HasPrefix(r.URL.Path, "/couchbell_state/") {
			// The failure is in the ledger well before it is in its document.
			time.Sleep(time.Second)
			defer func() { stored <- struct{}{} }()
		}
		forward.ServeHTTP(w, r)
	})
	report, err := d.start().run("doctor", "--smoke")
	require.Error(t, err, report)
	require.Contains(t, report, "no such user")
	eventually(t, "the failure has been written back", func() bool { return len(stored) > 0 })
	require.True(t, couch.IsNotFound(d.admin.DB("couchbell_state").Get(t.Context(), app.SmokeTemplate, nil)))
	suppressed, err := d.run("suppressions")
	require.NoError(t, err, suppressed)
	require.NotContains(t, suppressed, "noreply@example.com")

	require.Contains(t, report, "--smoke-to")
	report, err = d.run("doctor", "--smoke", "--smoke-to", "ada@example.com")
	require.NoError(t, err, report)
	require.Equal(t, []string{"ada@example.com"}, server.Deliveries()[0].To)
}
