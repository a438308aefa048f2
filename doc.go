// Package aichat is a client for the AI chat module of the ScaleTrade trading
// platform.
//
// A [Client] is one identity on a [Transport], which comes from package tcp or
// rest. [ChatService.Ask] returns a [Stream]. The module sends an answer's
// events with no redelivery, and the stream makes up for that: whatever is lost,
// repeated, reordered or cut, the caller ends with the text and blocks that the
// server stored, or with an error.
//
// # Errors
//
// A failed call returns an [*Error], which [errors.Is] matches against this
// package's Err values. Before repeating a command that changes something, check
// for [ErrOutcomeUnknown].
//
// # What is assumed
//
// This is an independent SDK, and has not been run against a live server. The
// module publishes its commands' names, its events and its blocks. Most routes
// and field names are our assumption; [Command] says which. Where a server
// differs, a call fails with [ErrUnexpectedReply], and there are ways round it:
//
//   - Every result and row has a Raw field, with the JSON that it came from. A
//     message's is within its page's.
//   - Every command's method takes [WithField] and [WithoutField].
//   - [Client.Raw] sends any command.
//   - [Middleware] can rewrite requests and replies, a stream's reads too.
//   - Package rest can override any route.
package aichat

//go:generate go run ./internal/tools/reference docs/commands.md
