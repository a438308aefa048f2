package retry

import "time"

// minAlarmInterval keeps many overdue replies from costing a sweep each.
const minAlarmInterval = 20 * time.Millisecond

// An Alarm is one timer for all of a transport's overdue replies, which is much
// cheaper than one each. Its owner's lock guards it.
type Alarm struct {
	// Sweep must call Clear, and then Overdue for each attempt that is left.
	Sweep func()

	timer *time.Timer
	at    time.Time // zero while it is not set
}

// Set sees that Sweep runs by the given time, unless that is zero.
func (a *Alarm) Set(at time.Time) {
	switch {
	case at.IsZero(), !a.at.IsZero() && !at.Before(a.at):
		return
	case a.timer == nil:
		a.timer = time.AfterFunc(time.Until(at), a.Sweep)
	default:
		a.timer.Reset(max(time.Until(at), minAlarmInterval))
	}
	a.at = at
}

// Overdue reports whether a time has come, and if not, sets the alarm for it.
func (a *Alarm) Overdue(at, now time.Time) bool {
	if at.IsZero() || at.After(now) {
		a.Set(at)
		return false
	}
	return true
}

// Clear unsets the alarm.
func (a *Alarm) Clear() {
	if a.at = (time.Time{}); a.timer != nil {
		a.timer.Stop()
	}
}
