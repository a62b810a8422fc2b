package mailtest

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"couchbell/localstack/porttest"
)

// ErrHangUp is the answer by which a Fault closes the connection with no reply.
var ErrHangUp = errors.New("hang up")

// Fault answers in the server's place, or returns nil. The commands are AUTH, whose argument is user:password, MAIL,
// RCPT and DATA, whose argument is the whole message.
type Fault func(command, argument string) error

// Reply is an answer for a Fault, such as Reply(550, 5, 1, 1).
func Reply(code, class, subject, detail int, text string) error {
	return &smtp.SMTPError{Code: code, EnhancedCode: smtp.EnhancedCode{class, subject, detail}, Message: text}
}

// Options describe a Server.
type Options struct {
	// TLS is offered by STARTTLS, unless ImplicitTLS is set. With it, a login is offered only under TLS.
	TLS            *tls.Config
	ImplicitTLS    bool
	MaxConnections int
	MaxBytes       int64
}

// Delivery is a message that a Server has accepted.
type Delivery struct {
	From string
	To   []string
	Data string
	TLS  bool
}

// Server is an SMTP server into which faults can be injected.
type Server struct {
	Address string

	mutex       sync.Mutex
	fault       Fault
	deliveries  []Delivery
	open        []net.Conn
	connections int
}

// StartServer starts one that ends with the test.
func StartServer(t testing.TB, options Options) *Server {
	t.Helper()
	listener := porttest.Listen(t)
	s := &Server{Address: listener.Addr().String()}
	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) { return &session{server: s, conn: c}, nil }))
	server.TLSConfig, server.AllowInsecureAuth, server.MaxMessageBytes = options.TLS, options.TLS == nil, options.MaxBytes
	server.ErrorLog = log.New(io.Discard, "", 0)
	listener = &countingListener{listener, s, options.MaxConnections}
	if options.ImplicitTLS {
		listener = tls.NewListener(listener, options.TLS)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _ = server.Close(), listener.Close() })
	return s
}

// Inject replaces the fault. Nil is none.
func (s *Server) Inject(fault Fault) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.fault = fault
}

// Deliveries returns what has been accepted, oldest first.
func (s *Server) Deliveries() []Delivery {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.deliveries)
}

// Connections counts all that the server has let in.
func (s *Server) Connections() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.connections
}

// HangUp closes every connection.
func (s *Server) HangUp() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, connection := range s.open {
		_ = connection.Close()
	}
	s.open = nil
}

// countingListener turns away the connections beyond its limit, as real servers do. Only HangUp makes room.
type countingListener struct {
	net.Listener
	server *Server
	limit  int
}

func (l *countingListener) Accept() (net.Conn, error) {
	for {
		connection, err := l.Listener.Accept()
		if err != nil || l.admit(connection) {
			return connection, err
		}
		_, _ = io.WriteString(connection, "421 4.7.0 Too many connections\r\n")
		_ = connection.Close()
	}
}

func (l *countingListener) admit(connection net.Conn) bool {
	l.server.mutex.Lock()
	defer l.server.mutex.Unlock()
	if l.limit > 0 && len(l.server.open) >= l.limit {
		return false
	}
	l.server.open = append(l.server.open, connection)
	l.server.connections++
	return true
}

type session struct {
	server   *Server
	conn     *smtp.Conn
	delivery Delivery
}

func (s *session) answer(command, argument string) error {
	s.server.mutex.Lock()
	fault := s.server.fault
	s.server.mutex.Unlock()
	if fault == nil {
		return nil
	}
	err := fault(command, argument)
	if errors.Is(err, ErrHangUp) {
		_ = s.conn.Conn().Close()
	}
	return err
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error { return s.answer("AUTH", user+":"+password) }), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	_, secure := s.conn.TLSConnectionState()
	s.delivery = Delivery{From: from, TLS: secure}
	return s.answer("MAIL", from)
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	err := s.answer("RCPT", to)
	if err == nil {
		s.delivery.To = append(s.delivery.To, to)
	}
	return err
}

func (s *session) Data(body io.Reader) error {
	data, err := io.ReadAll(body)
	if s.delivery.Data = string(data); err == nil {
		err = s.answer("DATA", s.delivery.Data)
	}
	if err == nil {
		s.server.mutex.Lock()
		defer s.server.mutex.Unlock()
		s.server.deliveries = append(s.server.deliveries, s.delivery)
	}
	return err
}

func (*session) Reset() {}

func (*session) Logout() error { return nil }
