package program

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"couchbell/localstack/porttest"
)

func TestTheHealthCheckReportsWhatThePollerSays(t *testing.T) {
	var hung atomic.Bool
	health := func(time.Time) error {
		if hung.Load() {
			return errors.New("it has hung")
		}
		return nil
	}
	taken := porttest.Listen(t)
	require.ErrorContains(t, serveHealth(t.Context(), taken.Addr().String(), health), healthVariable)
	require.NoError(t, taken.Close())

	address := porttest.Reserve(t)
	require.NoError(t, serveHealth(t.Context(), address, health))
	require.NoError(t, ProbeHealth(t.Context(), address))
	hung.Store(true)
	require.EqualError(t, ProbeHealth(t.Context(), address), "it has hung")
}
