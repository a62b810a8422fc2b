package smtp

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"couchbell/localstack/porttest"
	"couchbell/shared/actions/email"
	"couchbell/shared/actions/email/mailtest"
)

const (
	password = "s3cret/+:@?#"
	// inDoubt is the kind of an error that is no fault.
	inDoubt email.FaultKind = 0
)

func open(t *testing.T, url string) *Transport {
	transport := New(url, func(name string) string { return map[string]string{"PASSWORD": password + "\n"}[name] }, "example.com")
	t.Cleanup(transport.Close)
	return transport
}

func start(t *testing.T, options mailtest.Options) (*mailtest.Server, *Transport) {
	server, scheme := mailtest.StartServer(t, options), "smtp"
	if options.ImplicitTLS {
		scheme = "smtps"
	}
	return server, open(t, scheme+"://shop@example.com:${PASSWORD}@"+server.Address)
}

func mailTo(to ...string) email.Mail {
	data := "Message-ID: <id@example.com>\r\nFrom: shop@example.com\r\nTo: " + to[0] + "\r\nSubject: Hello\r\n\r\none\r\n.\r\ntwo\r\n"
	return email.Mail{MessageID: "id@example.com", From: "shop@example.com", To: to, Data: []byte(data)}
}

func kindOf(err error) email.FaultKind {
	if fault, ok := errors.AsType[*email.Fault](err); ok {
		return fault.Kind
	}
	return inDoubt
}

func on(wanted string, answer error) mailtest.Fault {
	return func(command, argument string) error {
		if strings.HasPrefix(command+" "+argument, wanted) {
			return answer
		}
		return nil
	}
}

func TestMailpitGetsTheMailWhole(t *testing.T) {
	mailpit := mailtest.StartMailpit(t)
	mail := mailTo("ada@example.com")
	mail.Bcc = []string{"archive@example.com", "ada@example.com"}
	receipt, err := open(t, mailpit.URL).Send(t.Context(), mail)
	require.NoError(t, err)
	got := mailpit.Only(t, "ada@example.com")
	require.Equal(t, email.Receipt{MessageID: got.MessageID}, receipt)
	require.Equal(t, "one\r\n.\r\ntwo\r\n", got.Text)
	require.Equal(t, []mailtest.Address{{Address: "archive@example.com"}}, got.Bcc)
}

func TestEachAnswerIsJudgedAndTheNextMailGoes(t *testing.T) {
	for name, test := range map[string]struct {
		command string
		answer  error
		want    email.FaultKind
	}{
		"a refused login":         {"AUTH", mailtest.Reply(535, 5, 7, 8, "wrong password "+password), email.AccountFault},
		"a login service is down": {"AUTH", mailtest.Reply(454, 4, 7, 0, "later"), email.AccountFault},
		"a refused sender":        {"MAIL", mailtest.Reply(550, 5, 7, 1, "not yours"), email.SenderFault},
		"a rate limit":            {"MAIL", mailtest.Reply(450, 4, 7, 1, "slow down"), email.Throttled},
		"no relaying":             {"RCPT", mailtest.Reply(554, 5, 7, 1, "relay access denied"), email.SenderFault},
		"no relaying for now":     {"RCPT", mailtest.Reply(454, 4, 7, 1, "relay access denied"), email.SenderFault},
		"greylisting":             {"RCPT", mailtest.Reply(450, 4, 2, 0, "later"), email.Deferred},
		"no such user":            {"RCPT", mailtest.Reply(550, 5, 1, 1, "unknown"), email.Rejected},
		"a full disk":             {"DATA", mailtest.Reply(452, 4, 3, 1, "no room"), email.Deferred},
		"spam":                    {"DATA", mailtest.Reply(554, 5, 7, 1, "spam"), email.Rejected},
		"the day's quota":         {"DATA", mailtest.Reply(550, 5, 4, 5, "quota"), email.Throttled},
		"cut off at the sender":   {"MAIL", mailtest.ErrHangUp, email.Deferred},
		"cut off at a recipient":  {"RCPT", mailtest.ErrHangUp, email.Deferred},
		"cut off after the data":  {"DATA", mailtest.ErrHangUp, inDoubt},
	} {
		t.Run(name, func(t *testing.T) {
			server, transport := start(t, mailtest.Options{})
			server.Inject(on(test.command, test.answer))
			_, err := transport.Send(t.Context(), mailTo("ada@example.com"))
			require.Error(t, err)
			require.Equal(t, test.want, kindOf(err), err)
			require.NotContains(t, err.Error(), password)

			server.Inject(nil)
			_, err = transport.Send(t.Context(), mailTo("bob@example.com"))
			require.NoError(t, err)
			require.Len(t, server.Deliveries(), 1)
			require.Equal(t, []string{"bob@example.com"}, server.Deliveries()[0].To)
		})
	}
}

func TestOneRecipient(t *testing.T) {
	server, transport := start(t, mailtest.Options{})
	mail := mailTo("ada@example.com", "gone@example.com", "bob@example.com")

	t.Run("who must wait keeps the mail from all, so that none gets it twice", func(t *testing.T) {
		server.Inject(on("RCPT gone", mailtest.Reply(451, 4, 3, 0, "later")))
		_, err := transport.Send(t.Context(), mail)
		require.Equal(t, email.Deferred, kindOf(err))
		require.Empty(t, server.Deliveries())
	})
	t.Run("who is refused does not stop the others", func(t *testing.T) {
		server.Inject(on("RCPT gone", mailtest.Reply(550, 5, 1, 1, "unknown")))
		receipt, err := transport.Send(t.Context(), mail)
		require.NoError(t, err)
		require.Equal(t, []email.Refusal{{Address: "gone@example.com", Reason: "550 5.1.1 unknown", NoMailbox: true}}, receipt.Refused)
		require.Equal(t, []string{"ada@example.com", "bob@example.com"}, server.Deliveries()[0].To)
	})
	t.Run("whose mailbox is full still has one", func(t *testing.T) {
		server.Inject(on("RCPT gone", mailtest.Reply(552, 5, 2, 2, "full")))
		receipt, err := transport.Send(t.Context(), mail)
		require.NoError(t, err)
		require.False(t, receipt.Refused[0].NoMailbox)
	})
}

func TestOnlyATimeoutAfterTheDataIsInDoubt(t *testing.T) {
	for command, want := range map[string]email.FaultKind{"RCPT": email.Deferred, "DATA": inDoubt} {
		server, transport := start(t, mailtest.Options{})
		ctx, timeOut := context.WithCancel(t.Context())
		server.Inject(func(got, _ string) error {
			if got == command {
				timeOut()
				<-t.Context().Done()
			}
			return nil
		})
		_, err := transport.Send(ctx, mailTo("ada@example.com"))
		require.Error(t, err)
		require.Equal(t, want, kindOf(err), err)
		timeOut()
	}
}

func TestAConnectionIsReusedAndReplacedOnceTheServerHasClosedIt(t *testing.T) {
	server, transport := start(t, mailtest.Options{})
	for connections := 1; connections <= 2; connections++ {
		for range 3 {
			_, err := transport.Send(t.Context(), mailTo("ada@example.com"))
			require.NoError(t, err)
		}
		require.Equal(t, connections, server.Connections())
		server.HangUp()
	}
	require.Len(t, server.Deliveries(), 6)
}

func TestManySendsShareTheFewConnectionsThatAServerAllows(t *testing.T) {
	for _, allowed := range []int{2, 100} {
		server, transport := start(t, mailtest.Options{MaxConnections: allowed})
		var sends errgroup.Group
		for range 64 {
			sends.Go(func() error {
				_, err := transport.Send(t.Context(), mailTo("ada@example.com"))
				return err
			})
		}
		require.NoError(t, sends.Wait())
		require.Len(t, server.Deliveries(), 64)
		require.LessOrEqual(t, server.Connections(), maxConnections)
	}
}

func TestASendThatGetsNoConnectionIsHeldWithMostOfItsTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := open(t, "smtp://127.0.0.1:1")
		for range maxConnections {
			transport.pool.slots <- struct{}{}
		}
		for timeout, want := range map[time.Duration]time.Duration{time.Minute: transport.MaxWait(), 5 * time.Second: time.Second} {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			began := time.Now()
			_, err := transport.Send(ctx, mailTo("ada@example.com"))
			cancel()
			require.Equal(t, email.Throttled, kindOf(err), err)
			require.Equal(t, want, time.Since(began))
		}
	})
}

func TestMailLargerThanTheServerTakesIsRejectedUnsent(t *testing.T) {
	_, transport := start(t, mailtest.Options{MaxBytes: 10})
	_, err := transport.Send(t.Context(), mailTo("ada@example.com"))
	require.Equal(t, email.Rejected, kindOf(err))
	require.ErrorContains(t, err, "takes at most 10")
}

func TestNothingLeavesTheMachineWithoutCheckedTLS(t *testing.T) {
	web := httptest.NewTLSServer(nil)
	web.Close()
	certificate, authorities := &tls.Config{Certificates: web.TLS.Certificates}, x509.NewCertPool()
	authorities.AddCert(web.Certificate())

	for name, test := range map[string]struct {
		options        mailtest.Options
		local, trusted bool
		refusal        string
	}{
		"STARTTLS":                     {options: mailtest.Options{TLS: certificate}, trusted: true},
		"smtps":                        {options: mailtest.Options{TLS: certificate, ImplicitTLS: true}, trusted: true},
		"self-signed, on this machine": {options: mailtest.Options{TLS: certificate}, local: true},
		"self-signed":                  {options: mailtest.Options{TLS: certificate}, refusal: "certificate"},
		"self-signed smtps":            {options: mailtest.Options{TLS: certificate, ImplicitTLS: true}, refusal: "certificate"},
		"no TLS":                       {refusal: "does not offer STARTTLS"},
	} {
		t.Run(name, func(t *testing.T) {
			server, transport := start(t, test.options)
			transport.isLocal, transport.authorities = func(net.Addr) bool { return test.local }, x509.NewCertPool()
			if test.trusted {
				transport.authorities = authorities
			}
			logins := make(chan string, 1)
			server.Inject(func(command, login string) error {
				if command == "AUTH" {
					logins <- login
				}
				return nil
			})
			_, err := transport.Send(t.Context(), mailTo("ada@example.com"))
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				require.Equal(t, email.AccountFault, kindOf(err))
				require.Empty(t, logins)
				return
			}
			require.NoError(t, err)
			require.Equal(t, "shop@example.com:"+password, <-logins)
			require.True(t, server.Deliveries()[0].TLS)
		})
	}
}

func TestAServerThatCannotBeUsedHoldsTheMailAndSaysWhy(t *testing.T) {
	plain := mailtest.StartServer(t, mailtest.Options{}).Address
	for url, cause := range map[string]string{
		"${SMTP_URL}":                   "the secret SMTP_URL is not set",
		"${PASSWORD}":                   "must look like smtp://",
		"smtps://" + plain:              "must start with smtp://",
		"smtp://" + porttest.Reserve(t): "could not be reached",
	} {
		_, err := open(t, url).Send(t.Context(), mailTo("ada@example.com"))
		require.ErrorContains(t, err, cause)
		require.Equal(t, email.AccountFault, kindOf(err))
		_, err = open(t, url).Check(t.Context())
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), password)
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]server{
		"smtp://localhost":                 {host: "localhost", port: "25"},
		"SMTP://a%40b:c%25d@mail.example/": {host: "mail.example", port: "587", user: "a@b", password: "c%d"},
		"smtps://a@b:c/d@[::1]":            {host: "::1", port: "465", implicitTLS: true, user: "a@b", password: "c/d"},
	} {
		got, err := parseURL(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"mail.example:25", "https://mail.example", "smtp://", "smtp://a@h", "smtp://a:100%@h", "smtp://h?tls=off", "smtp://h:port"} {
		require.Error(t, CheckURL(text), text)
	}
}
