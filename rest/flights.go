package rest

import (
	"context"
	"sync"
	"time"

	"github.com/aichat/aichat/internal/retry"
)

// flights are the attempts under way, for ending those that are overdue or that
// Close finds.
type flights struct {
	mu    sync.Mutex
	all   map[*flight]struct{} // nil once closed
	alarm retry.Alarm
}

type flight struct {
	cancel    context.CancelFunc
	overdueAt time.Time // zero for never
}

func newFlights() *flights {
	fs := &flights{all: map[*flight]struct{}{}}
	fs.alarm.Sweep = fs.sweep
	return fs
}

func (fs *flights) add(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if fs.all == nil {
		f.cancel()
		return
	}
	fs.all[f] = struct{}{}
	fs.alarm.Set(f.overdueAt)
}

// answered lets a long body take its time.
func (fs *flights) answered(f *flight) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	f.overdueAt = time.Time{}
}

func (fs *flights) remove(f *flight) {
	f.cancel()
	fs.mu.Lock()
	defer fs.mu.Unlock()
	delete(fs.all, f)
}

func (fs *flights) sweep() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.alarm.Clear()
	now := time.Now()
	for f := range fs.all {
		if fs.alarm.Overdue(f.overdueAt, now) {
			f.cancel()
		}
	}
}

func (fs *flights) close() {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.alarm.Clear()
	for f := range fs.all {
		f.cancel()
	}
	fs.all = nil
}
