package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aichat/aichat"
)

type action int

const (
	quit action = iota
	skip
	approve
	reject
)

// A decision is what the reviewer wants done with a notification.
type decision struct {
	action action
	text   string // an edited text to approve, or the reason to reject
}

type decider func(aichat.Notification) (decision, error)

type outcome string

const (
	approved  outcome = "approved"
	rejected  outcome = "rejected"
	skipped   outcome = "skipped"
	overtaken outcome = "decided by a colleague"
	unsettled outcome = "unsettled"
)

// review puts each pending notification to the reviewer, oldest first.
func review(ctx context.Context, client *aichat.Client, decide decider, out io.Writer) error {
	counts := map[outcome]int{}
	defer func() {
		fmt.Fprintf(out, "\n%d approved, %d rejected, %d skipped, %d decided by a colleague, %d unsettled\n",
			counts[approved], counts[rejected], counts[skipped], counts[overtaken], counts[unsettled])
	}()

	queue := aichat.Where(aichat.Eq("state", aichat.NotificationPending))
	queue.OrderBy = []aichat.Order{aichat.Asc("createdAt")}
	// All misses no row, though each decision takes one out of the list.
	for n, err := range client.Notifications.All(ctx, queue) {
		if err != nil {
			return err
		}
		if n.State != aichat.NotificationPending {
			continue // the server did not apply the filter
		}
		d, err := decide(n)
		if err != nil {
			return err
		}
		if d.action == quit {
			break
		}
		result, detail, err := carryOut(ctx, client, n, d)
		if err != nil {
			return fmt.Errorf("%s: %w", oneLine(n.ID), err)
		}
		counts[result]++
		fmt.Fprintf(out, "  %s%s\n", result, oneLine(detail))
	}
	if counts[unsettled] > 0 {
		return errors.New("some decisions are unsettled: review again, and any that did not arrive will come up")
	}
	return nil
}

// carryOut sends a decision once, and finds out what became of it.
func carryOut(ctx context.Context, client *aichat.Client, n aichat.Notification, d decision) (result outcome, detail string, err error) {
	switch d.action {
	case approve:
		result = approved
		_, err = client.Notifications.Approve(ctx, aichat.ApproveNotificationParams{NotificationID: n.ID, Text: d.text})
	case reject:
		result = rejected
		_, err = client.Notifications.Reject(ctx, aichat.RejectNotificationParams{NotificationID: n.ID, Reason: d.text})
	default:
		return skipped, "", nil
	}

	switch {
	case errors.Is(err, aichat.ErrOutcomeUnknown):
		// Sending it again could notify the trader twice, so the record must tell.
		stored, err := awaitDecision(ctx, client, n.ID)
		if err != nil {
			return unsettled, ": the reply was lost, and " + err.Error(), nil
		}
		if !d.explains(n, stored) {
			result = overtaken
		}
		return result, ": the reply was lost, but the record says " + describe(stored), nil

	case errors.Is(err, aichat.ErrInvalidState):
		if stored, err := lookUp(ctx, client, n.ID); err == nil {
			detail = ": " + describe(stored)
		}
		return overtaken, detail, nil
	}
	return result, "", err
}

// explains reports whether a record is as this decision would have left a draft.
func (d decision) explains(draft, stored aichat.Notification) bool {
	switch stored.State {
	case aichat.NotificationRejected:
		return d.action == reject && stored.Reason == d.text
	case aichat.NotificationApproved, aichat.NotificationSent, aichat.NotificationFailed:
		return d.action == approve && stored.Text == cmp.Or(d.text, draft.Text)
	}
	return false
}

// awaitDecision reads a notification until it is decided, for a request that
// has timed out may yet be carried out.
func awaitDecision(ctx context.Context, client *aichat.Client, id string) (aichat.Notification, error) {
	const looks = 5
	for look := 1; ; look++ {
		stored, err := lookUp(ctx, client, id)
		switch {
		case err != nil:
			return stored, fmt.Errorf("the record cannot be read: %w", err)
		case stored.State != aichat.NotificationPending:
			return stored, nil
		case look == looks:
			return stored, errors.New("it is still pending")
		}
		select {
		case <-time.After(250 * time.Millisecond << (look - 1)):
		case <-ctx.Done(): // the next read reports it
		}
	}
}

func lookUp(ctx context.Context, client *aichat.Client, id string) (aichat.Notification, error) {
	for n, err := range client.Notifications.All(ctx, aichat.Where(aichat.Eq("notificationId", id))) {
		if err != nil || n.ID == id {
			return n, err
		}
	}
	return aichat.Notification{}, aichat.ErrNotFound
}

func describe(n aichat.Notification) string {
	text := fmt.Sprintf("%s, reviewed by %s", n.State, cmp.Or(n.ReviewedBy, "someone"))
	if n.Reason != "" {
		text += " (" + n.Reason + ")"
	}
	return text
}
