package link

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
)

// suspensionMargin is how late a timer may fire before we conclude that the process itself
// was not running. A ping's answer may then be waiting unread, so the ping is repeated.
const suspensionMargin = time.Second

// A Watchdog notices a connection that has gone silent without closing.
type Watchdog struct {
	keepalive aichat.Keepalive
	ping      func()
	giveUp    func(error)
	// Times are kept as the time since start, which fits an atomic integer.
	start time.Time
	heard atomic.Int64 // when bytes last came

	mu     sync.Mutex
	timer  *time.Timer // nil once stopped
	pinged time.Duration
}

// Watch calls ping after a silence, and giveUp if the silence goes on after that.
func (l *Link) Watch(ping func(), giveUp func(error)) *Watchdog {
	w := &Watchdog{keepalive: l.Keepalive, ping: ping, giveUp: giveUp, start: time.Now()}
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
	defer w.mu.Unlock()
	now, heard := time.Since(w.start), time.Duration(w.heard.Load())
	silentFor, timeout := now-heard, w.keepalive.Timeout
	switch {
	case w.timer == nil:
	case heard < w.pinged && now <= w.pinged+timeout+suspensionMargin:
		go w.giveUp(fmt.Errorf("no answer to a ping within %v", timeout))
	case silentFor >= w.keepalive.PingAfter:
		w.pinged = now
		w.timer.Reset(timeout)
		go w.ping()
	default:
		w.timer.Reset(w.keepalive.PingAfter - silentFor)
	}
}
