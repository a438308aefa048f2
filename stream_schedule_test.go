package aichat

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A fake clock cannot jump without firing its timers, so this drives the schedule directly.
func TestTimeSpentSuspendedIsNoOutage(t *testing.T) {
	options := Options{}.withDefaults()
	now := time.Now()
	s := schedule{options: &options, since: now}
	failAfter := func(pause, took time.Duration) error {
		s.observe(now, false, false)
		began := now.Add(pause)
		s.onReadStart(began)
		now = began.Add(took)
		return s.onFailure(began, now, ErrOutcomeUnknown)
	}
	require.NoError(t, failAfter(time.Second, time.Hour), "suspended during a read")
	require.NoError(t, failAfter(time.Hour, time.Second), "suspended between two reads")
	for range 3 {
		require.NoError(t, failAfter(time.Second, 30*time.Second))
	}
	require.ErrorContains(t, failAfter(time.Second, s.readTimeout()), "no contact for 2m0s")
}
