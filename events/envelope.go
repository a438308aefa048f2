package events

import "github.com/aichat/aichat/blocks"

// An Envelope is one event as the module sent it, before any checking. You need it only to write
// a transport or to drive an [Assembler].
//
// Its slices point into the reader's buffer. They may be overwritten as soon as the call that
// the envelope was passed to returns.
type Envelope struct {
	Type   []byte // such as ai.run.delta
	ID     []byte
	Schema int64

	// The module documents these for a delta. We assume that other events have
	// RunID, ConversationID and Sequence too.
	RunID          []byte
	ConversationID []byte
	Sequence       int64
	Delta          []byte
	HasSequence    bool
	HasDelta       bool

	// The names of these are assumed.
	Tool   []byte
	Blocks []byte // JSON

	// Data is the JSON of the event's data, so that a profile can find the fields above under
	// a server's own names. It is nil for a delta.
	Data []byte
}

// The module's event types, all documented.
const (
	wireQueued        = "ai.run.queued"
	wireStarted       = "ai.run.started"
	wireDelta         = "ai.run.delta"
	wireToolStarted   = "ai.run.tool.started"
	wireToolCompleted = "ai.run.tool.completed"
	wireBlocks        = "ai.run.blocks"
	wireCompleted     = "ai.run.completed"
	wireCancelled     = "ai.run.cancelled"
	wireFailed        = "ai.run.failed"

	// wireSchema is the newest schema_version whose fields we understand.
	wireSchema = 1
)

// A Snapshot is what one read of the stored run found.
type Snapshot struct {
	Content string
	Blocks  blocks.List
	// Final is [Completed], [Failed] or [Cancelled] for a finished run, and nil
	// for any other.
	Final Event
}
