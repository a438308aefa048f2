package tcp

import (
	"bytes"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/internal/link"
	"github.com/aichat/aichat/internal/retry"
)

// Do implements [aichat.Transport].
func (c *Conn) Do(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
	data, err := c.frameable(req.Data)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", aichat.ErrNotSent, err)
	}
	call, id := retry.Begin(&c.options.Retry, req), c.newID()
	for {
		a := &attempt{id: id, number: call.Attempts(), command: req.Command, data: data, done: make(chan struct{})}
		wait, again := call.Record(ctx, c.try(ctx, &call, a))
		if !again {
			return call.Result()
		}
		retry.Pause(ctx, c.ctx, wait)
	}
}

// frameable returns data that fits in a frame and cannot end it early.
func (c *Conn) frameable(data []byte) ([]byte, error) {
	switch {
	case len(data) == 0:
		return []byte("{}"), nil
	case len(data) > c.options.MaxFrameSize:
		return nil, fmt.Errorf("the request is over the limit of %d bytes", c.options.MaxFrameSize)
	case bytes.IndexByte(data, '\n') < 0:
		return data, nil
	}
	compact := jsontext.Value(bytes.Clone(data))
	if compact.Compact() != nil {
		return nil, errNotJSON
	}
	return compact, nil
}

func (c *Conn) try(ctx context.Context, call *retry.Call, a *attempt) retry.Outcome {
	s, err := c.awaitSession(ctx)
	if err == nil {
		a.token, err = link.Token(ctx, c.options.Token)
	}
	if err != nil {
		return retry.Outcome{Err: err, Final: true}
	}
	if ctx.Err() != nil {
		return retry.Ended(ctx, false)
	}

	a.overdueAt = call.OverdueAt(ctx, false)
	s.send(a)
	select {
	case <-a.done:
	case <-ctx.Done():
		s.withdraw(a, retry.Ended(ctx, false))
	}
	if reply := a.outcome.Reply; reply != nil && reply.Status/100 != 2 {
		reply.Data = link.Redact(reply.Data, a.token)
	}
	return a.outcome
}
