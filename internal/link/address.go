package link

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// ParseURL reads a server's URL, which must have one of two schemes. The scheme
// is never guessed, so that sending a token in the clear is always a choice.
// Errors do not quote the URL, which may hold a secret.
func ParseURL(raw, secure, plain string) (*url.URL, error) {
	scheme, _, ok := strings.Cut(raw, "://")
	if !ok {
		return nil, fmt.Errorf("the URL has no scheme: start it with %s://, or with %s:// to send the token unencrypted", secure, plain)
	}
	if !slices.Contains([]string{secure, plain}, strings.ToLower(scheme)) {
		return nil, fmt.Errorf("the URL's scheme is %.12q: want %s or %s", scheme, secure, plain)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the URL is malformed: %w", errors.Unwrap(err))
	case u.Hostname() == "":
		return nil, errors.New("the URL has no host")
	case u.User != nil:
		return nil, errors.New("the URL has a user name or password: give a token instead")
	}
	return u, nil
}

// ParseTCPURL is [ParseURL] for the platform's TCP port. withTLS says whether the caller has given TLS settings.
func ParseTCPURL(raw string, withTLS bool) (*url.URL, error) {
	u, err := ParseURL(raw, "tls", "tcp")
	switch {
	case err != nil:
		return nil, err
	case u.Port() == "":
		return nil, errors.New("the URL has no port")
	case u.Scheme == "tcp" && withTLS:
		return nil, errors.New("a TLS configuration needs a tls:// URL; tcp:// would send the token unencrypted")
	}
	return u, nil
}
