package main

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A pacedServer is a module that types answers out at a model's pace. It runs in this
// process, beside the browsers, so that one clock times each delta at both ends.
type pacedServer struct {
	listener  net.Listener
	fragments []fragment
	blocks    string // of every answer
	view      string // those blocks as a browser should get them
	runs      sync.Map
	started   time.Time
}

// lastRun numbers the runs of all paced servers, because they share one Redis.
var lastRun atomic.Uint64

func runID(number uint64) string { return fmt.Sprintf("run_%08x", number) }

// A fragment is the text of one delta.
type fragment struct{ text, quoted string }

// A pacedRun is one user's answer.
type pacedRun struct {
	id, conversationID string
	fragments          []fragment
	text               string
	sentAt             []atomic.Int64 // for each delta, the nanoseconds since the server started

	peer      atomic.Pointer[peer] // the backend that asked
	forRelay  atomic.Bool
	completed atomic.Bool
}

func startPacedServer() *pacedServer {
	s := &pacedServer{listener: must(net.Listen("tcp", "127.0.0.1:0")), blocks: style{}.table(5), started: time.Now()}
	s.view = string(wantView(s.blocks))
	random := rand.New(rand.NewPCG(8, 9))
	for range 1009 {
		text := prose(random, 1+random.IntN(12))
		s.fragments = append(s.fragments, fragment{text, style{}.quote(text)})
	}
	go serveTCP(s.listener, s.handle)
	return s
}

func (s *pacedServer) now() int64 { return int64(time.Since(s.started)) }

// newRun prepares an answer, which a backend gets by sending its id as the question.
// Each has another text, so that an answer that reaches the wrong user is noticed.
func (s *pacedServer) newRun(user, deltas int) *pacedRun {
	number := lastRun.Add(1)
	r := &pacedRun{id: runID(number), conversationID: fmt.Sprintf("cnv_%08x", user), sentAt: make([]atomic.Int64, deltas)}
	random := rand.New(rand.NewPCG(number, 10))
	var text strings.Builder
	for range deltas {
		f := s.fragments[random.IntN(len(s.fragments))]
		r.fragments = append(r.fragments, f)
		text.WriteString(f.text)
	}
	r.text = text.String()
	s.runs.Store(r.id, r)
	return r
}

func (s *pacedServer) run(id []byte) *pacedRun {
	r, _ := s.runs.Load(string(id))
	return r.(*pacedRun)
}

func (s *pacedServer) handle(p *peer, request []byte) {
	switch command := string(field(request, "command")); command {
	case relayCommand:
		r := s.run(field(request, "content"))
		r.forRelay.Store(true)
		r.peer.Store(p)
		p.send(fmt.Appendf(nil, `data: {"type":"start","messageId":"%s"}`+"\n\n", r.id))
	case "AIChatSendMessage":
		r := s.run(field(request, "content"))
		r.peer.Store(p)
		p.reply(request, receipt([]byte(r.id)), nil)
	case "AIChatGetRun":
		r := s.run(field(request, "runId"))
		data := style{}.object("runId", `"`+r.id+`"`, "conversationId", `"`+r.conversationID+`"`, "state", `"running"`, "content", `""`)
		if r.completed.Load() {
			data = style{}.run(r.id, r.conversationID, r.text, s.blocks)
		}
		p.reply(request, []byte(data), nil)
	default:
		p.reply(request, emptyReply(command), nil)
	}
}

// typeOut sends each run a delta in every interval. The runs' turns are spread evenly over it.
func (s *pacedServer) typeOut(runs []*pacedRun, interval time.Duration) {
	var frame []byte
	began := time.Now()
	for i := range runs[0].fragments {
		for turn, r := range runs {
			time.Sleep(time.Until(began.Add(interval*time.Duration(i) + interval*time.Duration(turn)/time.Duration(len(runs)))))
			if r.forRelay.Load() {
				frame = fmt.Appendf(frame[:0], `data: {"type":"text-delta","id":"text","delta":%s}`+"\n\n", r.fragments[i].quoted)
			} else {
				frame = appendEvent(frame[:0], r.id, r.conversationID, i+1, r.fragments[i].quoted)
			}
			r.sentAt[i].Store(s.now())
			r.peer.Load().send(frame)
		}
	}
}

func (s *pacedServer) complete(r *pacedRun) {
	r.completed.Store(true)
	p := r.peer.Load()
	if !r.forRelay.Load() {
		p.send(appendEvent(nil, r.id, r.conversationID, len(r.fragments)+1, ""))
		return
	}
	p.send([]byte(`data: {"type":"data-blocks","data":` + s.view + "}\n\n" + `data: {"type":"finish"}` + "\n\n"))
	p.conn.Close()
}

// appendEvent appends the frame of a delta or, if quotedText is empty, of the run's completion.
func appendEvent(frame []byte, runID, conversationID string, sequence int, quotedText string) []byte {
	kind, member := "completed", ""
	if quotedText != "" {
		kind, member = "delta", `,"delta":`
	}
	number := strconv.Itoa(sequence)
	for _, part := range [...]string{
		`{"event":"module:event","type":"ai.run.`, kind, `","event_id":"evt-`, runID, "-", number, `","schema_version":1,"created_at":1789080000,`,
		`"data":{"runId":"`, runID, `","conversationId":"`, conversationID, `","sequence":`, number, member, quotedText, "}}\r\n",
	} {
		frame = append(frame, part...)
	}
	return frame
}
