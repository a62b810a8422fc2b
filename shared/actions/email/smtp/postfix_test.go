//go:build postfix

package smtp

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"couchbell/localstack/porttest"
	"couchbell/shared/actions/email"
)

// postfixSettings deliver ada@shop.test into a maildir and nothing anywhere else, and allow a client three connections.
const postfixSettings = `compatibility_level = 3.6
queue_directory = %[1]s/queue
data_directory = %[1]s/data
maillog_file_prefixes = %[1]s
maillog_file = %[1]s/log
myhostname = mail.shop.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mydestination =
mynetworks =
alias_maps =
smtpd_peername_lookup = no
default_transport = error
relay_transport = error
virtual_mailbox_domains = shop.test
virtual_mailbox_base = %[1]s/mail
virtual_mailbox_maps = inline:{ada@shop.test=ada/}
virtual_uid_maps = static:65534
virtual_gid_maps = static:65534
smtpd_client_connection_count_limit = 3
smtpd_client_event_limit_exceptions =
`

const postfixServices = `%s inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
`

// startPostfix needs root, which is why this test is behind a build tag.
func startPostfix(t *testing.T) (address, maildir string) {
	dir, err := os.MkdirTemp("", "postfix") //nolint:usetesting // Postfix's own user cannot enter t.TempDir.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o755))
	for _, name := range []string{"etc", "queue", "mail"} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o755))
	}
	require.NoError(t, os.Chown(filepath.Join(dir, "mail"), 65534, 65534))
	address = porttest.Reserve(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "etc/main.cf"), fmt.Appendf(nil, postfixSettings, dir), 0o644))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "etc/master.cf"), fmt.Appendf(nil, postfixServices, address), 0o644))
	postfix := func(command string) {
		output, err := exec.Command("postfix", "-c", filepath.Join(dir, "etc"), command).CombinedOutput() //nolint:noctx // It is stopped after the test's context.
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		require.NoError(t, err, "%s%s", output, log)
	}
	postfix("start")
	t.Cleanup(func() { postfix("stop") })
	return address, filepath.Join(dir, "mail/ada/new")
}

func TestPostfixDeliversLocally(t *testing.T) {
	address, maildir := startPostfix(t)
	transport := open(t, "smtp://"+address)

	receipt, err := transport.Send(t.Context(), mailTo("ada@shop.test", "gone@shop.test"))
	require.NoError(t, err)
	require.Len(t, receipt.Refused, 1)
	require.True(t, receipt.Refused[0].NoMailbox, receipt.Refused[0].Reason)

	_, err = transport.Send(t.Context(), mailTo("bob@elsewhere.test"))
	require.Equal(t, email.SenderFault, kindOf(err), "a server that will not relay holds the mail: %v", err)

	var sends errgroup.Group
	for range 64 {
		sends.Go(func() error {
			_, err := transport.Send(t.Context(), mailTo("ada@shop.test"))
			return err
		})
	}
	require.NoError(t, sends.Wait())
	var delivered []os.DirEntry
	require.Eventually(t, func() bool {
		delivered, _ = os.ReadDir(maildir)
		return len(delivered) == 65
	}, time.Minute, 50*time.Millisecond)
	content, err := os.ReadFile(filepath.Join(maildir, delivered[0].Name()))
	require.NoError(t, err)
	require.Contains(t, string(content), "\n\none\n.\ntwo\n")
}
