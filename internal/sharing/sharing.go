// Package sharing lets a transport that serves many clients give them what they have in common.
//
// A client puts a [Feed] in the context that it passes to Transport.Listen, and the transport
// fills it in before Listen returns. The context carries it through any wrappers of the transport
// or of the listener, which an optional interface would not survive.
package sharing

import (
	"context"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/router"
	"github.com/aichat/aichat/internal/throttle"
)

// A Feed is where a client's streams get their events, and what limits their reads.
type Feed struct {
	Router  *router.Router
	Limiter *throttle.Limiter
	// Rewrite, if it is set, changes each event on its way from the router to a stream. The events of
	// a shared router do not pass through the listener, so a wrapper of the listener cannot do that.
	Rewrite func(*events.Envelope)
}

type key struct{}

// NewContext returns a context that carries f.
func NewContext(ctx context.Context, f *Feed) context.Context {
	return context.WithValue(ctx, key{}, f)
}

// From returns the feed that ctx carries. If the caller of Listen is not a client, changing the result
// has no effect.
func From(ctx context.Context) *Feed {
	if f, ok := ctx.Value(key{}).(*Feed); ok {
		return f
	}
	return new(Feed)
}
