package mockserver

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"sync"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/internal/assistant"
)

// An owner is whom a token stands for: an account or a manager. The zero value
// is nobody.
type owner struct {
	login   int64
	manager string
}

func (o owner) isManager() bool { return o.manager != "" }

// A module is all that a reset discards. It knows nothing of connections.
type module struct {
	options   *Options
	ctx       context.Context // ends with a reset or with the server
	end       context.CancelFunc
	assistant *assistant.Assistant
	scripts   rules[script]
	faults    faults
	log       requestLog
	handles   handles

	tokensMu    sync.RWMutex
	tokens      map[string]owner
	lastLogin   int64
	addedTokens int

	mu      sync.Mutex // guards the rest, and the records in it
	serials map[string]uint64

	conversations table[conversation]
	shelves       map[shelf]*table[conversation]
	runs          table[run]
	questions     map[questionKey]*run
	messages      map[string]*run // by the ids of its question and its answer
	feedback      table[aichat.Feedback]
	history       budget

	waiting  table[run]
	admitted int
	playing  int     // runs whose events are not all sent
	idle     *signal // fires when playing falls to 0; nil if nobody waits

	agents    table[aichat.Agent]
	templates table[aichat.Template]
	bindings  table[aichat.Binding]
	usage     table[aichat.Usage]
	loadedAt  time.Time

	notifications    table[notification]
	journal          budget
	doomedDeliveries int
}

func newModule(ctx context.Context, options *Options) *module {
	limits := options.Limits
	m := &module{
		options:   options,
		assistant: assistant.New(options.Seed, limits.MaxBlocks, limits.MaxBlockRows),
		log:       requestLog{limit: limits.LogEntries, tallies: map[string]Tally{}},
		tokens: map[string]owner{
			ClientToken: {login: ClientLogin}, Client2Token: {login: Client2Login}, ManagerToken: {manager: "manager"},
		},
		lastLogin: firstAddedLogin - 1,
		serials:   map[string]uint64{},
		shelves:   map[shelf]*table[conversation]{},
		questions: map[questionKey]*run{},
		messages:  map[string]*run{},
		history:   budget{limit: limits.HistoryBytes},
		journal:   budget{limit: limits.HistoryBytes},
	}
	m.ctx, m.end = context.WithCancel(ctx)
	m.loadedAt = m.now()
	m.furnish()
	return m
}

// now is in whole seconds, as on the wire.
func (m *module) now() time.Time { return time.Unix(m.options.Now().Unix(), 0).UTC() }

func (m *module) identify(token string) owner {
	m.tokensMu.RLock()
	defer m.tokensMu.RUnlock()
	return m.tokens[token]
}

// newID returns an id that follows from the seed and from how many of its kind
// came before. Ids ascend, so that records of one second sort as they were made.
func (m *module) newID(prefix string) string {
	m.serials[prefix]++
	const odd = 0x9e3779b97f4a7c15 // spreads the seed's bits
	start := (m.options.Seed + uint64(crc32.ChecksumIEEE([]byte(prefix)))) * odd >> 1
	return prefix + hex.EncodeToString(binary.BigEndian.AppendUint64(nil, start+m.serials[prefix]*0x9e3779))
}

func (c *call) ping(noParams) (aichat.Pong, error) { return aichat.Pong{Time: c.now()}, nil }

func (c *call) health(noParams) (aichat.Health, error) {
	return aichat.Health{Status: "ok", ActiveRuns: c.admitted, QueuedRuns: c.waiting.len()}, nil
}
