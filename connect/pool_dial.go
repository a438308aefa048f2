package connect

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/httptransport"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

// A DialFunc opens one user's transport. The transport must ask token for each
// request, with that request's context. ctx covers only the opening.
type DialFunc func(ctx context.Context, token aichat.TokenSource, login int64) (aichat.Transport, error)

// NewPool returns a pool of clients of the server at url, which is as for
// [Dial]. It opens nothing until it is used.
func NewPool(url string, options PoolOptions) (*Pool, error) {
	overREST, err := isREST(url)
	if err != nil {
		return nil, err
	}
	common := options.Connect
	common.Token = nil
	dial := DialFunc(func(ctx context.Context, token aichat.TokenSource, login int64) (aichat.Transport, error) {
		own := common
		own.Token, own.Login = token, login
		return Dial(ctx, url, own)
	})
	var closeShared func() error
	if overREST {
		common, closeShared, err = shareHTTPClient(url, common)
	} else {
		err = common.checkTCP(url)
	}
	if err != nil {
		return nil, err
	}
	if !overREST && options.Connections > 0 {
		shared := newSharedConns(url, common, options.Connections)
		dial, closeShared = shared.dial, shared.close
	}
	pool, err := NewPoolWith(dial, options)
	if err == nil {
		pool.closeShared = closeShared
	}
	return pool, err
}

// shareHTTPClient returns options with which all users share one HTTP client,
// and a function that closes that client if it is ours.
func shareHTTPClient(url string, o Options) (shared Options, closeClient func() error, err error) {
	// A REST transport opens nothing, so wrong options can be reported now.
	trial, err := Dial(context.Background(), url, o)
	if err != nil {
		return o, nil, err
	}
	trial.Close()
	// Given TLS or Dial, each user's transport would make its own copy of the client.
	if o.HTTPClient != nil {
		switch {
		case o.TLS != nil || o.Dial != nil:
			err = errors.New("aichat: in a pool, set TLS and Dial on HTTPClient's transport, not beside it")
		case o.HTTPClient.Jar != nil:
			err = errors.New("aichat: in a pool, HTTPClient must have no cookie jar, or users would send each other's cookies")
		}
		return o, nil, err
	}
	client := rest.NewHTTPClient()
	transport := client.Transport.(*http.Transport)
	if o.TLS != nil {
		transport.TLSClientConfig = o.TLS.Clone()
	}
	if o.Dial != nil {
		transport.DialContext = httptransport.Draining(o.Dial)
	}
	o.HTTPClient, o.TLS, o.Dial = client, nil, nil
	return o, func() error { client.CloseIdleConnections(); return nil }, nil
}

// sharedConns spreads users over a few TCP connections, in turn. Each is dialled
// for its first user, and reconnects by itself from then on.
type sharedConns struct {
	url     string
	options Options
	users   atomic.Uint64
	// Each slot holds its connection, or nil before the first dial. Whoever has
	// taken it out may dial. A slot is closed with the pool.
	slots []chan *tcp.Conn
}

func newSharedConns(url string, options Options, count int) *sharedConns {
	s := &sharedConns{url: url, options: options, slots: make([]chan *tcp.Conn, count)}
	for i := range s.slots {
		s.slots[i] = make(chan *tcp.Conn, 1)
		s.slots[i] <- nil
	}
	return s
}

func (s *sharedConns) dial(ctx context.Context, token aichat.TokenSource, login int64) (_ aichat.Transport, err error) {
	slot := s.slots[s.users.Add(1)%uint64(len(s.slots))]
	select {
	case conn, open := <-slot:
		if !open {
			return nil, errPoolClosed
		}
		if conn == nil {
			conn, err = s.options.dialTCP(ctx, s.url)
		}
		slot <- conn
		if err != nil {
			return nil, err
		}
		return s.options.Profile.Wrap(conn.User(tcp.UserOptions{Token: token, Login: login})), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// close is called once, after the dials in flight have been cancelled.
func (s *sharedConns) close() error {
	var errs []error
	for _, slot := range s.slots {
		if conn := <-slot; conn != nil {
			errs = append(errs, conn.Close())
		}
		close(slot)
	}
	return errors.Join(errs...)
}
