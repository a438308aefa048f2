package tcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
)

const (
	// kernelBufferSize is a write that an empty socket buffer takes without blocking.
	kernelBufferSize = 4 << 10
	// maxBatch is the size at which waiting frames stop being joined into one write.
	maxBatch = 64 << 10
)

// Dial connects to tls://host:port or tcp://host:port. It fails if the first attempt does, and
// ctx covers only that attempt. A refused token shows at the first call.
func Dial(ctx context.Context, url string, options Options) (*Conn, error) {
	d, err := newDialer(url, options)
	if err != nil {
		return nil, fmt.Errorf("aichat: %w", err)
	}
	if err := d.connect(ctx); err != nil {
		d.conn.Close()
		return nil, fmt.Errorf("aichat: %w", err)
	}
	return d.conn, nil
}

// A dialer gives a Conn its sessions, over sockets that it opens.
type dialer struct {
	conn    *Conn
	address string
	dial    func(ctx context.Context, network, address string) (net.Conn, error)
	tls     *tls.Config // nil for tcp://
}

func newDialer(url string, options Options) (*dialer, error) {
	u, err := link.ParseTCPURL(url, options.TLS != nil)
	if err != nil {
		return nil, err
	}
	d := &dialer{conn: newConn(options), address: u.Host, dial: options.Dial}
	if d.dial == nil {
		d.dial = new(net.Dialer).DialContext
	}
	if u.Scheme == "tls" {
		d.tls = cmp.Or(options.TLS.Clone(), &tls.Config{})
		d.tls.ServerName = cmp.Or(d.tls.ServerName, u.Hostname())
	}
	return d, nil
}

// connect opens a socket and begins a session on it.
func (d *dialer) connect(ctx context.Context) error {
	c := d.conn
	ctx, cancel := context.WithTimeout(ctx, c.link.Keepalive.Timeout)
	defer cancel()
	token, err := link.Token(ctx, c.self.token)
	if err != nil {
		return err
	}
	raw, err := d.dial(ctx, "tcp", d.address)
	if err != nil {
		return fmt.Errorf("no connection to %s: %w", d.address, err)
	}
	sock := &socket{conn: c, raw: raw, stream: raw}
	if d.tls != nil {
		secure := tls.Client(raw, d.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			raw.Close()
			return fmt.Errorf("no TLS connection to %s: %w", d.address, err)
		}
		sock.stream = secure
	}

	sock.session = &session{wire: sock, batchSize: maxBatch}
	if _, ok := raw.(*net.TCPConn); ok {
		sock.session.inlineSize = kernelBufferSize
	}
	// We assume that the server learns whose events to send from a request's token.
	if c.self.token != nil || c.hasStranded() {
		sock.sendPing(token)
	}
	c.link.Report(aichat.ConnState{Status: aichat.StatusConnected})
	c.beginSession(sock.session, d.reconnect)
	go sock.read()
	return nil
}

// reconnect dials until it succeeds or the Conn is closed.
func (d *dialer) reconnect(cause error) {
	c := d.conn
	for c.link.WaitToReconnect(c.self.ctx, cause) {
		cause = d.connect(c.self.ctx)
		if cause == nil {
			return
		}
		c.mu.Lock()
		c.trouble = cause
		c.mu.Unlock()
	}
}
