// Package status has the HTTP statuses that the SDK acts on. The TCP protocol uses the
// same numbers, and taking them from net/http would link that package into every program.
package status

import "strings"

// The statuses, under their names in net/http.
const (
	BadRequest          = 400
	Unauthorized        = 401
	Forbidden           = 403
	NotFound            = 404
	RequestTimeout      = 408
	Conflict            = 409
	TooManyRequests     = 429
	InternalServerError = 500
	NotImplemented      = 501
	ServiceUnavailable  = 503
)

// IsErrorCode reports whether text has the form of the module's error codes, such as NOT_FOUND.
func IsErrorCode(text string) bool {
	return text != "" && strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == ""
}

// Success reports whether the request was carried out.
func Success(code int) bool { return code/100 == 2 }

// Transient reports whether the same request may succeed later.
func Transient(code int) bool {
	return code == RequestTimeout || code == TooManyRequests || code >= InternalServerError && code != NotImplemented
}
