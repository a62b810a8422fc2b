package feed

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAMeterPassesSteadyTrafficAndAtMostAHundredOfASurge(t *testing.T) {
	passed := func(perSecond, count int) (passed int) {
		m, now := meter{rate: matchRate}, time.Now()
		for range count {
			if now = now.Add(time.Second / time.Duration(perSecond)); !m.exceeds(1, now) {
				passed++
			}
		}
		require.False(t, m.exceeds(1, now.Add(matchRate.lull)), "an order that follows is ordinary")
		return passed
	}
	require.Equal(t, 5000, passed(10, 5000))
	require.Equal(t, 5000, passed(25, 5000))
	require.Equal(t, 100, passed(30, 5000))
	require.Equal(t, 100, passed(1000, 5000))
}

func TestNewUsersOfALongOutageAreOrdinaryAndARestartForgetsNoRestore(t *testing.T) {
	var meters patternMeters
	meters.inherit(nil, time.Now().Add(-24*time.Hour))
	require.False(t, meters.exceeds("rule", 5000, true, true, time.Now()))

	require.False(t, meters.exceeds("rule", 80, true, false, time.Now()))
	meters.inherit(meters.newDatabaseCounts(time.Now()), time.Now())
	require.True(t, meters.exceeds("rule", 20, true, true, time.Now()))
}

func TestADelayAllowsForOrdinaryMatchesOnceForAllOfAPatternsDatabases(t *testing.T) {
	passed := func(databases int, delay time.Duration) (passed int) {
		var meters patternMeters
		since := time.Now().Add(-delay)
		for range databases {
			if !meters.exceeds("rule", 50, false, false, since) {
				passed += 50
			}
		}
		return passed
	}
	synctest.Test(t, func(t *testing.T) {
		require.Equal(t, 864_000, passed(864_000/50, 24*time.Hour), "ten a second for a day")
		require.Equal(t, 100+10*25, passed(300, 10*time.Second))
		require.Equal(t, 100, passed(300, time.Second))
	})
}
