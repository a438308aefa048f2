// Package connect opens the transport that a URL's scheme names, for programs
// that take the URL from their configuration. Packages tcp and rest have more
// options.
package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/httptransport"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/spelling"
	"github.com/aichat/aichat/profile"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

// Options are those of [tcp.Options] and [rest.Options] that have the same names.
type Options struct {
	Token     aichat.TokenSource
	Login     int64
	TLS       *tls.Config
	Dial      func(ctx context.Context, network, address string) (net.Conn, error)
	Logger    *slog.Logger
	OnState   func(aichat.ConnState)
	OnFrame   func(frame []byte)
	Retry     aichat.RetryPolicy
	Keepalive aichat.Keepalive

	// Profile says how the server differs from the contract. AuthScheme, GetBody
	// and Routes override the profile's own, where they are set.
	Profile *profile.Profile

	// These apply only to REST. Over TCP, [Dial] fails if HTTPClient has TLS
	// settings and TLS is not set, because they could not protect the connection.
	EventsURL  string
	AuthScheme string
	GetBody    rest.GetBody
	Routes     map[string]aichat.Route
	HTTPClient *http.Client
}

// FromEnv reads AICHAT_URL, AICHAT_TOKEN, AICHAT_EVENTS_URL and AICHAT_PROFILE,
// which names a file. Pass [os.Getenv] as getenv, except in tests.
//
// The URL is empty if no server is set. Setting only one of the URL and the token
// is an error. A program that falls back on the mock might otherwise show its
// figures as real ones.
func FromEnv(getenv func(string) string) (url string, o Options, err error) {
	url, token := strings.TrimSpace(getenv("AICHAT_URL")), strings.TrimSpace(getenv("AICHAT_TOKEN"))
	switch {
	case (url == "") != (token == ""):
		return "", o, errors.New("aichat: set both AICHAT_URL and AICHAT_TOKEN, or neither")
	case url == "":
		return "", o, nil
	}
	o = Options{Token: aichat.StaticToken(token), EventsURL: getenv("AICHAT_EVENTS_URL")}
	if path := getenv("AICHAT_PROFILE"); path != "" {
		o.Profile, err = profile.Load(path)
	}
	return url, o, cmp.Or(Check(url), err)
}

// Check returns an error unless url has a scheme that [Dial] knows. There is no
// default scheme, so a token is sent unencrypted only if the user asks for that.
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

// Dial calls [tcp.Dial] for tls:// and tcp://, and [rest.New] for https:// and http://.
func Dial(ctx context.Context, url string, o Options) (aichat.Transport, error) {
	overREST, err := isREST(url)
	if err != nil {
		return nil, err
	}
	var transport aichat.Transport
	if overREST {
		transport, err = rest.New(url, o.rest())
	} else {
		transport, err = o.dialTCP(ctx, url)
	}
	if err != nil {
		return nil, err
	}
	return o.Profile.Wrap(transport), nil
}

func (o Options) rest() rest.Options {
	// A route's placeholders are the SDK's names, and rest fills them from the translated request.
	routes := make(map[string]aichat.Route, len(o.Routes))
	for command, route := range o.Routes {
		routes[command] = (*spelling.Profile)(o.Profile).OrNone().Route(command, route)
	}
	return rest.Options{
		Token: o.Token, Login: o.Login, TLS: o.TLS, Dial: o.Dial, Logger: o.Logger,
		OnState: o.OnState, OnFrame: o.OnFrame, Retry: o.Retry, Keepalive: o.Keepalive,
		EventsURL: o.EventsURL, Routes: routes, HTTPClient: o.HTTPClient,
		AuthScheme: cmp.Or(o.AuthScheme, o.Profile.AuthScheme()),
		GetBody:    cmp.Or(o.GetBody, rest.GetBody(o.Profile.GetBody())),
	}
}

// dialTCP does not apply the profile, because users may share the connection.
func (o Options) dialTCP(ctx context.Context, url string) (*tcp.Conn, error) {
	if err := o.checkTCP(url); err != nil {
		return nil, err
	}
	return tcp.Dial(ctx, url, tcp.Options{
		Token: o.Token, Login: o.Login, TLS: o.TLS, Dial: o.Dial, Logger: o.Logger,
		OnState: o.OnState, OnFrame: o.OnFrame, Retry: o.Retry, Keepalive: o.Keepalive,
	})
}

// checkTCP returns the error that a dial would give for a wrong URL or option.
func (o Options) checkTCP(url string) error {
	if o.TLS == nil && o.HTTPClient != nil && httptransport.HasTLSSettings(o.HTTPClient.Transport) {
		return errors.New("aichat: the TLS settings of HTTPClient do not apply over TCP; give them in connect.Options.TLS")
	}
	if _, err := link.ParseTCPURL(url, o.TLS != nil); err != nil {
		return fmt.Errorf("aichat: %w", err)
	}
	return nil
}
