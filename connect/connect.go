// Package connect opens the transport that a URL's scheme names, for programs
// that take the URL from their configuration. Packages tcp and rest have more
// options.
package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

// Options are those of [tcp.Options] and [rest.Options] by the same names.
type Options struct {
	Token     aichat.TokenSource
	TLS       *tls.Config
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	Logger    *slog.Logger
	OnState   func(aichat.ConnState)
	OnFrame   func(frame []byte)
	Retry     aichat.RetryPolicy
	Keepalive aichat.Keepalive

	// These have no meaning over TCP, which carries its own events.
	EventsURL  string
	Login      int64
	AuthScheme string
	Routes     map[string]aichat.Route
	HTTPClient *http.Client
}

// FromEnv reads AICHAT_URL, AICHAT_TOKEN and AICHAT_EVENTS_URL through getenv,
// which is [os.Getenv] outside tests. The URL is empty if no server is set. A
// URL or a token without the other is an error, so that a program which then
// falls back on the mock cannot pass its figures off as real ones.
func FromEnv(getenv func(string) string) (url string, o Options, err error) {
	url, token := strings.TrimSpace(getenv("AICHAT_URL")), strings.TrimSpace(getenv("AICHAT_TOKEN"))
	switch {
	case (url == "") != (token == ""):
		return "", o, errors.New("aichat: set both AICHAT_URL and AICHAT_TOKEN, or neither")
	case url == "":
		return "", o, nil
	}
	return url, Options{Token: aichat.StaticToken(token), EventsURL: getenv("AICHAT_EVENTS_URL")}, Check(url)
}

// Check returns an error unless url has a scheme that [Dial] knows. None is
// ever assumed, so that sending a token in the clear is always a choice.
func Check(url string) error {
	_, err := isREST(url)
	return err
}

func isREST(url string) (bool, error) {
	const want = "start it with tls:// or https://, or with tcp:// or http:// to send the token unencrypted"
	scheme, _, ok := strings.Cut(strings.ToLower(url), "://")
	switch {
	case !ok:
		return false, errors.New("aichat: the URL has no scheme: " + want)
	case scheme == "tcp", scheme == "tls":
		return false, nil
	case scheme == "http", scheme == "https":
		return true, nil
	}
	return false, fmt.Errorf("aichat: the URL's scheme is %.12q: %s", scheme, want)
}

// Dial is [tcp.Dial] for tls:// and tcp://, and [rest.New] for https:// and http://.
func Dial(ctx context.Context, url string, o Options) (aichat.Transport, error) {
	switch overREST, err := isREST(url); {
	case err != nil:
		return nil, err
	case overREST:
		return transport(rest.New(url, rest.Options{
			Token: o.Token, TLS: o.TLS, Dial: o.Dial, Logger: o.Logger, OnState: o.OnState, OnFrame: o.OnFrame, Retry: o.Retry, Keepalive: o.Keepalive,
			EventsURL: o.EventsURL, Login: o.Login, AuthScheme: o.AuthScheme, Routes: o.Routes, HTTPClient: o.HTTPClient,
		}))
	}
	return transport(tcp.Dial(ctx, url, tcp.Options{
		Token: o.Token, TLS: o.TLS, Dial: o.Dial, Logger: o.Logger, OnState: o.OnState, OnFrame: o.OnFrame, Retry: o.Retry, Keepalive: o.Keepalive,
	}))
}

// transport keeps a nil pointer from becoming an interface that is not nil.
func transport[T aichat.Transport](t T, err error) (aichat.Transport, error) {
	if err != nil {
		return nil, err
	}
	return t, nil
}
