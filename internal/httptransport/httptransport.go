// Package httptransport has what packages rest and connect both need to set up an HTTP transport.
package httptransport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"reflect"
	"syscall"
)

// HasTLSSettings reports whether a transport is an [*http.Transport] with TLS settings of its own. The list
// of protocols does not count, because net/http sets that itself.
func HasTLSSettings(transport http.RoundTripper) bool {
	t, ok := transport.(*http.Transport)
	if !ok {
		return false
	}
	t = t.Clone()                                    // reading the original's configuration would race with its first use
	if t.DialTLSContext != nil || t.DialTLS != nil { //nolint:staticcheck // a caller may still use it
		return true
	}
	config := t.TLSClientConfig
	return config != nil && !reflect.DeepEqual(config, (&tls.Config{NextProtos: config.NextProtos}).Clone())
}

// A DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// Draining makes a dialer's connections hide a failed write, so that net/http reads all that has come
// before it learns of the failure, by reading. It would otherwise drop an HTTP/2 connection at once, with
// the replies and the GOAWAY that tell which requests the server took.
func Draining(dial DialFunc) DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return drainingConn{conn}, nil
	}
}

type drainingConn struct{ net.Conn }

func (c drainingConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) { // reading ends after either
		return len(p), nil
	}
	return n, err
}
