package listener

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

func originAllowed(origin string, allowed []string) bool {
	u, err := url.Parse(origin)
	return err == nil && IsLoopback(u.Host) || slices.Contains(allowed, origin) || slices.Contains(allowed, "*")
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

// IsLoopback reports whether a host, with or without a port, is this machine.
func IsLoopback(addr string) bool {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		host = strings.Trim(addr, "[]")
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
