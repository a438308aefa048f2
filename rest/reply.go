package rest

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-faster/jx"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
	"github.com/aichat/aichat/internal/status"
)

// readReply reads and closes a response to a request that carried token.
func readReply(resp *http.Response, token string, limit int) (*aichat.Reply, error) {
	defer resp.Body.Close()
	body, err := readBody(resp, limit)
	switch {
	case err != nil:
		return nil, err
	case !status.Success(resp.StatusCode):
		return &aichat.Reply{Status: resp.StatusCode, Data: link.Redact(body, token), RetryAfter: retryAfter(resp.Header)}, nil
	}
	// When only the end of the connection ends a body, nothing but the JSON shows that it was cut.
	endsWithConnection := resp.ProtoMajor == 1 && resp.ContentLength < 0 && resp.TransferEncoding == nil && !resp.Uncompressed
	if endsWithConnection && (len(body) == 0 || body[0] == '{' && !jx.Valid(body)) {
		return nil, io.ErrUnexpectedEOF
	}
	return &aichat.Reply{Status: resp.StatusCode, Data: body}, nil
}

func readBody(resp *http.Response, limit int) (body []byte, err error) {
	const trusted = 1 << 20 // the most that is allocated just because a header says so
	switch size := resp.ContentLength; {
	case size > int64(limit):
	case 0 < size && size <= trusted:
		body = make([]byte, size)
		_, err = io.ReadFull(resp.Body, body)
		return body, err
	default:
		body, err = io.ReadAll(io.LimitReader(resp.Body, int64(limit)+1))
		if len(body) <= limit {
			return body, err
		}
	}
	return nil, fmt.Errorf("%w: it is over the limit of %d bytes", aichat.ErrUnexpectedReply, limit)
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	// Out of range, the largest 32-bit number comes back, which still fits a Duration.
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// A date goes by the server's clock, which may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

// failure returns the outcome of an attempt that ended with an error of net/http's.
func failure(err error, host string, sent bool) retry.Outcome {
	err = withoutQuotes(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, aichat.ErrUnexpectedReply):
		return retry.Outcome{Err: err, Sent: true, Final: true}
	case neverTaken(err):
		return retry.Outcome{Err: errors.New("the server closed the connection or the stream without taking the request")}
	case sent:
		return retry.Outcome{Err: fmt.Errorf("connection lost: %w", err), Sent: true}
	}
	return retry.Outcome{Err: fmt.Errorf("no connection to %s: %w", host, err), Final: untrusted}
}

// neverTakenTexts are how net/http says that a server did not process a request. It has no types for these errors.
var neverTakenTexts = []string{
	// An HTTP/2 server has said so (RFC 9113, section 8.7), as nginx does after every 1,000 requests.
	"received Server's graceful shutdown GOAWAY", "Transport received GOAWAY from server", "; REFUSED_STREAM",
	// The connection was found unusable before the request was written to it.
	"cannot rewind body after connection loss", "client conn could not be established",
}

func neverTaken(err error) bool {
	return slices.ContainsFunc(neverTakenTexts, func(text string) bool { return strings.Contains(err.Error(), text) })
}

var (
	errNotHTTP = fmt.Errorf("%w: it is not HTTP; is this the platform's TCP port?", aichat.ErrUnexpectedReply)
	errDamaged = errors.New("the reply was cut short or damaged")

	// cutStatusLine matches net/http's words for a reply that ends within a good status line.
	cutStatusLine = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`malformed HTTP (response "(H|HT|HTT|HTTP|HTTP/[0-9.]*)"|status code "\d{0,3}(\\r)?")`)
	})
)

// withoutQuotes replaces the errors of net/http that quote the URL or the reply. The URL can hold a search
// text, and the platform's frames can hold passwords.
func withoutQuotes(err error) error {
	for e, ok := errors.AsType[*url.Error](err); ok; e, ok = errors.AsType[*url.Error](err) {
		err = e.Err
	}
	switch text := err.Error(); {
	case strings.Contains(text, "malformed HTTP ") && !cutStatusLine().MatchString(text):
		return errNotHTTP
	case strings.Contains(text, "malformed "):
		return errDamaged
	}
	return err
}

// misrouted returns an error for a reply which shows that the request never reached the module.
func (x *exchange) misrouted(reply *aichat.Reply) error {
	command, redirect := x.request.Command, reply.Status/100 == 3
	var why string
	switch {
	case redirect:
		why = "a redirect is refused; use the URL that it leads to as the base URL"
	case reply.Status != http.StatusNotFound && reply.Status != http.StatusMethodNotAllowed, retry.IsModuleError(reply.Data):
		return nil
	default:
		grade := "is assumed"
		if known, _ := aichat.LookupCommand(command); known.Route != x.target.route {
			grade = "is an override"
		} else if known.RouteDocumented {
			grade = "is documented, while most are assumed"
		}
		why = fmt.Sprintf("the server has no route %v, which %s; check the base URL, "+
			"or override the route with rest.Options.Routes (aichat --routes)", x.target.route, grade)
	}
	err := fmt.Errorf("%w: %s", aichat.ErrUnexpectedReply, why)
	// After a write, a 303 is how some servers say that the work is done.
	if reply.Resent || redirect && (x.call.Kind == retry.Once || x.call.Kind == retry.Overwrite) {
		err = fmt.Errorf("%w: %w", aichat.ErrOutcomeUnknown, err)
	}
	return &aichat.Error{Command: command, Status: reply.Status, Err: err}
}
