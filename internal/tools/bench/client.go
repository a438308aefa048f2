package main

import (
	"fmt"
	"strings"
	"sync"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/tcp"
)

// A work is one job, done by plain Go and by the SDK, and perhaps by Node.
// Each does size units of it in one call, and checks what it got.
type work struct {
	name, unit  string
	size        int
	goal        float64 // for plain Go's time ÷ ours; 0 if there is none
	plain, ours func()
	node        nodeJob // has no Kind if Node does not take part
	nodeGoal    float64
}

func (w work) withNodeGoal(goal float64) work {
	w.nodeGoal = goal
	return w
}

func works(s server) []work {
	overTCP := clients{plainOverTCP(s.tcpAddr), []*aichat.Client{dial("tcp://"+s.tcpAddr, "")}, true}
	shared := clients{overTCP.plain, usersOf(must(tcp.Dial(ctx, "tcp://"+s.tcpAddr, tcp.Options{})), 64), false}
	overREST := clients{plainOverREST(s.httpAddr), []*aichat.Client{dial("http://"+s.httpAddr, "ws://"+s.httpAddr+"/ws")}, false}
	return []work{
		overTCP.stream("TCP: deltas of 240 bytes", "run_usual", 5).withNodeGoal(2),
		overTCP.stream("TCP: deltas, keys sorted", "run_sorted", 5),
		overTCP.stream("TCP: deltas, text in escapes", "run_escaped", 5),
		overTCP.stream("TCP: deltas of 4 KB", "run_large", 0),
		overTCP.stream("TCP: an answer of only 20 deltas", "run_short", 0),
		overTCP.stream("TCP: deltas among 20 other frames each", "run_noisy", 8),
		shared.stream("Shared TCP: deltas of 240 bytes", "run_usual", 5),
		overREST.stream("WebSocket: deltas of 240 bytes", "run_usual", 0),
		overREST.stream("WebSocket: deltas among 20 other frames each", "run_noisy", 0),
		overTCP.getRun("TCP: GetRun from 64 callers", "run_text", 64, 3),
		overTCP.getRun("TCP: GetRun from 64, with a table", "run_table", 64, 5).withNodeGoal(2),
		overTCP.getRun("TCP: GetRun from one caller", "run_text", 1, 1.2),
		shared.getRun("Shared TCP: GetRun from 64 users", "run_text", 64, 3),
		overREST.getRun("REST: GetRun from 64 callers", "run_text", 64, 1),
		overREST.getRun("REST: GetRun from 64, with a table", "run_table", 64, 1),
		overREST.getRun("REST: GetRun from one caller", "run_text", 1, 1),
		overTCP.history("TCP: a history page of 50 messages", "cnv_usual").withNodeGoal(2),
		overTCP.history("TCP: that history page, sorted and in escapes", "cnv_sorted"),
		decodeTable("Decode: a table of 50 × 8", style{}, 50, 10),
		decodeTable("Decode: that table, keys sorted", style{sorted: true}, 50, 10),
		decodeTable("Decode: a table of 1 × 8", style{}, 1, 0),
		decodeTable("Decode: a table of 500 × 8", style{}, 500, 10),
		tableOfDecimals("Decode: 50 × 8, then Decimal of every number"),
		money("View: money, against x/text"),
		datetime("View: datetime, against time.Format"),
	}
}

func (b *bench) clientTable() int {
	table := report{title: "The client", texts: 2, columns: []string{"Work", "Per", "aichat", "Allocations", "Gain over plain Go", "Gain over Node"}}
	var node *nodeClient
	if b.node.version != "" {
		node = b.node.startClient(b.server.tcpAddr, b.byCPU)
		defer node.stop()
	}
	for _, w := range works(b.server) {
		if b.only.MatchString(w.name) {
			table.add(b.measureWork(w, node)...)
			b.profile(w.name, w.ours)
		}
	}
	return table.rows
}

// measureWork has the sides take turns, and returns the cells of the work's row. node may be nil.
func (b *bench) measureWork(w work, node *nodeClient) []string {
	withNode := node != nil && w.node.Kind != ""
	w.plain()
	w.ours()
	if withNode {
		node.time(w.node, 3*b.roundTime) // lets Node compile its code
	}
	plain, ours, nodes, allocations := make([]float64, b.rounds), make([]float64, b.rounds), make([]float64, b.rounds), make([]float64, b.rounds)
	for i := range b.rounds {
		plain[i], _ = b.timeCalls(w.plain, b.roundTime)
		ours[i], allocations[i] = b.timeCalls(w.ours, b.roundTime)
		if withNode {
			nodes[i] = node.time(w.node, b.roundTime)
		}
	}
	nodeRatio, units := "", float64(w.size)
	if withNode {
		nodeRatio = ratio(medianRatio(nodes, ours), w.nodeGoal)
	}
	return []string{w.name, w.unit, duration(median(ours) / units), fmt.Sprintf("%.1f", median(allocations)/units), ratio(medianRatio(plain, ours), w.goal), nodeRatio}
}

func dial(url, eventsURL string) *aichat.Client {
	return aichat.New(must(connect.Dial(ctx, url, connect.Options{Token: aichat.StaticToken("aichat-token"), EventsURL: eventsURL})), aichat.Options{})
}

// usersOf returns n clients that share a connection.
func usersOf(conn *tcp.Conn, n int) []*aichat.Client {
	users := make([]*aichat.Client, n)
	for i := range users {
		users[i] = aichat.New(conn.User(tcp.UserOptions{Token: aichat.StaticToken(fmt.Sprint("token-", i))}), aichat.Options{})
	}
	return users
}

// clients are the two Go sides on one transport.
type clients struct {
	plain    *plainClient
	ours     []*aichat.Client // several if they share the connection
	withNode bool
}

func (c clients) nodeJob(job nodeJob) nodeJob {
	if !c.withNode {
		return nodeJob{}
	}
	return job
}

func (c clients) stream(name, id string, goal float64) work {
	_, want := answers[id].frames(id)
	return work{
		name: name, unit: "delta", size: answers[id].deltas, goal: goal,
		plain: func() { expect(c.plain.ask(id), want) },
		ours:  func() { expect(askAndRead(c.ours[0], id), want) },
		node:  c.nodeJob(nodeJob{Kind: "ask", ID: id, Conversation: conversationID, Text: want}),
	}
}

// askAndRead returns the text that an answer's deltas typed out.
func askAndRead(client *aichat.Client, question string) string {
	stream := must(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: question}))
	defer stream.Close()
	var text strings.Builder
	for event, err := range stream.Events(ctx) {
		switch event := must(event, err).(type) {
		case events.Delta:
			text.WriteString(event.Text)
		case events.Gap:
			panic("the stream had a gap, so its deltas were not all read")
		}
	}
	return text.String()
}

func (c clients) getRun(name, id string, callers int, goal float64) work {
	const calls = 50
	fromAll := func(call func(caller int)) func() {
		return func() {
			var wg sync.WaitGroup
			for caller := range callers {
				wg.Go(func() {
					for range calls {
						call(caller)
					}
				})
			}
			wg.Wait()
		}
	}
	rows := runRows[id]
	return work{
		name: name, unit: "call", size: callers * calls, goal: goal,
		plain: fromAll(func(int) {
			run := c.plain.getRun(id)
			expect(run.RunID, id)
			expect(plainRows(run.Blocks), rows)
		}),
		ours: fromAll(func(caller int) {
			run := must(c.ours[caller%len(c.ours)].Chat.GetRun(ctx, id))
			expect(run.ID, id)
			expect(rowsIn(run.Blocks), rows)
		}),
		node: c.nodeJob(nodeJob{Kind: "getRun", ID: id, Callers: callers, Calls: calls, Rows: rows}),
	}
}

func (c clients) history(name, id string) work {
	rows := pages[id].rows()
	return work{
		name: name, unit: "page", size: 1, goal: 5.5,
		plain: func() { expect(c.plain.historyRows(id), rows) },
		ours:  func() { expect(historyRows(c.ours[0], id), rows) },
		node:  c.nodeJob(nodeJob{Kind: "history", ID: id, Rows: rows}),
	}
}

// historyRows reads a page of history, and returns the number of rows in its tables.
func historyRows(client *aichat.Client, id string) (rows int) {
	page := must(client.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: id}))
	for i := range page.Messages {
		rows += rowsIn(page.Messages[i].Metadata.Blocks)
	}
	return rows
}

func rowsIn(list blocks.List) (rows int) {
	for _, block := range list {
		rows += block.(*blocks.Table).Rows.Len()
	}
	return rows
}
