package main

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
	_ "time/tzdata"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/format"
)

var ctx = context.Background()

func dial(url, eventsURL, token string) *aichat.Client {
	return aichat.New(must(connect.Dial(ctx, url, connect.Options{Token: aichat.StaticToken(token), EventsURL: eventsURL})), aichat.Options{})
}

// A pair is both clients, on one transport.
type pair struct {
	plain *plainClient
	ours  *aichat.Client
}

func works(s server) []work {
	overTCP := pair{plainOverTCP(s.tcpAddr), dial("tcp://"+s.tcpAddr, "", "aichat-token")}
	overREST := pair{plainOverREST(s.httpAddr), dial("http://"+s.httpAddr, "ws://"+s.httpAddr+"/ws", "aichat-token")}
	return []work{
		overTCP.stream("TCP: deltas of 240 bytes", "run_usual", 4),
		overTCP.stream("TCP: deltas, keys sorted", "run_sorted", 4),
		overTCP.stream("TCP: deltas, text in escapes", "run_escaped", 4),
		overTCP.stream("TCP: deltas of 4 KB", "run_large", 0),
		overTCP.stream("TCP: an answer of only 20 deltas", "run_short", 0),
		overTCP.stream("TCP: deltas among 20 other frames each", "run_noisy", 8),
		overREST.stream("WebSocket: deltas of 240 bytes", "run_usual", 0),
		overREST.stream("WebSocket: deltas among 20 other frames each", "run_noisy", 0),
		overTCP.getRun("TCP: GetRun from 64 goroutines", "run_text", 64, 2.5),
		overTCP.getRun("TCP: GetRun from 64, with a table", "run_table", 64, 2.5),
		overTCP.getRun("TCP: GetRun from one goroutine", "run_text", 1, 1.1),
		overREST.getRun("REST: GetRun from 64 goroutines", "run_text", 64, 1),
		overREST.getRun("REST: GetRun from 64, with a table", "run_table", 64, 1),
		overREST.getRun("REST: GetRun from one goroutine", "run_text", 1, 1),
		overTCP.history("TCP: a history page of 50 messages", "cnv_usual"),
		overTCP.history("TCP: the same, sorted and in escapes", "cnv_sorted"),
		table("Decode: a table of 50 × 8", style{}, 50, 6),
		table("Decode: the same, keys sorted", style{sorted: true}, 50, 6),
		table("Decode: a table of 1 × 8", style{}, 1, 0),
		table("Decode: a table of 500 × 8", style{}, 500, 6),
		tableOfDecimals("Decode: 50 × 8, then Decimal of every number"),
		money("View: money, against x/text"),
		datetime("View: datetime, against time.Format"),
	}
}

func (p pair) stream(name, id string, goal float64) work {
	_, want := answers[id].frames(id)
	return work{name, "delta", goal, answers[id].deltas, func() { expect(p.plain.ask(id), want) }, func() {
		stream := must(p.ours.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversationID, Content: id}))
		defer stream.Close()
		var text strings.Builder
		for event, err := range stream.Events(ctx) {
			switch event := must(event, err).(type) {
			case events.Delta:
				text.WriteString(event.Text)
			case events.Gap:
				panic("a gap would let the deltas go unread")
			}
		}
		expect(text.String(), want)
	}}
}

func (p pair) getRun(name, id string, callers int, goal float64) work {
	const each = 50
	fromAll := func(call func() string) func() {
		return func() {
			var wg sync.WaitGroup
			for range callers {
				wg.Go(func() {
					for range each {
						expect(call(), id)
					}
				})
			}
			wg.Wait()
		}
	}
	return work{name, "call", goal, callers * each,
		fromAll(func() string { return p.plain.getRun(id).RunID }),
		fromAll(func() string { return must(p.ours.Chat.GetRun(ctx, id)).ID })}
}

func (p pair) history(name, id string) work {
	return work{name, "page", 4, 1, func() {
		var page map[string]any
		p.plain.call("AIChatGetConversation", map[string]string{"conversationId": id}, &page)
		expect(len(page["messages"].([]any)), 50)
	}, func() {
		page := must(p.ours.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: id}))
		expect(len(page.Messages[49].Metadata.Blocks[0].(*blocks.Table).Columns), 8)
	}}
}

func decodeRows(data []byte) blocks.Rows { return must(blocks.Decode(data))[0].(*blocks.Table).Rows }

func table(name string, s style, rows int, goal float64) work {
	data := []byte(s.table(rows))
	return work{name, "table", goal, 1, func() { expect(len(plainTable(data)), rows) }, func() { expect(decodeRows(data).Len(), rows) }}
}

// tableOfDecimals is for a caller who computes with every cell, not shows it.
func tableOfDecimals(name string) work {
	w, data := table(name, style{}, 50, 0), []byte(style{}.table(50))
	w.ours = func() {
		rows, numbers := decodeRows(data), 0
		for row := range rows.Len() {
			for key := range len(columns) {
				if _, ok := rows.At(row, key).Decimal(); ok {
					numbers++
				}
			}
		}
		expect(numbers, 50*7)
	}
	return w
}

// Cells are formatted in each of these locales in turn. The layouts are time.Format's nearest.
var layouts = map[string]string{
	"en-US": "Jan 2, 2006, 3:04:05 PM", "de-DE": "02.01.2006, 15:04:05", "fr-CH": "2 Jan 2006, 15:04:05",
	"hi-IN": "2 Jan 2006, 3:04:05 pm", "ja-JP": "2006/01/02 15:04:05", "ar-EG": "02/01/2006, 3:04:05 PM",
}

const cells = 50

// view formats a column of values through View, and each by plain for the same locale.
func view(name string, goal float64, field blocks.Field, values []blocks.Value, options format.Options, plain func(locale string) func(cell int) string) work {
	var rows [][]blocks.Value
	for _, v := range values {
		rows = append(rows, []blocks.Value{v})
	}
	list := blocks.List{&blocks.Table{Columns: []blocks.Field{field}, Rows: blocks.NewRows([]string{field.Key}, rows...)}}
	var formatters []*format.Formatter
	var printers []func(int) string
	for locale := range layouts {
		formatters, printers = append(formatters, format.New(language.MustParse(locale), options)), append(printers, plain(locale))
	}
	return work{name, "cell", goal, cells * len(layouts), func() {
		for _, printer := range printers {
			for cell := range cells {
				expect(printer(cell) != "", true)
			}
		}
	}, func() {
		for _, f := range formatters {
			expect(f.View(list)[0].Rows[cells-1][0].Text != "", true)
		}
	}}
}

func money(name string) work {
	random := rand.New(rand.NewPCG(1, 2))
	var values []blocks.Value
	var floats []float64
	for range cells {
		amount := decimal.New((random.Int64N(2e9)-1e9)>>random.IntN(24), -2)
		values, floats = append(values, blocks.Number(amount)), append(floats, amount.InexactFloat64())
	}
	return view(name, 6, blocks.Field{Key: "profit", Format: blocks.FormatMoney}, values, format.Options{Currency: "USD"}, func(locale string) func(int) string {
		printer := message.NewPrinter(language.MustParse(locale))
		return func(cell int) string { return printer.Sprint(currency.Symbol(currency.USD.Amount(floats[cell]))) }
	})
}

func datetime(name string) work {
	random, berlin := rand.New(rand.NewPCG(1, 2)), must(time.LoadLocation("Europe/Berlin"))
	var values []blocks.Value
	var seconds []int64
	for i := range cells {
		seconds = append(seconds, 1.7e9+random.Int64N(1e8))
		values = append(values, blocks.Int(seconds[i]))
	}
	return view(name, 0.7, blocks.Field{Key: "open_time", Format: blocks.FormatDateTime}, values, format.Options{Location: berlin}, func(locale string) func(int) string {
		layout := layouts[locale]
		return func(cell int) string { return time.Unix(seconds[cell], 0).In(berlin).Format(layout) }
	})
}
