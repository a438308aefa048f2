package link

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/aichat/aichat"
)

func TestASuspendedProcessPingsAgainBeforeItGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pings, givenUp atomic.Int64
		w := New(aichat.Keepalive{}, nil, nil, nil).Watch(func() { pings.Add(1) }, func(error) { givenUp.Add(1) })
		defer w.Stop()
		time.Sleep(20 * time.Second)
		w.mu.Lock()
		w.start = w.start.Add(-time.Hour) // an hour passes, and no timer fires
		w.mu.Unlock()
		time.Sleep(10 * time.Second)
		assert.Equal(t, []int64{2, 0}, []int64{pings.Load(), givenUp.Load()})
		time.Sleep(10 * time.Second)
		assert.Equal(t, []int64{2, 1}, []int64{pings.Load(), givenUp.Load()})
	})
}

func TestEachSilentConnectionGivesTheNextPingLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(aichat.Keepalive{}, nil, nil, nil)
		lifetime := func(answeredPings int64) time.Duration {
			began, givenUp := time.Now(), make(chan struct{})
			var w atomic.Pointer[Watchdog]
			var pings atomic.Int64
			w.Store(l.Watch(func() {
				if pings.Add(1) <= answeredPings {
					w.Load().Heard()
				}
			}, func(error) { close(givenUp) }))
			defer w.Load().Stop()
			<-givenUp
			return time.Since(began) / time.Second
		}
		assert.Equal(t, []time.Duration{25, 35, 55, 95, 95}, []time.Duration{lifetime(0), lifetime(0), lifetime(0), lifetime(0), lifetime(0)})
		assert.Equal(t, time.Duration(15+25), lifetime(1), "a prompt answer starts it over")
	})
}
