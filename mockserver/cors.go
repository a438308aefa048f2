package mockserver

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// ErrOrigin is why [New] refuses an entry of [Options.AllowedOrigins].
var ErrOrigin = errors.New("want an origin such as https://app.example:8443, or *")

// normalOrigin returns an origin as a browser sends it. "*" stands for any.
func normalOrigin(origin string) (string, error) {
	if origin == "*" {
		return origin, nil
	}
	u, err := url.Parse(strings.TrimSuffix(strings.ToLower(origin), "/"))
	if err != nil || u.Host == "" || strings.Contains(u.Host, "*") || u.String() != u.Scheme+"://"+u.Host {
		return "", fmt.Errorf("%q: %w", origin, ErrOrigin)
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return strings.TrimSuffix(u.String(), defaultPort), nil
}

func originAllowed(origin string, allowed []string) bool {
	u, err := url.Parse(origin)
	return err == nil && isLoopback(u.Host) || slices.Contains(allowed, origin) || slices.Contains(allowed, "*")
}

// serveCORS lets pages from loopback and from the allowed origins read REST
// replies. It reports whether the request was a preflight, which it answers.
func serveCORS(w http.ResponseWriter, r *http.Request, allowed []string) (answered bool) {
	origin, header := r.Header.Get("Origin"), w.Header()
	if origin == "" {
		return false
	}
	header.Set("Vary", "Origin")
	preflight := r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
	if !originAllowed(origin, allowed) {
		if preflight {
			http.Error(w, "the origin is not on loopback, and has not been allowed", http.StatusForbidden)
		}
		return preflight
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, Date")
	if preflight {
		header.Set("Access-Control-Allow-Methods", r.Header.Get("Access-Control-Request-Method"))
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
		w.WriteHeader(http.StatusNoContent)
	}
	return preflight
}
