package main

import (
	"context"
	"errors"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

// A demo is a mock on a bad day: a colleague takes the second notification
// while it is on the screen, and the reply to the third approval is lost.
type demo struct {
	url, token string
	mock       *mockserver.Server
	colleague  *aichat.Client
	contested  string
}

func startDemo(ctx context.Context) (*demo, error) {
	const colleagueToken = "colleague-token"
	mock, err := mockserver.New(mockserver.Options{Now: func() time.Time { return time.Now().UTC() }})
	if err != nil {
		return nil, err
	}
	colleague, err := dial(ctx, mock.RESTURL, connect.Options{Token: aichat.StaticToken(colleagueToken)})
	if err := errors.Join(err, mock.AddManager(colleagueToken, "night-desk")); err != nil {
		mock.Close()
		return nil, err
	}
	mock.FillLastMonth()
	mock.AddFault(mockserver.Fault{Action: mockserver.LoseReply, Command: "MngApproveAINotification", Skip: 2})
	return &demo{mock.RESTURL, mockserver.ManagerToken, mock, colleague, mock.FillQueue(5)[1].ID}, nil
}

func (d *demo) withColleague(ctx context.Context, decide decider) decider {
	return func(n aichat.Notification) (decision, error) {
		if n.ID == d.contested {
			rejection := aichat.RejectNotificationParams{NotificationID: n.ID, Reason: "The withdrawal was cancelled"}
			if _, err := d.colleague.Notifications.Reject(ctx, rejection); err != nil {
				return decision{}, err
			}
		}
		return decide(n)
	}
}

func (d *demo) close() {
	d.colleague.Close()
	d.mock.Close()
}
