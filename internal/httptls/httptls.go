// Package httptls finds the TLS settings of an HTTP transport, so that they are never silently dropped.
package httptls

import (
	"crypto/tls"
	"net/http"
	"reflect"
)

// HasSettings reports whether a transport is an [*http.Transport] with TLS settings of its own. The list of
// protocols does not count, because net/http sets that itself.
func HasSettings(transport http.RoundTripper) bool {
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
