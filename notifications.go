package aichat

import (
	"context"
	"encoding/json"
	"iter"
	"time"
)

// NotificationService reviews drafted notifications and lists past ones.
// It needs a manager's token.
type NotificationService struct{ client *Client }

var (
	listNotifications = declare[Filter, Page[Notification]](
		managerCommand("MngGetAINotificationsByFilter", "GET ai/manager/notifications", "List notifications, waiting and past"))
	approveNotification = declare[ApproveNotificationParams, Notification](
		managerCommand("MngApproveAINotification", "POST ai/manager/notification/approve", "Allow a pending notification to be sent"))
	rejectNotification = declare[RejectNotificationParams, Notification](
		managerCommand("MngRejectAINotification", "POST ai/manager/notification/reject", "Stop a pending notification from being sent"))
	retryNotification = declare[notificationRef, Notification](
		managerCommand("MngRetryAINotification", "POST ai/manager/notification/retry", "Deliver a failed notification again"))
)

// A Notification is a message to a trader, drafted for a platform event.
type Notification struct {
	ID         string            `json:"notificationId" wire:"id"`
	BindingID  string            `json:"bindingId"`
	Event      string            `json:"event"`
	Login      int64             `json:"login" wire:"required,if=state:pending"`
	Channel    string            `json:"channel"`
	Text       string            `json:"text" wire:"required,empty,if=state:pending"`
	State      NotificationState `json:"state" wire:"required"`
	Reason     string            `json:"reason" wire:"sparse"` // why it was rejected or failed
	Attempts   int               `json:"attempts"`
	ReviewedBy string            `json:"reviewedBy" wire:"sparse"`
	CreatedAt  time.Time         `json:"createdAt" wire:"lenient"`

	Raw json.RawMessage `json:"-"`
}

// A NotificationState says how far a notification has got. A pending one is
// rejected or approved, and an approved one is then sent or fails.
type NotificationState string

// The states of a notification.
const (
	NotificationPending  NotificationState = "pending"
	NotificationApproved NotificationState = "approved"
	NotificationRejected NotificationState = "rejected"
	NotificationSent     NotificationState = "sent"
	NotificationFailed   NotificationState = "failed"
)

// ApproveNotificationParams is the request of [NotificationService.Approve].
type ApproveNotificationParams struct {
	NotificationID string `json:"notificationId"`
	Text           string `json:"text,omitzero"` // empty keeps the draft
}

// RejectNotificationParams is the request of [NotificationService.Reject].
type RejectNotificationParams struct {
	NotificationID string `json:"notificationId"`
	Reason         string `json:"reason"`
}

type notificationRef struct {
	ID string `json:"notificationId"`
}

// List returns a page of notifications.
func (s *NotificationService) List(ctx context.Context, f Filter, extra ...Field) (*Page[Notification], error) {
	return listFiltered(ctx, s.client, listNotifications, f, extra)
}

// All iterates over every page of [NotificationService.List], as [Page] describes.
func (s *NotificationService) All(ctx context.Context, f Filter, extra ...Field) iter.Seq2[Notification, error] {
	return allFiltered(ctx, s.client, listNotifications, f, extra, func(n Notification) string { return n.ID }, "notificationId")
}

// Approve allows a pending notification to be sent. If a colleague has already
// decided on it, the error is [ErrInvalidState].
func (s *NotificationService) Approve(ctx context.Context, p ApproveNotificationParams, extra ...Field) (*Notification, error) {
	return approveNotification.call(ctx, s.client, p, extra)
}

// Reject stops a pending notification from being sent.
func (s *NotificationService) Reject(ctx context.Context, p RejectNotificationParams, extra ...Field) (*Notification, error) {
	return rejectNotification.call(ctx, s.client, p, extra)
}

// Retry delivers a failed notification again.
func (s *NotificationService) Retry(ctx context.Context, notificationID string, extra ...Field) (*Notification, error) {
	return retryNotification.call(ctx, s.client, notificationRef{notificationID}, extra)
}
