package connect

import (
	"context"
	"sync"
	"time"

	"github.com/aichat/aichat"
)

const (
	// maxFollowed bounds the streams that one user's client follows with no reader.
	maxFollowed = 32
	// followTimeout bounds how long such a stream is followed.
	followTimeout = 10 * time.Minute
)

// A Lease keeps a user's client open until it is released.
type Lease struct {
	// Client shares its connection and its streams with all of the user's requests. Do not close it.
	// Its calls carry the token that the lease was acquired with and, once the server refuses that,
	// the user's newest.
	Client *aichat.Client

	pool     *Pool
	entry    *entry
	released sync.Once
}

// Release gives the client back. Further calls do nothing.
func (l *Lease) Release() { l.released.Do(func() { l.pool.release(l.entry) }) }

// Follow takes over a stream whose reader has left, and closes it when its run
// ends or after 10 minutes. Until then [aichat.ChatService.Attach] starts with
// the text so far. Call it in place of the stream's Close, before Release.
func (l *Lease) Follow(stream *aichat.Stream) {
	p, e := l.pool, l.entry
	p.mu.Lock()
	if e.leases == 0 || e.followed == maxFollowed {
		p.mu.Unlock()
		stream.Close()
		return
	}
	e.followed++
	own := p.lend(e)
	p.mu.Unlock()

	go func() {
		defer own.Release()
		ctx, cancel := context.WithTimeout(p.ctx, followTimeout)
		defer cancel()
		_, _ = stream.Result(ctx) // the server stores the outcome
		stream.Close()
		p.mu.Lock()
		e.followed--
		p.mu.Unlock()
	}()
}
