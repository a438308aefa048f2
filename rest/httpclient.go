package rest

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/aichat/aichat/internal/httptransport"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/throttle"
)

// NewHTTPClient returns a client with the settings that a [Conn]'s own has, for many Conns to share through
// [Options.HTTPClient]. Its Transport is an [*http.Transport], on which TLSClientConfig and DialContext can
// be set for all of them.
func NewHTTPClient() *http.Client { return &http.Client{Transport: newTransport()} }

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         httptransport.Draining((&net.Dialer{Timeout: 10 * time.Second}).DialContext),
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 10 * time.Second},
		MaxIdleConnsPerHost: 256, // the default of 2 would dial anew for most concurrent calls
		IdleConnTimeout:     30 * time.Second,
	}
}

// transportFor returns a transport that honours all of the options, and whether it is the Conn's own.
func transportFor(o Options) (_ http.RoundTripper, owned bool, _ error) {
	var own *http.Transport
	if o.HTTPClient == nil {
		own = newTransport()
	} else {
		given := o.HTTPClient.Transport
		if given == nil {
			given = http.DefaultTransport
		}
		if o.TLS == nil && o.Dial == nil {
			return given, false, nil
		}
		shared, ok := given.(*http.Transport)
		if !ok {
			return nil, false, fmt.Errorf("TLS and Dial cannot be applied to HTTPClient's %T; set them on the http.Transport within it", given)
		}
		own = shared.Clone() // this also settles shared's TLS configuration, which can then be read
		if o.TLS != nil && o.TLS != shared.TLSClientConfig && httptransport.HasTLSSettings(own) {
			return nil, false, errors.New("both TLS and HTTPClient have TLS settings; give them in one place")
		}
	}
	if o.TLS != nil {
		own.TLSClientConfig = o.TLS.Clone() // net/http adds HTTP/2 to the one that it is given
	}
	if o.Dial != nil {
		own.DialContext = httptransport.Draining(o.Dial)
	}
	return own, true, nil
}

// An attemptTransport stands between retryablehttp and the real transport. It has no CloseIdleConnections,
// which the library would call after any failure, emptying a pool that other users share.
type attemptTransport struct{ next http.RoundTripper }

// RoundTrip removes the target of a redirect, so that the client returns the reply as it is. Following it
// would turn a POST into a GET, and could take the token elsewhere.
func (t attemptTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(req)
	if resp != nil {
		delete(resp.Header, "Location")
	}
	return resp, err
}

// limits keep the Conns that use one HTTP client from overloading one server.
type limits struct {
	budget retry.Budget
	polls  throttle.Limiter
}

// An http.Client has no place for our state, so that is kept here for as long as the client lives.
var sharedLimits sync.Map // from limitsKey to *limits

type limitsKey struct {
	client weak.Pointer[http.Client]
	host   string
}

func limitsFor(client *http.Client, host string) *limits {
	if client == nil {
		return new(limits)
	}
	key := limitsKey{weak.Make(client), host}
	l, existed := sharedLimits.LoadOrStore(key, new(limits))
	if !existed {
		runtime.AddCleanup(client, func(key limitsKey) { sharedLimits.Delete(key) }, key)
	}
	return l.(*limits)
}
