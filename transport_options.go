package aichat

import "time"

// A Backoff is a delay that starts at Min and doubles up to Max. In options, a field that
// is not set takes the default that is named there.
type Backoff struct {
	Min, Max time.Duration
	// Jitter moves each delay up or down at random, by at most this share of it, so that
	// many clients do not act in step. A negative value turns that off.
	Jitter float64
}

// A RetryPolicy says how a transport sends a request again. Which requests may be sent
// again at all is fixed by the command's [RetryClass].
type RetryPolicy struct {
	// Attempts is the most times that a request is sent. The default is 4.
	Attempts int
	// Backoff is the pause between attempts. The default is 100 ms to 2 s, ±50%.
	Backoff Backoff
	// ReplyTimeout is the least time to wait for a reply before suspecting that it was
	// lost. The wait is longer while the server's replies are slow. If the connection
	// gives evidence of a loss, a copy of the request is sent, and a late reply to the
	// original still counts. The default is 5 s.
	ReplyTimeout time.Duration
	// MaxRetryAfter is the longest Retry-After to wait out. A longer one ends the call
	// with an error that carries it. The default is 5 s.
	MaxRetryAfter time.Duration
}

// A Keepalive says how a connection is watched and brought back.
type Keepalive struct {
	// PingAfter is the silence after which the server is pinged. The default is 15 s.
	PingAfter time.Duration
	// Timeout limits the wait for a ping's answer, a dial or a write. The default is 10 s.
	Timeout time.Duration
	// Reconnect is the pause before dialling again. It starts over once a connection has
	// lasted 30 s. The default is 500 ms to 15 s, ±50%.
	Reconnect Backoff
}
