package mockserver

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
	"github.com/aichat/aichat/mockserver/internal/throttle"
)

// A module is all that a reset discards. It knows nothing of connections.
type module struct {
	options   *Options
	ctx       context.Context // ends with a reset or with the server
	end       context.CancelFunc
	assistant *assistant.Assistant
	scripts   rules[script]
	faults    faults
	log       requestLog
	*idSource

	currentDialect              atomic.Pointer[Dialect]
	link                        atomic.Pointer[throttle.Link]
	queue                       *throttle.Queue
	offered, pongs, closeFrames atomic.Int64
	handles                     handles

	tokensMu  sync.RWMutex
	tokens    map[string]*identity
	lastLogin int64

	mu          sync.Mutex // guards the rest, and the records in it
	runsStarted int
	backdated   bool // past runs were added, so lists are not in order of time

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

func (s *Server) newModule() *module {
	options := &s.options
	limits := options.Limits
	m := &module{
		options:   options,
		assistant: assistant.New(options.Seed, limits.MaxBlocks, limits.MaxBlockRows),
		log:       requestLog{limit: limits.LogEntries, tallies: map[string]Tally{}},
		tokens: map[string]*identity{
			ClientToken:   {owner: owner{login: ClientLogin}},
			Client2Token:  {owner: owner{login: Client2Login}},
			CustomerToken: {accounts: []int64{ClientLogin, Client2Login}},
			ManagerToken:  {owner: owner{manager: "manager"}},
		},
		lastLogin: firstAddedLogin - 1,
		idSource:  s.ids,
		queue:     throttle.NewQueue(options.Seed, &s.tasks),
		shelves:   map[shelf]*table[conversation]{},
		questions: map[questionKey]*run{},
		messages:  map[string]*run{},
		history:   budget{limit: limits.HistoryBytes},
		journal:   budget{limit: limits.HistoryBytes},
	}
	m.ctx, m.end = context.WithCancel(s.ctx)
	m.currentDialect.Store(&options.Dialect)
	m.setSpeed(options.Speed)
	m.loadedAt = m.now()
	m.furnish()
	return m
}

// now is in whole seconds, as on the wire.
func (m *module) now() time.Time { return time.Unix(m.options.Now().Unix(), 0).UTC() }

func (m *module) dialect() Dialect { return *m.currentDialect.Load() }

// close ends the runs, and lets the requests that wait be answered at once.
func (m *module) close() {
	m.end()
	m.setSpeed(Speed{})
}

// An idSource makes ids from the seed and from how many of a kind came before.
// It outlives a reset, so that a stream left open by one test cannot take the
// next test's run for its own.
type idSource struct {
	seed uint64

	mu      sync.Mutex
	serials map[string]uint64
}

// newID returns ascending ids, so that records of one second sort as they were made.
func (s *idSource) newID(prefix string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serials[prefix]++
	const odd = 0x9e3779b97f4a7c15 // spreads the seed's bits
	start := (s.seed + uint64(crc32.ChecksumIEEE([]byte(prefix)))) * odd >> 1
	return prefix + hex.EncodeToString(binary.BigEndian.AppendUint64(nil, start+s.serials[prefix]*0x9e3779))
}

func (c *call) ping(noParams) (aichat.Pong, error) { return aichat.Pong{Time: c.now()}, nil }

func (c *call) health(noParams) (aichat.Health, error) {
	return aichat.Health{Status: "ok", ActiveRuns: c.admitted, QueuedRuns: c.waiting.len()}, nil
}
