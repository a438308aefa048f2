package link

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// suspensionMargin is how late a timer may fire before we conclude that the process itself
// was not running. A ping's answer may then be waiting unread, so the ping is repeated.
const suspensionMargin = time.Second

// maxDoublings limits how often the wait for a ping's answer is doubled.
const maxDoublings = 3

// A Watchdog notices a connection that has gone silent without closing.
//
// If one connection after another does that, the server is more likely overloaded than gone, and
// reconnecting only adds to its work. So each time, the next ping is given twice as long.
type Watchdog struct {
	link   *Link
	ping   func()
	giveUp func(error)
	// Times are kept as the time since start, which fits an atomic integer.
	start time.Time
	heard atomic.Int64 // when bytes last came

	mu     sync.Mutex
	timer  *time.Timer // nil once stopped
	pinged time.Duration
}

// Watch calls ping after a silence, and giveUp if the silence goes on after that.
func (l *Link) Watch(ping func(), giveUp func(error)) *Watchdog {
	w := &Watchdog{link: l, ping: ping, giveUp: giveUp, start: time.Now()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(l.Keepalive.PingAfter, w.check)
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
	defer w.mu.Unlock()
	keepalive, silentInARow := w.link.Keepalive, &w.link.silentInARow
	now, heard := time.Since(w.start), time.Duration(w.heard.Load())
	timeout := keepalive.Timeout << min(silentInARow.Load(), maxDoublings)
	unanswered, waited := heard < w.pinged, now-w.pinged
	switch {
	case w.timer == nil:
	case unanswered && waited < timeout:
		w.timer.Reset(min(keepalive.Timeout, timeout-waited))
	case unanswered && waited <= timeout+suspensionMargin:
		silentInARow.Add(1)
		go w.giveUp(fmt.Errorf("no answer to a ping within %v", timeout))
	case now-heard >= keepalive.PingAfter:
		w.pinged = now
		w.timer.Reset(keepalive.Timeout)
		go w.ping()
	default:
		if waited <= keepalive.Timeout+suspensionMargin || w.pinged == 0 { // the server is prompt again
			silentInARow.Store(0)
		}
		w.timer.Reset(keepalive.PingAfter - (now - heard))
	}
}
