package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/language"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/format"
	"github.com/aichat/aichat/mockserver"
)

// A figure is something measured with no baseline.
type figure struct {
	name, goal string
	take       func() string
}

func measures(s server, spell time.Duration) []figure {
	url, list := "tcp://"+s.tcpAddr, must(blocks.Decode([]byte(style{}.table(50))))
	timed := func(do func()) func() string {
		return func() string {
			ns, _ := measure(do, spell)
			return duration(ns)
		}
	}
	german := format.New(language.German, format.Options{Currency: "EUR", Width: 120})
	return []figure{
		{"An idle TCP client, stacks included", "32 KiB", func() string { return kibibytes(idleClient(url, "run_text")) }},
		{"The same, after a reply of 2 MiB", "32 KiB", func() string { return kibibytes(idleClient(url, "run_huge")) }},
		{"An open stream, beyond its text", "2 KiB", func() string { return kibibytes(openStream(url)) }},
		{"A new Formatter", "5 µs", timed(func() { format.New(language.German, format.Options{Currency: "EUR"}) })},
		{"WriteText of a table of 50 × 8", "", timed(func() { check(german.WriteText(io.Discard, list)) })},
		{"WriteCSV of the same", "", timed(func() { check(german.WriteCSV(io.Discard, list)) })},
		{"Starting and closing the mock", "10 ms", timed(func() { check(must(mockserver.New(mockserver.Options{})).Close()) })},
		{"The whole process of aichat render, on that table", "", func() string { return renderCommand(spell) }},
		{"The mock: whole conversations a second, first and last of five spells", "5,000", func() string { return conversations(spell) }},
	}
}

// held returns how many bytes of heap and stack each of n things keeps alive.
func held[T io.Closer](n int, open func() T) float64 {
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

func idleClient(url, runID string) float64 {
	return held(100, func() *aichat.Client {
		client := dial(url, "", "aichat-token")
		must(client.Chat.GetRun(ctx, runID))
		return client
	})
}

func openStream(url string) float64 {
	client := dial(url, "", "aichat-token")
	defer client.Close()
	return held(2000, func() *aichat.Stream {
		stream := must(client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: "run_none"}))
		waited, cancel := context.WithTimeout(ctx, 10*time.Microsecond) // so that it has its timer too
		defer cancel()
		_, err := stream.Next(waited)
		expect(err, context.DeadlineExceeded)
		return stream
	})
}

// renderCommand builds the command, and times it from start to exit.
func renderCommand(spell time.Duration) string {
	dir := must(os.MkdirTemp("", "bench"))
	defer os.RemoveAll(dir)
	check(exec.Command("go", "build", "-o", dir, "github.com/aichat/aichat/cmd/aichat").Run())
	table := style{}.table(50)
	ns, _ := measure(func() {
		render := exec.Command(filepath.Join(dir, "aichat"), "render", "-")
		render.Stdin = strings.NewReader(table)
		check(render.Run())
	}, spell)
	return duration(ns)
}

// conversations runs the mock and its clients in this process, with history growing throughout.
func conversations(spell time.Duration) string {
	mock := must(mockserver.New(mockserver.Options{}))
	defer mock.Close()
	var done atomic.Int64
	var stop atomic.Bool
	var callers sync.WaitGroup
	for range 4 {
		client := dial(mock.TCPURL, "", must(mock.AddAccount(mockserver.Account{})).Token)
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
	var rates [5]float64
	for i := range rates {
		began := time.Now()
		time.Sleep(spell)
		rates[i] = float64(done.Swap(0)) / time.Since(began).Seconds()
	}
	stop.Store(true)
	callers.Wait()
	return fmt.Sprintf("%.0f and %.0f", rates[0], rates[len(rates)-1])
}

func kibibytes(bytes float64) string { return fmt.Sprintf("%.1f KiB", bytes/1024) }
