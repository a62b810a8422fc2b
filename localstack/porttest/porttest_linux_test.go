package porttest_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/porttest"
)

func TestAReservedPortGoesOnlyToAServerThatNamesIt(t *testing.T) {
	reserved := map[string]bool{}
	for range 100 {
		reserved[porttest.Reserve(t)] = true
	}
	require.Len(t, reserved, 100)
	for range 2000 {
		listener := porttest.Listen(t)
		require.NoError(t, listener.Close())
		require.NotContains(t, reserved, listener.Addr().String())
	}
	for address := range reserved {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}
