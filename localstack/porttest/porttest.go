// Package porttest gives tests ports on loopback, also for programs that cannot choose and report their own.
package porttest

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Listen takes any free port.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	return listener
}

// Reserve returns an address on which nothing listens. It leaves a connection there in TIME_WAIT, so that for a minute
// the kernel gives the port only to a server that asks for it by number.
func Reserve(t testing.TB) (address string) {
	t.Helper()
	listener := Listen(t)
	address = listener.Addr().String()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	require.NoError(t, err)
	// The end that closes first is the one that waits.
	server, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, errors.Join(server.Close(), client.Close(), listener.Close()))
	return address
}

// Await returns once the address takes connections.
func Await(t testing.TB, address string) {
	t.Helper()
	require.Eventually(t, func() bool {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && connection.Close() == nil
	}, time.Minute, 20*time.Millisecond, "nothing listens on %s", address)
}
