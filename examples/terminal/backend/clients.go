package backend

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
)

// clients holds one [aichat.Client] for each trader who is active, whatever the
// number of their tabs and sessions. Sharing it is what lets a reloaded page
// attach to the text so far.
type clients struct {
	config  Config
	dialing context.Context
	stop    context.CancelFunc

	mu      sync.Mutex
	byLogin map[int64]*lease
}

// A lease keeps a trader's client open while it has holders.
type lease struct {
	client *aichat.Client // set by dial
	dial   func() error   // runs once; other callers wait for it
	pool   *clients
	login  int64
	// newest is the latest sign-in. Its token may have replaced an earlier one.
	newest atomic.Pointer[session]

	holders int // guarded by pool.mu, as is idle
	idle    *time.Timer
}

func newClients(config Config) *clients {
	dialing, stop := context.WithCancel(context.Background())
	return &clients{config: config, dialing: dialing, stop: stop, byLogin: map[int64]*lease{}}
}

// acquire returns the client of a session's trader, which the caller must release.
func (c *clients) acquire(s *session) (*lease, error) {
	c.mu.Lock()
	if c.byLogin == nil {
		c.mu.Unlock()
		return nil, aichat.ErrClosed
	}
	l := c.byLogin[s.account.Login]
	if l == nil {
		l = c.newLease(s.account)
		c.byLogin[l.login] = l
	}
	if newest := l.newest.Load(); newest == nil || s.began.After(newest.began) {
		l.newest.Store(s)
	}
	l.holders++
	c.mu.Unlock()

	// Outside the lock, so that one trader's slow dial holds up nobody else.
	if err := l.dial(); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.forget(l)
		return nil, err
	}
	return l, nil
}

func (c *clients) newLease(account Account) *lease {
	l := &lease{pool: c, login: account.Login}
	account.Token = func(ctx context.Context) (string, error) { return l.newest.Load().account.Token(ctx) }
	l.dial = sync.OnceValue(func() error {
		transport, err := c.config.Dial(c.dialing, account)
		if err == nil {
			l.client = aichat.New(transport, aichat.Options{Logger: c.config.Logger})
		}
		return err
	})
	return l
}

// forget reports whether l was still its trader's lease. The caller holds the lock.
func (c *clients) forget(l *lease) bool {
	current := c.byLogin[l.login] == l
	if current {
		delete(c.byLogin, l.login)
	}
	return current
}

func (c *clients) close() {
	c.stop()
	c.mu.Lock()
	leases := c.byLogin
	c.byLogin = nil
	c.mu.Unlock()
	for _, l := range leases {
		if l.dial() == nil {
			l.client.Close()
		}
	}
}

// hold adds a holder, for work that outlives the request.
func (l *lease) hold() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.holders++
}

func (l *lease) release() {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	l.holders--
	if l.idle == nil {
		l.idle = time.AfterFunc(l.pool.config.IdleTimeout, l.closeIfUnused)
	} else {
		l.idle.Reset(l.pool.config.IdleTimeout)
	}
}

func (l *lease) closeIfUnused() {
	l.pool.mu.Lock()
	unused := l.holders == 0 && l.pool.forget(l)
	l.pool.mu.Unlock()
	if unused {
		l.client.Close()
	}
}
