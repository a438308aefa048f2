// Package module is the AI module's logic: its records, its 41 commands and the
// events of its runs. It knows nothing of connections.
package module

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
	"github.com/aichat/aichat/mockserver/internal/rule"
)

// The limits that are not options.
const (
	MaxDepth       = 32       // of a request's JSON
	MaxSeeded      = 100_000  // records that one call may add
	maxRecordBytes = 64 << 10 // of a template, or of a notification's text
	maxTokenBytes  = 4 << 10
	maxNameBytes   = 1 << 10 // of a title, a name, a comment or the like
	maxRecords     = 1000    // each of agents, templates and bindings
	maxUsageRows   = 50_000
	maxTokens      = 100_000 // beside the built-in ones
	builtinTokens  = 4
)

// Config has the fields of mockserver.Options and Limits that the module needs.
type Config struct {
	Seed uint64
	Now  func() time.Time
	Pace time.Duration
	IDs  *IDSource

	Slots, QueuedRuns, MaxBlocks, MaxBlockRows, HistoryBytes int
}

// Dialect has the fields of mockserver.Dialect, which describes them.
type Dialect struct {
	DeltaSequence, ZeroSequence, PartialContent, ArrayRows, NumericFlags, SilentWebSocket bool
	DeltaConversationID, WrongSession401, FirstIdentityOnly, NoTextPong                   bool
}

// A Script chooses how the questions that it matches are answered.
type Script struct {
	Match                 string // in lower case
	Token, ConversationID string
	Answer                *assistant.Answer // nil leaves it to the model
	ErrorCode             string
	HoldAfter             int // -1 for never
	Held, Released        *rule.Signal
}

// A Module holds every record. A reset replaces it with a new one.
type Module struct {
	Ctx       context.Context // ends with a reset or with the server
	Assistant *assistant.Assistant
	Scripts   rule.Set[*Script]
	Dialect   atomic.Pointer[Dialect]
	Tokens

	config Config

	mu sync.Mutex // guards the fields below, and the records in them

	conversations     table[conversation]
	conversationLists map[listKey]*table[conversation] // each in order of last change
	runs              table[run]
	questions         map[questionKey]*run
	messages          map[string]*run // by the ids of its question and its answer
	feedback          table[aichat.Feedback]
	history           budget
	backdated         bool // past runs were added, so the tables are not in order of time

	waiting     table[run]
	runsStarted int
	admitted    int          // runs that have a slot
	sending     int          // runs whose events are not all sent
	idle        *rule.Signal // fires when sending falls to 0; nil if nobody waits

	agents    table[aichat.Agent]
	templates table[aichat.Template]
	bindings  table[aichat.Binding]
	usage     table[aichat.Usage]
	loadedAt  time.Time

	notifications      table[notification]
	notificationBudget budget
	failingDeliveries  int
}

// New returns a module with the built-in agents, templates and binding, and no token.
func New(ctx context.Context, config Config) *Module {
	m := &Module{
		Ctx:                ctx,
		Assistant:          assistant.New(config.Seed, config.MaxBlocks, config.MaxBlockRows),
		Tokens:             Tokens{identities: map[string]*Identity{}},
		config:             config,
		conversationLists:  map[listKey]*table[conversation]{},
		questions:          map[questionKey]*run{},
		messages:           map[string]*run{},
		history:            budget{limit: config.HistoryBytes},
		notificationBudget: budget{limit: config.HistoryBytes},
	}
	m.loadedAt = m.Now()
	m.seedSettings()
	return m
}

// Now returns the clock's time in whole seconds, as on the wire.
func (m *Module) Now() time.Time { return time.Unix(m.config.Now().Unix(), 0).UTC() }

// An IDSource counts the ids of each kind. It outlives a reset, so that a stream
// left open by one test cannot take the next test's run for its own.
type IDSource struct {
	mu     sync.Mutex
	counts map[string]uint64
}

// newID makes an id from the seed and from how many of its kind came before. Ids
// ascend, so that the records of one second sort in the order they were made.
func (m *Module) newID(prefix string) string {
	ids := m.config.IDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.counts == nil {
		ids.counts = map[string]uint64{}
	}
	ids.counts[prefix]++
	const odd = 0x9e3779b97f4a7c15 // spreads the seed's bits
	start := (m.config.Seed + uint64(crc32.ChecksumIEEE([]byte(prefix)))) * odd >> 1
	return prefix + hex.EncodeToString(binary.BigEndian.AppendUint64(nil, start+ids.counts[prefix]*0x9e3779))
}

func (c *call) ping(noParams) (aichat.Pong, error) { return aichat.Pong{Time: c.Now()}, nil }

func (c *call) health(noParams) (aichat.Health, error) {
	return aichat.Health{Status: "ok", ActiveRuns: c.admitted, QueuedRuns: c.waiting.len()}, nil
}
