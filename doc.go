// Package aichat is a client for the AI chat module of the ScaleTrade trading platform.
//
// A [Client] is one user's access to the module. It works over a [Transport], which comes
// from package tcp, rest or connect. [ChatService.Ask] sends a question and returns a
// [Stream] of the answer.
//
// Any event can be lost, and the module does not send it again. The stream makes up
// for that: whatever is lost, repeated, reordered or cut, the caller ends with the text and
// blocks that the server stored, or with an error.
//
// # Errors
//
// A failed call returns an [*Error], which [errors.Is] matches against this package's Err
// values. Before you repeat a command that changes something, check for [ErrOutcomeUnknown].
//
// # What is assumed
//
// This is an independent SDK, and has not been run against a live server. The module
// publishes the names of its commands, its events and its blocks. Most routes and field
// names are our assumption, and [Command] says which. So is most of what these comments say
// about how the server behaves; docs/protocol.md has the details. Where a server's routes or
// names differ, a call fails with [ErrUnexpectedReply].
//
// The command "aichat conform --learn" then writes a profile of that server's spelling, which
// package profile applies. For what a profile cannot say, there are other ways:
//
//   - Every result and row has a Raw field, with the JSON that it came from. A message has
//     none of its own, and is found in the Raw of its [History].
//   - Every command's method takes [WithField] and [WithoutField].
//   - [Client.Raw] sends any command.
//   - [Middleware] can rewrite requests and replies, including a stream's reads.
//   - Package rest can override any route.
package aichat

//go:generate go run ./internal/tools/reference docs/commands.md
