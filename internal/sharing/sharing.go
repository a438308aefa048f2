// Package sharing lets a transport that serves many clients give them what they have in common.
//
// A client puts [Resources] in the context that it passes to Transport.Listen, and the transport
// fills them in before Listen returns. The context carries them through any wrappers of the transport
// or of the listener, which an optional interface would not survive.
package sharing

import (
	"context"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/router"
	"github.com/aichat/aichat/internal/throttle"
)

// Resources say where a client's streams get their events, and what limits their reads.
type Resources struct {
	Router  *router.Router
	Limiter *throttle.Limiter
	// Rewrite is set by a wrapper of the transport, for a shared router to apply to each event. Those
	// events do not pass through the listener, so a wrapper of the listener cannot change them.
	Rewrite func(*events.Envelope)
}

type key struct{}

// NewContext returns a context that carries f.
func NewContext(ctx context.Context, f *Resources) context.Context {
	return context.WithValue(ctx, key{}, f)
}

// From returns the resources that ctx carries. If the caller of Listen is not a client, changing the result
// has no effect.
func From(ctx context.Context) *Resources {
	if f, ok := ctx.Value(key{}).(*Resources); ok {
		return f
	}
	return new(Resources)
}
