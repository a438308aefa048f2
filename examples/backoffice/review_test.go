package main

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

const approveCommand = "MngApproveAINotification"

func TestEachChoice(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	drafts := mock.FillQueue(6)
	out, err := backoffice(t, mock.TCPURL, mockserver.ManagerToken, "what?\nA\r\ne\nA better text.\nr\n\nr\nWrong amount\ns\nq\na\n")
	require.NoError(t, err)
	assert.Contains(t, out, "2 approved, 1 rejected, 1 skipped")

	stored := mock.Snapshot().Notifications
	var states []aichat.NotificationState
	for _, n := range stored {
		states = append(states, n.State)
	}
	assert.Equal(t, []aichat.NotificationState{"sent", "sent", "rejected", "pending", "pending", "pending"}, states)
	assert.Equal(t, []string{drafts[0].Text, "A better text.", "Wrong amount"}, []string{stored[0].Text, stored[1].Text, stored[2].Reason})
}

func TestAQueueOfSeveralPages(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	mock.FillQueue(450)
	_, err := backoffice(t, mock.RESTURL, mockserver.ManagerToken, strings.Repeat("a\n", 500))
	require.NoError(t, err)
	assert.Equal(t, mockserver.Tally{Arrived: 450, Done: 450}, mock.Tally(approveCommand))
}

func TestOnlyWhatIsPendingIsOffered(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{Hooks: mockserver.Hooks{Request: ignoreFilters}})
	mock.FillQueue(2)
	for range 2 {
		_, err := backoffice(t, mock.TCPURL, mockserver.ManagerToken, "a\n")
		require.NoError(t, err)
	}
	assert.Equal(t, mockserver.Tally{Arrived: 2, Done: 2}, mock.Tally(approveCommand))
}

func TestAnOverlongEditSendsNothing(t *testing.T) {
	mock := mockserver.Start(t, mockserver.Options{})
	mock.FillQueue(1)
	_, err := backoffice(t, mock.RESTURL, mockserver.ManagerToken, "e\n"+strings.Repeat("x", 70_000)+"\na\n")
	require.ErrorIs(t, err, bufio.ErrTooLong)
	assert.Zero(t, mock.Tally(approveCommand))
}

func TestADraftCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	_, err := newPrompt(strings.NewReader(""), &out).decide(aichat.Notification{Channel: "sms\n\x1b[2J", Text: "Hello\x1b[2K\r\n  approved"})
	require.NoError(t, err)
	assert.NotContains(t, out.String(), "\x1b")
	assert.Contains(t, out.String(), "\n  |   approved\n")
}

func TestAnApprovalThatGoesWrong(t *testing.T) {
	timeout := mockserver.Fault{Action: mockserver.Fail, Command: approveCommand, Status: http.StatusGatewayTimeout, Token: mockserver.ManagerToken}
	lost := mockserver.Fault{Action: mockserver.LoseReply, Command: approveCommand}
	unreadable := mockserver.Fault{Action: mockserver.Fail, Command: "MngGetAINotificationsByFilter", Skip: 1, Count: 4}
	rejects := func(t *testing.T, colleague *aichat.Client, id string) {
		_, err := colleague.Notifications.Reject(t.Context(), aichat.RejectNotificationParams{NotificationID: id, Reason: "No"})
		require.NoError(t, err)
	}
	edits := func(t *testing.T, colleague *aichat.Client, id string) {
		_, err := colleague.Notifications.Approve(t.Context(), aichat.ApproveNotificationParams{NotificationID: id, Text: "Other"})
		require.NoError(t, err)
	}

	for name, c := range map[string]struct {
		colleague func(*testing.T, *aichat.Client, string)
		faults    []mockserver.Fault
		want      string
	}{
		"a colleague was first":  {rejects, nil, "decided by a colleague: rejected, reviewed by night-desk (No)"},
		"the reply is lost":      {nil, []mockserver.Fault{lost}, "approved: the reply was lost, but the record says sent"},
		"both":                   {rejects, []mockserver.Fault{timeout}, "decided by a colleague: the reply was lost, but the record says rejected"},
		"another text went out":  {edits, []mockserver.Fault{timeout}, "decided by a colleague: the reply was lost, but the record says sent"},
		"it never arrived":       {nil, []mockserver.Fault{timeout}, "unsettled: the reply was lost, and it is still pending"},
		"the record is not read": {nil, []mockserver.Fault{lost, unreadable}, "unsettled: the reply was lost, and the record cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				mock := mockserver.Start(t, mockserver.Options{InMemory: true})
				require.NoError(t, mock.AddManager("colleague", "night-desk"))
				mock.FillQueue(1)
				for _, fault := range c.faults {
					mock.AddFault(fault)
				}

				var out strings.Builder
				var before int
				err := review(t.Context(), inMemory(t, mock, mockserver.ManagerToken), func(n aichat.Notification) (decision, error) {
					if c.colleague != nil {
						c.colleague(t, inMemory(t, mock, "colleague"), n.ID)
					}
					before = mock.Tally(approveCommand).Arrived
					return decision{action: approve}, nil
				}, &out)

				assert.Contains(t, out.String(), c.want)
				assert.Equal(t, strings.HasPrefix(c.want, "unsettled"), err != nil, err)
				assert.Equal(t, before+1, mock.Tally(approveCommand).Arrived, "a decision is sent once")
			})
		})
	}
}

func inMemory(t *testing.T, mock *mockserver.Server, token string) *aichat.Client {
	conn, err := tcp.Dial(t.Context(), mock.TCPURL, tcp.Options{Token: aichat.StaticToken(token), Dial: mock.Dial})
	require.NoError(t, err)
	client := aichat.New(conn, aichat.Options{})
	t.Cleanup(func() { client.Close() })
	return client
}
