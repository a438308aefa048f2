package tcp

import (
	"context"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/sharing"
)

// UserOptions say who one of a connection's users is. See [Options] for their meaning.
type UserOptions struct {
	Token aichat.TokenSource
	Login int64
}

// User returns a transport for one user of a shared connection, to pass to [aichat.New].
// Closing it ends that user's calls, and leaves the connection open.
//
// The user's client gets the events only of runs that the server has let that user start or
// read. We assume that the server sends a user's events to a connection that has carried
// their token. If it does not, their answers come by polling.
func (c *Conn) User(options UserOptions) aichat.Transport {
	u := &user{conn: c, token: options.Token, login: options.Login}
	u.ctx, u.cancel = context.WithCancel(c.self.ctx)
	return u
}

// A user is one identity on a connection.
type user struct {
	conn   *Conn
	token  aichat.TokenSource
	login  int64
	ctx    context.Context // ends when the user or the connection is closed
	cancel context.CancelFunc
}

// Listen passes no event to the listener, because the connection carries other users' events too. The
// client takes the events of its own runs from the connection's router.
func (u *user) Listen(ctx context.Context, _ aichat.Listener) (stop func()) {
	shared := sharing.From(ctx)
	shared.Router, shared.Limiter = u.conn.usersRouter(), &u.conn.polls
	shared.Router.SetRewrite(shared.Rewrite)
	return func() {}
}

func (u *user) Close() error {
	u.cancel()
	u.conn.endCalls()
	return nil
}
