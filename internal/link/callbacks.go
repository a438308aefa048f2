package link

import (
	"sync"
	"sync/atomic"
)

// When the queue reaches either of these limits, its oldest callback is dropped.
const (
	maxCallbacks     = 1024
	maxCallbackBytes = 16 << 20
)

// A callbackQueue runs users' code in order, away from the socket's reader. It has a
// goroutine only while there is something to run.
type callbackQueue struct {
	dropped atomic.Uint64

	mu      sync.Mutex
	queue   []callback
	bytes   int
	running bool
}

type callback struct {
	run  func()
	size int
}

func (c *callbackQueue) add(size int, run func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) >= maxCallbacks || len(c.queue) > 0 && c.bytes+size > maxCallbackBytes {
		c.pop()
		c.dropped.Add(1)
	}
	c.queue, c.bytes = append(c.queue, callback{run, size}), c.bytes+size
	if !c.running {
		c.running = true
		go c.drain()
	}
}

func (c *callbackQueue) pop() func() {
	next := c.queue[0]
	c.queue[0] = callback{}
	c.queue, c.bytes = c.queue[1:], c.bytes-next.size
	return next.run
}

func (c *callbackQueue) drain() {
	c.mu.Lock()
	for len(c.queue) > 0 {
		run := c.pop()
		c.mu.Unlock()
		run()
		c.mu.Lock()
	}
	c.queue, c.running = nil, false
	c.mu.Unlock()
}
