package listener

import (
	"slices"
	"sync"

	"github.com/aichat/aichat/mockserver/internal/module"
)

// A Registry knows the open connections, and whose events each one gets.
type Registry struct {
	mu          sync.Mutex
	conns       map[*Conn]bool
	subscribers map[module.Owner][]*Conn // a slice is replaced and never changed, so it can be used unlocked
}

func (r *Registry) add(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.conns[c] = true
}

func (r *Registry) remove(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.conns, c)
	r.unsubscribeAll(c)
}

func (r *Registry) setTransport(c *Conn, transport string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.transport = transport
}

// Authorize records that a connection has presented a valid token. With
// subscribe, it gets the owner's events from now on.
func (r *Registry) Authorize(c *Conn, token string, who module.Owner, subscribe bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The token is checked again under this lock, in case it has just been revoked.
	if !r.conns[c] || !c.group.State().Grants(token, who) {
		return
	}
	if c.tokens == nil {
		c.tokens, c.subscriptions, c.firstOwner = map[string]bool{}, map[module.Owner][]string{}, who
	}
	c.tokens[token] = true
	if !subscribe || slices.Contains(c.subscriptions[who], token) {
		return
	}
	if c.subscriptions[who] == nil {
		r.subscribers[who] = append(slices.Clip(r.subscribers[who]), c)
	}
	c.subscriptions[who] = append(c.subscriptions[who], token)
}

// unsubscribe makes a connection forget some of its tokens for an owner. Once
// it has none left, it gets no more of that owner's events. It needs the lock.
func (r *Registry) unsubscribe(c *Conn, who module.Owner, forget func(token string) bool) {
	c.subscriptions[who] = slices.DeleteFunc(c.subscriptions[who], forget)
	if len(c.subscriptions[who]) > 0 {
		return
	}
	delete(c.subscriptions, who)
	r.subscribers[who] = slices.DeleteFunc(slices.Clone(r.subscribers[who]), func(other *Conn) bool { return other == c })
	if len(r.subscribers[who]) == 0 {
		delete(r.subscribers, who)
	}
}

// unsubscribeAll ends a connection's events, but for those of the owners in keep. It needs the lock.
func (r *Registry) unsubscribeAll(c *Conn, keep ...module.Owner) {
	for who := range c.subscriptions {
		r.unsubscribe(c, who, func(string) bool { return !slices.Contains(keep, who) })
	}
}

// switchTo makes a connection get the events of one owner alone.
func (r *Registry) switchTo(c *Conn, token string, who module.Owner) {
	r.Authorize(c, token, who, true)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsubscribeAll(c, who)
}

// Revoke ends the owners' events on the connections that get them by that token alone.
func (r *Registry) Revoke(token string, owners []module.Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, who := range owners {
		for _, c := range r.subscribers[who] {
			r.unsubscribe(c, who, func(other string) bool { return other == token })
		}
	}
}

// Reset closes the connections that a fault has silenced or muted, and ends the
// events that the others get by tokens that are no longer valid.
func (r *Registry) Reset(tokens *module.Tokens) {
	r.cut((*Conn).impaired)
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.conns {
		for who := range c.subscriptions {
			r.unsubscribe(c, who, func(token string) bool { return !tokens.Grants(token, who) })
		}
	}
}

func (r *Registry) subscribersOf(who module.Owner, firstIdentityOnly bool) []*Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if firstIdentityOnly {
		return slices.DeleteFunc(slices.Clone(r.subscribers[who]), func(c *Conn) bool { return c.transport == TCP && c.firstOwner != who })
	}
	return r.subscribers[who]
}

func (r *Registry) matching(match func(*Conn) bool) (conns []*Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.conns {
		if match(c) {
			conns = append(conns, c)
		}
	}
	return conns
}

func (r *Registry) cut(match func(*Conn) bool) {
	for _, c := range r.matching(match) {
		c.Close()
		c.Abort()
	}
}

// Cut closes the connections that have used one of the tokens, or all if none is given.
func (r *Registry) Cut(tokens []string) {
	r.cut(func(c *Conn) bool {
		used := slices.ContainsFunc(tokens, func(token string) bool { return c.tokens[token] })
		return c.transport != "" && (used || len(tokens) == 0)
	})
}

// Count returns how many connections of a transport are open.
func (r *Registry) Count(transport string) int {
	return len(r.matching(func(c *Conn) bool { return c.transport == transport }))
}
