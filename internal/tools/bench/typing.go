package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A typingWorkload is many users who each watch an answer being typed.
type typingWorkload struct {
	users, rate int // the rate is in deltas a second for each user
	// overload means that two cores cannot keep up. Such a workload is kept short.
	overload   bool
	contenders []contender
}

func (b *bench) typingWorkloads() []typingWorkload {
	node, serve, shared := contender{kind: nodeBackend}, contender{}, contender{flags: []string{"--connections", "4"}}
	return []typingWorkload{
		{users: b.users(300), rate: 40, contenders: []contender{
			node, {cpuGoal: 2.5, memoryGoal: 4}, {kind: relayBackend},
			shared, {flags: []string{"--redis"}}, {flags: []string{"--html"}},
		}},
		{users: b.users(3000), rate: 4, contenders: []contender{node, serve, {kind: relayBackend}}},
		{users: b.users(3000), rate: 40, overload: true, contenders: []contender{node, serve, shared}},
	}
}

// typingResults are one backend's figures for each round, in nanoseconds.
type typingResults struct{ cpu, delay50, delay99 []float64 }

func (b *bench) typingTable() int {
	table := report{title: "A backend, typing", texts: 2, columns: []string{
		"Users × deltas a second", "Backend", "CPU a delta", "Gain over Node", "Peak memory", "Gain over Node", "Delay, 50%", "Delay, 99%",
	}}
	server := startPacedServer()
	defer server.listener.Close()
	for _, w := range b.typingWorkloads() {
		name := fmt.Sprintf("%s × %d", count(w.users), w.rate)
		backends := b.startBackends("Typing, "+name, server.listener.Addr().String(), w.contenders)
		results := b.measureTyping(server, w, backends)
		for i, be := range backends {
			r, cpuRatio, memoryRatio := results[i], "", ""
			if i > 0 && backends[0].kind == nodeBackend {
				cpuRatio = ratio(medianRatio(results[0].cpu, r.cpu), be.cpuGoal)
				memoryRatio = ratio(backends[0].peakMemory()/be.peakMemory(), be.memoryGoal)
			}
			table.add(name, be.String(), duration(median(r.cpu)), cpuRatio, size(be.peakMemory()), memoryRatio,
				duration(median(r.delay50)), duration(median(r.delay99)))
		}
		for _, be := range backends {
			b.profileBackend(be, func() { server.round(be, w, 80*b.roundTime) })
			be.stop()
		}
	}
	return table.rows
}

func (b *bench) measureTyping(server *pacedServer, w typingWorkload, backends []*backend) []typingResults {
	rounds, length := b.backendRounds(), 20*b.roundTime
	if w.overload {
		rounds, length = 1, 10*b.roundTime
	}
	if !b.quick {
		for _, be := range backends {
			server.round(be, w, length/2) // opens the connections, and lets Node compile its code
		}
	}
	results := make([]typingResults, len(backends))
	for range rounds {
		for i, be := range backends {
			cpu, delays := server.round(be, w, length)
			if be.needsRedis() {
				b.expectInJournal(runID(lastRun.Load()))
			}
			r := &results[i]
			r.cpu = append(r.cpu, cpu)
			r.delay50, r.delay99 = append(r.delay50, percentile(delays, 0.5)), append(r.delay99, percentile(delays, 0.99))
		}
	}
	return results
}

// round has every user ask a question and read its answer. It returns the backend's CPU time for
// each delta, between the first delta and the last, and how long each took to reach its browser.
func (s *pacedServer) round(be *backend, w typingWorkload, length time.Duration) (cpu float64, delays []float64) {
	interval := time.Second / time.Duration(w.rate)
	deltas := max(int(length/interval), 2)
	runs, delays := make([]*pacedRun, w.users), make([]float64, w.users*deltas)
	asking := make(chan struct{}, 32) // more at once could overflow a listen queue
	var started, typed, ended sync.WaitGroup
	started.Add(w.users)
	typed.Add(w.users)
	for user := range runs {
		run := s.newRun(user, deltas)
		runs[user] = run
		asking <- struct{}{}
		ended.Go(func() {
			question := fmt.Sprintf(`{"id":"%s","trigger":"submit-message","messages":[{"id":"q-%s","role":"user","parts":[{"type":"text","text":"%[2]s"}]}]}`,
				run.conversationID, run.id)
			body := be.request(user, http.MethodPost, "", question)
			defer body.Close()
			tab := browserTab{server: s, run: run, lines: bufio.NewScanner(body)}
			tab.awaitStart()
			<-asking
			started.Done()
			tab.readText(delays[user*deltas:][:deltas])
			typed.Done()
			tab.readEnd()
			expect(tab.sawHTML, slices.Contains(be.flags, "--html"))
		})
	}
	started.Wait()
	cpu = be.cpuTimeDuring(func() {
		s.typeOut(runs, interval)
		typed.Wait()
	}) / float64(len(delays))
	for chunk := range slices.Chunk(runs, 10) {
		time.Sleep(time.Millisecond) // real answers do not all end in the same instant
		for _, run := range chunk {
			s.complete(run)
		}
	}
	ended.Wait()
	return cpu, delays
}

// A browserTab reads one answer's stream, and checks it against what the server sent.
type browserTab struct {
	server *pacedServer
	run    *pacedRun
	lines  *bufio.Scanner

	sawHTML bool
}

// A streamChunk is one chunk of the AI SDK's UI message stream.
type streamChunk struct {
	Type, MessageID, Delta, ErrorText string
	Data                              json.RawMessage
}

// next returns the next chunk of one of the types that carry the answer.
func (t *browserTab) next() streamChunk {
	for t.lines.Scan() {
		data, ok := bytes.CutPrefix(t.lines.Bytes(), []byte("data: "))
		if !ok {
			continue
		}
		var chunk streamChunk
		check(json.Unmarshal(data, &chunk))
		expect(chunk.ErrorText, "")
		switch chunk.Type {
		case "start", "text-delta", "reset-step", "data-blocks", "finish", "abort":
			return chunk
		case "data-html":
			t.sawHTML = true
		}
	}
	check(t.lines.Err())
	panic(io.ErrUnexpectedEOF)
}

func (t *browserTab) awaitStart() { expect(t.next().MessageID, t.run.id) }

// readText reads until the text is whole, and notes each delta's delay. A backend may join deltas.
func (t *browserTab) readText(delays []float64) {
	for i := 0; i < len(delays); {
		chunk := t.next()
		expect(chunk.Type, "text-delta")
		now := t.server.now()
		for text := chunk.Delta; text != ""; i++ {
			want := t.run.fragments[i].text
			expect(text[:min(len(text), len(want))], want)
			text, delays[i] = text[len(want):], float64(now-t.run.sentAt[i].Load())
		}
	}
}

func (t *browserTab) readEnd() {
	chunk := t.next()
	expect(chunk.Type, "data-blocks")
	expectView(chunk.Data, []byte(t.server.view))
	expect(t.next().Type, "finish")
	for t.lines.Scan() { // to the end, so that the connection is used again
	}
	check(t.lines.Err())
}
