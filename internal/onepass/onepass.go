// Package onepass lets a transport decode a reply in the same pass that finds where its data ends.
//
// On TCP a reply's data is one member of a frame, and finding its end takes a scan that costs a third
// as much as decoding it. So a typed call puts a [Reader] in its context, and the transport runs that
// in place of the scan. The transport still returns the data, for middleware may look at it or change it.
package onepass

import (
	"context"
	"hash/maphash"
	"sync/atomic"

	"github.com/go-faster/jx"
	"github.com/segmentio/asm/utf8"

	"github.com/aichat/aichat/internal/jsonread"
)

// A Reader decodes a reply's data.
type Reader interface {
	// Read decodes the JSON value at the start of data, and returns its length, or 0 if it cannot. It may
	// keep data.
	Read(data []byte) int
}

type key struct{}

// From returns the reader that ctx carries, or nil.
func From(ctx context.Context) Reader {
	reader, _ := ctx.Value(key{}).(Reader)
	return reader
}

// A Context carries the [Reader] of a call whose result is an R. It hides any reader that its parent
// carries, so a middleware that always rewrites the data can have the pass for itself.
type Context[R any] struct {
	context.Context
	// Decode reads the value that d is at. The bytes of d are valid UTF-8.
	Decode func(d *jx.Decoder, into *R) error

	decoded atomic.Pointer[decoded[R]] // a middleware may send the request twice at once
}

type decoded[R any] struct {
	result         R
	start, decoder jx.Decoder
	data           []byte
	hash           uint64
}

var seed = maphash.MakeSeed()

// Value implements [context.Context].
func (c *Context[R]) Value(k any) any {
	if k == (key{}) {
		return c
	}
	return c.Context.Value(k)
}

// Read implements [Reader].
func (c *Context[R]) Read(data []byte) int {
	out := new(decoded[R])
	out.start.ResetBytes(data)
	out.decoder = out.start
	if !utf8.Valid(data) || c.Decode(&out.decoder, &out.result) != nil {
		return 0
	}
	out.data = jsonread.Between(&out.start, &out.decoder)
	out.hash = maphash.Bytes(seed, out.data)
	c.decoded.Store(out)
	return len(out.data)
}

// Result returns what has been decoded from data. It returns nil if nothing has, or if the data has been
// replaced or changed since.
//
// It also lets go of the result. The context can outlive its call by far, because the runtime keeps a stopped
// timer for a while, and a child context's timer refers to it.
func (c *Context[R]) Result(data []byte) *R {
	out := c.decoded.Swap(nil)
	if out == nil || len(data) != len(out.data) || &data[0] != &out.data[0] || maphash.Bytes(seed, data) != out.hash {
		return nil
	}
	return &out.result
}
