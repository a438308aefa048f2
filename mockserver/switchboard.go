package mockserver

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A switchboard knows the open links, and whose events each one gets.
type switchboard struct {
	dropped atomic.Int64 // events, for links that fell behind

	mu       sync.Mutex
	links    map[*link]struct{}
	audience map[owner][]*link // a slice is replaced, never changed
	down     bool
}

func (b *switchboard) add(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.links == nil {
		b.links, b.audience = map[*link]struct{}{}, map[owner][]*link{}
	}
	b.links[l] = struct{}{}
}

func (b *switchboard) remove(l *link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.links, l)
	for who := range l.heard {
		b.leave(l, who)
	}
}

func (b *switchboard) leave(l *link, who owner) {
	delete(l.heard, who)
	b.audience[who] = slices.DeleteFunc(slices.Clone(b.audience[who]), func(other *link) bool { return other == l })
	if len(b.audience[who]) == 0 {
		delete(b.audience, who)
	}
}

func (b *switchboard) setDown(down bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = down
}

// claim records what a link is used for, and reports whether that is served.
func (b *switchboard) claim(l *link, transport Transport) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	l.transport = transport
	return !b.down
}

// present records a good token on a link. With listen, the link gets its
// owner's events from now on.
func (b *switchboard) present(l *link, token string, who owner, listen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.record(l, token, who, listen)
}

// switchTo makes a link get the events of one owner alone.
func (b *switchboard) switchTo(l *link, token string, who owner) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for other := range l.heard {
		b.leave(l, other)
	}
	b.record(l, token, who, true)
}

func (b *switchboard) record(l *link, token string, who owner, listen bool) {
	// The token is checked again under this lock, which a revocation takes last.
	m := l.server.current.Load()
	if _, open := b.links[l]; !open || !m.grants(token, who) {
		return
	}
	if l.tokens == nil {
		l.tokens, l.heard, l.first = map[string]struct{}{}, map[owner][]string{}, who
	}
	l.tokens[token] = struct{}{}
	if !listen || slices.Contains(l.heard[who], token) {
		return
	}
	if l.heard[who] == nil {
		b.audience[who] = append(slices.Clip(b.audience[who]), l)
	}
	l.heard[who] = append(l.heard[who], token)
}

// revoke ends the events of some owners on the links that get them only by one token.
func (b *switchboard) revoke(token string, owners []owner) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, who := range owners {
		for _, l := range b.audience[who] {
			b.dropTokens(l, who, func(other string) bool { return other == token })
		}
	}
}

// keepOnly ends the events that links get by tokens that are no longer valid.
func (b *switchboard) keepOnly(valid func(token string, who owner) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.links {
		for who := range l.heard {
			b.dropTokens(l, who, func(token string) bool { return !valid(token, who) })
		}
	}
}

func (b *switchboard) dropTokens(l *link, who owner, drop func(token string) bool) {
	l.heard[who] = slices.DeleteFunc(l.heard[who], drop)
	if len(l.heard[who]) == 0 {
		b.leave(l, who)
	}
}

func (b *switchboard) listeners(who owner, firstIdentityOnly bool) []*link {
	b.mu.Lock()
	defer b.mu.Unlock()
	if firstIdentityOnly {
		return slices.DeleteFunc(slices.Clone(b.audience[who]), func(l *link) bool { return l.transport == TCP && l.first != who })
	}
	return b.audience[who]
}

func (b *switchboard) matching(match func(*link) bool) (links []*link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for l := range b.links {
		if match(l) {
			links = append(links, l)
		}
	}
	return links
}

func (b *switchboard) cut(match func(*link) bool) {
	for _, l := range b.matching(match) {
		l.Close()
		l.Abort()
	}
}

// used is called with the switchboard locked.
func (l *link) used(tokens []string) bool {
	return slices.ContainsFunc(tokens, func(token string) bool {
		_, ok := l.tokens[token]
		return ok
	})
}

// feed is the transport of a link that gets events.
func (l *link) feed() Transport {
	if l.socket != nil {
		return WebSocket
	}
	return TCP
}

func (b *switchboard) count() map[Transport]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := map[Transport]int{}
	for l := range b.links {
		if l.transport != "" {
			counts[l.transport]++
		}
	}
	return counts
}
