package module

import (
	"github.com/aichat/aichat"
)

type notification struct {
	aichat.Notification
	charge charge
}

type notificationRef struct {
	ID string `json:"notificationId"`
}

func (m *Module) notificationRows() []aichat.Notification {
	return rowsOf(&m.notifications, func(n *notification) aichat.Notification { return n.Notification })
}

// notify stores a draft, and delivers it at once if its binding needs no approval.
func (m *Module) notify(b *aichat.Binding, login int64, text string) aichat.Notification {
	n := &notification{Notification: aichat.Notification{
		ID: m.newID("ntf_"), BindingID: b.ID, Event: b.Event, Login: login, Channel: b.Channel,
		Text: text, State: aichat.NotificationPending, CreatedAt: m.Now(),
	}}
	n.charge.evict = func() {
		m.notifications.remove(n.ID)
		m.notificationBudget.release(&n.charge)
	}
	m.notifications.put(n.ID, n)
	if !b.RequiresApproval {
		m.deliver(n)
	}
	m.chargeFor(n)
	return n.Notification
}

// chargeFor counts a notification against its budget, which may evict the oldest.
func (m *Module) chargeFor(n *notification) {
	m.notificationBudget.touch(&n.charge, recordBytes+len(n.Text)+len(n.Reason))
	m.notificationBudget.makeRoom(0)
}

// deliver returns the notification as approved, but stores it as sent or failed
// at once, so that no test has to wait for a delivery.
func (m *Module) deliver(n *notification) aichat.Notification {
	n.State, n.Reason = aichat.NotificationApproved, ""
	approved := n.Notification
	n.State, n.Attempts = aichat.NotificationSent, n.Attempts+1
	if m.failingDeliveries > 0 {
		m.failingDeliveries--
		n.State, n.Reason = aichat.NotificationFailed, "The channel did not take the message"
	}
	return approved
}

// review acts on a notification that must be in a given state.
func (c *call) review(id string, state aichat.NotificationState, act func(*notification) aichat.Notification) (none aichat.Notification, err error) {
	n, err := c.notifications.find("notification", id)
	if err != nil {
		return none, err
	}
	if n.State != state {
		return none, invalidState("the notification is %s, not %s", n.State, state)
	}
	defer c.chargeFor(n)
	return act(n), nil
}

func (c *call) approveNotification(p aichat.ApproveNotificationParams) (aichat.Notification, error) {
	if err := checkSize("text", p.Text, maxRecordBytes); err != nil {
		return aichat.Notification{}, err
	}
	return c.review(p.NotificationID, aichat.NotificationPending, func(n *notification) aichat.Notification {
		n.ReviewedBy = c.owner.Manager
		if p.Text != "" {
			n.Text = p.Text
		}
		return c.deliver(n)
	})
}

func (c *call) rejectNotification(p aichat.RejectNotificationParams) (aichat.Notification, error) {
	if err := checkSize("reason", p.Reason, maxNameBytes); err != nil {
		return aichat.Notification{}, err
	}
	return c.review(p.NotificationID, aichat.NotificationPending, func(n *notification) aichat.Notification {
		n.State, n.Reason, n.ReviewedBy = aichat.NotificationRejected, p.Reason, c.owner.Manager
		return n.Notification
	})
}

func (c *call) retryNotification(p notificationRef) (aichat.Notification, error) {
	return c.review(p.ID, aichat.NotificationFailed, c.deliver)
}
