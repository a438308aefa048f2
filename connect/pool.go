package connect

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aichat/aichat"
)

// ErrPoolFull means that a [Pool] holds [PoolOptions.MaxUsers] clients, and
// that all of them are in use.
var ErrPoolFull = errors.New("aichat: the pool is full")

// PoolOptions configure a [Pool]. The zero value is right for most programs.
type PoolOptions struct {
	// Connect configures every user's transport. Its Token is not used.
	Connect Options
	// Client configures every user's client.
	Client aichat.Options
	// MaxUsers bounds the number of clients. At the bound, the client that has
	// been idle longest makes room for a new one. The default is 10,000.
	MaxUsers int
	// IdleTimeout is how long a client stays open with no lease. The default is
	// 5 minutes.
	IdleTimeout time.Duration
	// Connections is the number of TCP connections that all users share. Zero
	// gives each user a connection of their own. It has no effect over REST.
	Connections int
}

// A User is someone on whose behalf a program talks to the module.
type User struct {
	// ID names the user across tokens, so that a new token reaches the client
	// that is following their answers. It must come from the program's own
	// sign-in, never from the request alone. If it is empty, each token is a
	// user of its own.
	ID string
	// Token is the user's platform token.
	Token string
	// Login is the account, which a customer's token needs. The default is
	// [Options.Login].
	Login int64
}

// userKey identifies a client. Either id or token is empty.
type userKey struct {
	id, token string
	login     int64
}

func (u User) key() userKey {
	if u.ID == "" {
		return userKey{token: u.Token, login: u.Login}
	}
	return userKey{id: u.ID, login: u.Login}
}

// A Pool holds one client for each active user. It is safe for concurrent use.
//
// The server must accept a token before the pool lends a client for it, so a
// made-up token takes no room in the pool and does not affect a real user. A
// client uses its user's newest token, and an earlier one if that is revoked.
type Pool struct {
	options PoolOptions
	dial    DialFunc
	checks  chan struct{}   // a semaphore for token checks
	ctx     context.Context // ends when the pool is closed
	cancel  context.CancelFunc
	leases  sync.WaitGroup // never rises from zero once draining is set

	closeShared func() error // closes what the users' transports share; may be nil
	closeOnce   func() error

	mu       sync.Mutex
	entries  map[userKey]*entry
	opening  map[User]*opening
	idle     list.List // of *entry, the longest idle first
	draining bool
}

// An entry is one user's client.
type entry struct {
	key    userKey
	client *aichat.Client
	tokens *userTokens

	// Pool.mu guards these.
	leases, followed int
	idle             *list.Element // nil while it has leases
	idleTimer        *time.Timer
}

// An opening is the first use of a user's client, which their other requests wait for.
type opening struct {
	done chan struct{}
	err  error // nil if those who wait should look again
}

// NewPoolWith returns a pool whose transports come from dial, such as the users
// of a connection that the program holds. Of the options Connect and Connections it
// uses only the default login, so dial must apply any profile.
func NewPoolWith(dial DialFunc, options PoolOptions) (*Pool, error) {
	if options.MaxUsers < 0 || options.IdleTimeout < 0 || options.Connections < 0 {
		return nil, errors.New("aichat: a pool's MaxUsers, IdleTimeout and Connections must not be negative")
	}
	options.MaxUsers = cmp.Or(options.MaxUsers, 10_000)
	options.IdleTimeout = cmp.Or(options.IdleTimeout, 5*time.Minute)
	p := &Pool{
		options: options, dial: dial, checks: make(chan struct{}, maxTokenChecks),
		entries: map[userKey]*entry{}, opening: map[User]*opening{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.closeOnce = sync.OnceValue(p.close)
	return p, nil
}

// Acquire lends the user's client, which it makes on first use. The caller must
// release the lease. A token that the server refuses gives an error that matches
// [aichat.ErrUnauthorized], and a pool that is shutting down gives [aichat.ErrClosed].
func (p *Pool) Acquire(ctx context.Context, user User) (*Lease, error) {
	user.Token = strings.TrimSpace(user.Token)
	if err := checkTokenForm(user.Token); err != nil {
		return nil, err
	}
	user.Login = cmp.Or(user.Login, p.options.Connect.Login)
	lease, err := p.findOrOpen(ctx, user)
	if err != nil {
		return nil, err
	}
	if err := p.authorize(ctx, lease.entry, user.Token); err != nil {
		lease.Release()
		return nil, err
	}
	lease.Client = lease.entry.client.With(prefer(user.Token))
	return lease, nil
}

func (p *Pool) findOrOpen(ctx context.Context, user User) (*Lease, error) {
	for {
		p.mu.Lock()
		if p.draining {
			p.mu.Unlock()
			return nil, errPoolClosed
		}
		if e := p.entries[user.key()]; e != nil {
			defer p.mu.Unlock()
			return p.lend(e), nil
		}
		// Only requests with the same token wait for one another, so that a bad
		// token can neither delay nor fail a good one.
		first, waiting := p.opening[user]
		if !waiting {
			first = &opening{done: make(chan struct{})}
			p.opening[user] = first
		}
		p.mu.Unlock()

		if !waiting {
			lease, err := p.open(ctx, user)
			if ctx.Err() == nil { // the others' contexts may still be alive
				first.err = err
			}
			p.mu.Lock()
			delete(p.opening, user)
			p.mu.Unlock()
			close(first.done)
			return lease, err
		}
		select {
		case <-first.done:
			if first.err != nil {
				return nil, first.err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

var errPoolClosed = fmt.Errorf("aichat: the pool is %w", aichat.ErrClosed)

// open makes a client, and adds it to the pool once the server has accepted its token.
func (p *Pool) open(ctx context.Context, user User) (*Lease, error) {
	e := &entry{key: user.key(), tokens: newUserTokens(user.Token)}
	options := p.options.Client
	options.Middleware = append(slices.Clone(options.Middleware), e.fallBack)
	err := p.withCheckSlot(ctx, func(ctx context.Context) error {
		transport, err := p.dial(ctx, e.tokens.source, user.Login)
		if err != nil {
			return err
		}
		e.client = aichat.New(transport, options)
		if err = e.check(ctx, user.Token); err != nil {
			e.client.Close()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	lease, surplus, err := p.admit(e)
	if surplus != nil {
		go surplus.client.Close() // which may wait for a WebSocket's closing handshake
	}
	return lease, err
}

// admit adds e to the pool, unless its user has a client by now. The caller
// must close the surplus entry, which is e or the one that made room for it.
func (p *Pool) admit(e *entry) (lease *Lease, surplus *entry, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.draining:
		return nil, e, errPoolClosed
	case p.entries[e.key] != nil:
		return p.lend(p.entries[e.key]), e, nil
	case len(p.entries) < p.options.MaxUsers:
	case p.idle.Len() == 0:
		return nil, e, ErrPoolFull
	default:
		surplus = p.idle.Front().Value.(*entry)
		p.remove(surplus)
	}
	p.entries[e.key] = e
	return p.lend(e), surplus, nil
}

// lend adds a lease. The caller holds the lock.
func (p *Pool) lend(e *entry) *Lease {
	p.endIdle(e)
	e.leases++
	p.leases.Add(1)
	return &Lease{Client: e.client, pool: p, entry: e}
}

func (p *Pool) release(e *entry) {
	defer p.leases.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	e.leases--
	if e.leases > 0 || p.entries[e.key] != e {
		return
	}
	position := p.idle.PushBack(e)
	e.idle = position
	e.idleTimer = time.AfterFunc(p.options.IdleTimeout, func() {
		p.mu.Lock()
		expired := e.idle == position // and not lent again while this waited for the lock
		if expired {
			p.remove(e)
		}
		p.mu.Unlock()
		if expired {
			e.client.Close()
		}
	})
}

// endIdle takes e off the idle list. The caller holds the lock.
func (p *Pool) endIdle(e *entry) {
	if e.idle != nil {
		p.idle.Remove(e.idle)
		e.idleTimer.Stop()
		e.idle, e.idleTimer = nil, nil
	}
}

// remove takes e out of the pool. The caller holds the lock.
func (p *Pool) remove(e *entry) {
	p.endIdle(e)
	delete(p.entries, e.key)
}

// Len returns the number of users who have a client.
func (p *Pool) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.entries)
}

// releaseGrace is how long a shutdown that has run out of time still waits for leases.
const releaseGrace = time.Second

// Shutdown refuses new leases, waits until all are released and the followed
// answers have ended, and closes the pool. If ctx ends first, it closes the pool
// then, and returns ctx's error. Before it does, it waits up to a second for the
// leases, so that their holders can tell their readers that an answer is not whole.
func (p *Pool) Shutdown(ctx context.Context) error {
	p.mu.Lock()
	p.draining = true
	p.mu.Unlock()
	drained := make(chan struct{})
	go func() {
		p.leases.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return p.Close()
	case <-ctx.Done():
	}
	err := errors.Join(ctx.Err(), p.Close())
	select {
	case <-drained:
	case <-time.After(releaseGrace):
	}
	return err
}

// Close closes every client at once. Runs go on at the server.
func (p *Pool) Close() error { return p.closeOnce() }

func (p *Pool) close() error {
	p.mu.Lock()
	p.draining = true
	entries := slices.Collect(maps.Values(p.entries))
	for _, e := range entries {
		p.remove(e)
	}
	p.mu.Unlock()
	p.cancel()

	// They close side by side, because each may wait for a WebSocket's closing handshake.
	errs := make([]error, len(entries))
	var group sync.WaitGroup
	for i, e := range entries {
		group.Go(func() { errs[i] = e.client.Close() })
	}
	group.Wait()
	if p.closeShared != nil {
		errs = append(errs, p.closeShared())
	}
	return errors.Join(errs...)
}
