package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/profile"
)

// A comparison times the SDK against itself: on a small input and a large one, or without an option and with it.
type comparison struct {
	name, unit    string
	note          string // the two sizes, or the goal
	first, second func() timedJob
	needsRedis    bool
}

// A timedJob does some units of work in each call of run, and returns the time of one.
type timedJob struct {
	run   func(length time.Duration) (ns float64)
	close func() // may be nil
}

// repeated times do, which does the given number of units in each call.
func (b *bench) repeated(units int, do func()) timedJob {
	return timedJob{run: func(length time.Duration) float64 {
		ns, _ := b.timeCalls(do, length)
		return ns / float64(units)
	}}
}

func bySize(name, unit string, small, large int, sizeUnit string, prepare func(size int) timedJob) comparison {
	return comparison{
		name: name, unit: unit, note: fmt.Sprintf("%s and %s %s", count(small), count(large), sizeUnit),
		first:  func() timedJob { return prepare(small) },
		second: func() timedJob { return prepare(large) },
	}
}

func (b *bench) sizeTable() int {
	f, many := viewerFormatter(), b.users(10_000)
	tradeEvent := `{"event":"trade:event","type":1,"data":` + style{}.trade(rand.New(rand.NewPCG(1, 2))) + "}"
	attach := bySize("Journal: Attach elsewhere, until the text so far is there", "reload", 20, 2000, "deltas", b.attachElsewhere)
	attach.needsRedis = true
	table := report{title: "Small and large inputs", texts: 3, columns: []string{"Work", "Per", "Sizes", "Small", "Large", "Large ÷ small"}}
	return b.compare(&table, []comparison{
		bySize("Offer: a quote (goal 50 ns)", "frame", 10, many, "users", b.offerOther(`["t","EURUSD",1.08512,1.08519,1789080000]`)),
		bySize("Offer: another event of the platform", "frame", 10, many, "users", b.offerOther(tradeEvent)),
		bySize("Offer: a delta, to each user in turn", "frame", 10, many, "users", b.offerDeltas),
		bySize("Pool: Acquire and Release", "lease", 10, many, "users", b.acquire),
		attach,
		b.render("Render: AppendJSON", func(w *bytes.Buffer, list blocks.List) error {
			_, err := w.Write(f.AppendJSON(w.AvailableBuffer(), list))
			return err
		}),
		b.render("Render: View, then encoding/json", func(w *bytes.Buffer, list blocks.List) error { return json.NewEncoder(w).Encode(f.View(list)) }),
		b.render("Render: WriteHTML", toBuffer(f.WriteHTML)),
		b.render("Render: WriteMarkdown", toBuffer(f.WriteMarkdown)),
		b.render("Render: WriteText", toBuffer(f.WriteText)),
		b.render("Render: WriteCSV", toBuffer(f.WriteCSV)),
		bySize("Render: an answer's Markdown as HTML", "section of 400 bytes", 1, 200, "sections", b.markdownToHTML),
	})
}

func (b *bench) optionTable() int {
	table := report{title: "What an option costs", texts: 3, columns: []string{"Work", "Per", "Goal", "Without", "With", "With ÷ without"}}
	return b.compare(&table, []comparison{
		b.withProfile("cnv_small"),
		b.withProfile("cnv_usual"),
		b.withProfile("cnv_large"),
		b.withJournal("Journal: an answer of 20 deltas", "run_short"),
		b.withJournal("Journal: a burst of 4,000 deltas", "run_usual"),
	})
}

// compare has each comparison's two jobs take turns, and returns the number of rows that it printed.
func (b *bench) compare(table *report, comparisons []comparison) int {
	for _, c := range comparisons {
		if !b.only.MatchString(c.name) || c.needsRedis && b.redis == nil {
			continue
		}
		first, second := c.first(), c.second()
		first.run(0)
		second.run(0)
		firsts, seconds := make([]float64, b.rounds), make([]float64, b.rounds)
		for i := range b.rounds {
			firsts[i], seconds[i] = first.run(b.roundTime/2), second.run(b.roundTime/2)
		}
		table.add(c.name, c.unit, c.note, duration(median(firsts)), duration(median(seconds)), ratio(medianRatio(seconds, firsts), 0))
		b.profile(c.name, func() { second.run(10 * b.roundTime) })
		for _, job := range []timedJob{first, second} {
			if job.close != nil {
				job.close()
			}
		}
	}
	return table.rows
}

// withProfile compares a page of history with the same page from a server that spells it otherwise.
func (b *bench) withProfile(id string) comparison {
	read := func(id string, p page, options connect.Options) timedJob {
		options.Token = aichat.StaticToken("aichat-token")
		client := aichat.New(must(connect.Dial(ctx, "tcp://"+b.server.tcpAddr, options)), aichat.Options{})
		job := b.repeated(1, func() { expect(historyRows(client, id), p.rows()) })
		job.close = func() { check(client.Close()) }
		return job
	}
	return comparison{
		name: "Profile: history, " + pages[id].String(), unit: "page", note: "at most 2×",
		first: func() timedJob { return read(id, pages[id], connect.Options{}) },
		second: func() timedJob {
			return read(id+respelledSuffix, pages[id], connect.Options{Profile: must(profile.Parse([]byte(respelledProfile)))})
		},
	}
}
