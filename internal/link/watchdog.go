package link

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
)

// A Watchdog finds a connection that has gone silent without closing.
type Watchdog struct {
	keepalive aichat.Keepalive
	ping      func()
	kill      func(error)
	start     time.Time
	heard     atomic.Int64 // the time since start at which bytes last came

	mu     sync.Mutex
	timer  *time.Timer // nil once stopped
	pinged time.Duration
}

// Watch calls ping after a silence, and kill if that is met by silence too.
// Calls of ping never overlap.
func (l *Link) Watch(ping func(), kill func(error)) *Watchdog {
	w := &Watchdog{keepalive: l.Keepalive, ping: ping, kill: kill, start: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(w.keepalive.PingAfter, w.check)
	return w
}

// Heard says that bytes have come. It is cheap enough to call for every read.
func (w *Watchdog) Heard() { w.heard.Store(int64(time.Since(w.start))) }

// Stop ends the watch.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.timer = nil
}

func (w *Watchdog) check() {
	w.mu.Lock()
	pinged := w.pinged
	w.mu.Unlock()

	now, heard := time.Since(w.start), time.Duration(w.heard.Load())
	next := heard + w.keepalive.PingAfter
	switch {
	case heard < pinged:
		w.kill(fmt.Errorf("no answer to a ping within %v", w.keepalive.Timeout))
		return
	case now >= next:
		w.ping()
		pinged, next = now, now+w.keepalive.Timeout
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pinged = pinged; w.timer != nil {
		w.timer.Reset(next - time.Since(w.start))
	}
}
