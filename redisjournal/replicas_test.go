package redisjournal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/redistest"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/redisjournal"
	"github.com/aichat/aichat/tcp"
)

func TestAReloadOnAnotherReplica(t *testing.T) {
	for name, redisDies := range map[string]bool{"goes on live": false, "polls once Redis has died": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, store, server := t.Context(), redistest.New(t), mockserver.Start(t, mockserver.Options{})
			replica := func(token string) *aichat.Client {
				conn, err := tcp.Dial(ctx, server.TCPURL, tcp.Options{Token: aichat.StaticToken(token)})
				require.NoError(t, err)
				client := aichat.New(conn, aichat.Options{Journal: newJournal(t, newClient(t, store), redisjournal.Options{})})
				t.Cleanup(func() { _ = client.Close() })
				return client
			}
			script := server.AddScript(mockserver.Script{Deltas: []string{"You have ", "3 open ", "positions."}, HoldAfter: new(2)})
			asker := replica(mockserver.ClientToken)
			conversation, err := asker.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
			require.NoError(t, err)
			asked, err := asker.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: "?"})
			require.NoError(t, err)
			defer asked.Close()

			// The run is held, and the server stores no partial text, so this text is the journal's.
			reloaded, err := replica(mockserver.ClientToken).Chat.Attach(ctx, asked.RunID())
			require.NoError(t, err)
			defer reloaded.Close()
			shown, gaps := "", 0
			for event, err := range reloaded.Events(ctx) {
				require.NoError(t, err)
				switch event := event.(type) {
				case events.Gap:
					gaps++
				case events.Delta:
					shown += event.Text
					if shown == "You have 3 open " {
						_, err := replica(mockserver.Client2Token).Chat.Attach(ctx, asked.RunID())
						require.Error(t, err, "another user may not attach")
						if redisDies {
							store.Kill()
						}
						script.Release()
					}
				}
			}
			assert.Equal(t, "You have 3 open positions.", shown)
			if !redisDies {
				assert.Zero(t, gaps)
			}
			run, err := asked.Result(ctx)
			require.NoError(t, err)
			assert.Equal(t, shown, run.Content)
		})
	}
}
