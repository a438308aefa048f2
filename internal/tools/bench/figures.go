package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/tcp"
)

// A figure is something that is measured with no baseline.
type figure struct {
	name, goal string
	measure    func() string
}

func (b *bench) figures() []figure {
	url := "tcp://" + b.server.tcpAddr
	return []figure{
		{"Memory: an idle TCP client, stacks included", "32 KiB", func() string { return size(idleClient(url, "run_text", 100)) }},
		{"Memory: that client after a reply of 2 MiB", "32 KiB", func() string { return size(idleClient(url, "run_huge", 100)) }},
		{"Memory: an idle user of a shared connection", "", func() string { return size(idleUser(url)) }},
		{"Memory: an open stream, beyond its text", "2 KiB", func() string { return size(openStream(url)) }},
		{"Pool: a new user on a shared connection, with the check of their token", "", b.newUser},
		{"A new Formatter", "5 µs", func() string {
			return b.timeOne(func() { format.New(language.German, format.Options{Currency: "EUR"}) })
		}},
		{"The whole process of `aichat render`, on a table of 50 × 8", "", b.renderCommand},
		{"Mock: starting and closing it", "10 ms", func() string {
			return b.timeOne(func() { check(must(mockserver.New(mockserver.Options{})).Close()) })
		}},
		{"Mock: conversations a second, in the first and last of five rounds", "5,000", func() string { return conversations(10 * b.roundTime) }},
	}
}

func (b *bench) figureTable() int {
	table := report{title: "Other figures", texts: 1, columns: []string{"Measure", "Result", "Goal"}}
	for _, f := range b.figures() {
		if b.only.MatchString(f.name) {
			table.add(f.name, f.measure(), f.goal)
		}
	}
	return table.rows
}

func (b *bench) timeOne(do func()) string {
	times := make([]float64, b.rounds)
	for i := range times {
		times[i], _ = b.timeCalls(do, b.roundTime)
	}
	return duration(median(times))
}

// memoryOfEach returns how many bytes of heap and stack each of n things keeps alive.
func memoryOfEach[T io.Closer](n int, open func() T) float64 {
	inUse := func() float64 {
		var stats runtime.MemStats
		for range 3 { // pools empty in two cycles, and stacks halve in each
			runtime.GC()
		}
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	things := make([]T, n)
	before := inUse()
	for i := range things {
		things[i] = open()
	}
	each := (inUse() - before) / float64(n)
	for _, thing := range things {
		check(thing.Close())
	}
	return each
}

func idleClient(url, runID string, clients int) float64 {
	return memoryOfEach(clients, func() *aichat.Client {
		client := dial(url, "")
		must(client.Chat.GetRun(ctx, runID))
		return client
	})
}

func idleUser(url string) float64 {
	conn := must(tcp.Dial(ctx, url, tcp.Options{}))
	defer conn.Close()
	return memoryOfEach(2000, func() *aichat.Client {
		client := usersOf(conn, 1)[0]
		must(client.Chat.GetRun(ctx, "run_text"))
		return client
	})
}

func openStream(url string) float64 {
	client := dial(url, "")
	defer client.Close()
	return memoryOfEach(2000, func() *aichat.Stream {
		stream := must(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: "run_none"}))
		waited, cancel := context.WithTimeout(ctx, 10*time.Microsecond) // waiting gives the stream its timer
		defer cancel()
		_, err := stream.Next(waited)
		expect(err, context.DeadlineExceeded)
		return stream
	})
}

func (b *bench) newUser() string {
	pool, users := b.newPool(), 0
	defer pool.Close()
	return b.timeOne(func() {
		users++
		must(pool.Acquire(ctx, connect.User{Token: fmt.Sprint("token-", users)})).Release()
	})
}

func (b *bench) renderCommand() string {
	path, table := b.aichat(), style{}.table(50)
	return b.timeOne(func() {
		render := exec.Command(path, "render", "-")
		render.Stdin = strings.NewReader(table)
		expect(bytes.Contains(must(render.Output()), []byte("EURUSD")), true)
	})
}

// conversations runs the mock and 64 callers in this process, while the mock's history grows.
func conversations(roundTime time.Duration) string {
	mock := must(mockserver.New(mockserver.Options{}))
	defer mock.Close()
	var done atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range 4 {
		token := aichat.StaticToken(must(mock.AddAccount(mockserver.Account{})).Token)
		client := aichat.New(must(tcp.Dial(ctx, mock.TCPURL, tcp.Options{Token: token})), aichat.Options{})
		defer client.Close()
		for range 16 {
			callers.Go(func() {
				for ; !stop.Load(); done.Add(1) {
					conversation := must(client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{}))
					stream := must(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: "Show my open positions"}))
					for event, err := range stream.Events(ctx) {
						must(event, err)
					}
					must(stream.Result(ctx))
				}
			})
		}
	}
	var rates [5]int
	for i := range rates {
		began := time.Now()
		time.Sleep(roundTime)
		rates[i] = int(float64(done.Swap(0)) / time.Since(began).Seconds())
	}
	stop.Store(true)
	callers.Wait()
	return count(rates[0]) + " and " + count(rates[len(rates)-1])
}
