package mockserver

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

func (m *module) notificationRows() []aichat.Notification {
	return rowsOf(&m.notifications, func(n *notification) aichat.Notification { return n.Notification })
}

// notify stores a draft, and delivers it at once if its binding needs no approval.
func (m *module) notify(b *aichat.Binding, login int64, text string) aichat.Notification {
	n := &notification{Notification: aichat.Notification{
		ID: m.newID("ntf_"), BindingID: b.ID, Event: b.Event, Login: login, Channel: b.Channel,
		Text: text, State: aichat.NotificationPending, CreatedAt: m.now(),
	}}
	n.charge.forget = func() {
		m.notifications.remove(n.ID)
		m.journal.refund(&n.charge)
	}
	m.notifications.put(n.ID, n)
	if !b.RequiresApproval {
		m.deliver(n)
	}
	m.file(n)
	return n.Notification
}

func (m *module) file(n *notification) {
	m.journal.touch(&n.charge, recordBytes+len(n.Text)+len(n.Reason))
	m.journal.makeRoom(0)
}

// deliver returns the notification as it stood when it was handed over. The
// next read finds it sent or failed, so no test has to wait for that.
func (m *module) deliver(n *notification) aichat.Notification {
	n.State, n.Reason = aichat.NotificationApproved, ""
	approved := n.Notification
	n.State, n.Attempts = aichat.NotificationSent, n.Attempts+1
	if m.doomedDeliveries > 0 {
		m.doomedDeliveries--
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
	defer c.file(n)
	return act(n), nil
}

func (c *call) approveNotification(p aichat.ApproveNotificationParams) (aichat.Notification, error) {
	if err := within("text", p.Text, maxRecordBytes); err != nil {
		return aichat.Notification{}, err
	}
	return c.review(p.NotificationID, aichat.NotificationPending, func(n *notification) aichat.Notification {
		if n.ReviewedBy = c.owner.manager; p.Text != "" {
			n.Text = p.Text
		}
		return c.deliver(n)
	})
}

func (c *call) rejectNotification(p aichat.RejectNotificationParams) (aichat.Notification, error) {
	if err := within("reason", p.Reason, maxNameBytes); err != nil {
		return aichat.Notification{}, err
	}
	return c.review(p.NotificationID, aichat.NotificationPending, func(n *notification) aichat.Notification {
		n.State, n.Reason, n.ReviewedBy = aichat.NotificationRejected, p.Reason, c.owner.manager
		return n.Notification
	})
}

func (c *call) retryNotification(p notificationRef) (aichat.Notification, error) {
	return c.review(p.ID, aichat.NotificationFailed, c.deliver)
}
