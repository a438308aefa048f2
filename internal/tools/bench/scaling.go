package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/blocks"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/tcp"
)

// A scaling is a job that is timed on a small input and on a large one.
type scaling struct {
	name, unit   string
	sizeUnit     string // what small and large count
	small, large int
	goal         string
	prepare      func(size int) timedJob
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

func (b *bench) scalings() []scaling {
	f, many := viewerFormatter(), b.users(10_000)
	ofUsers := func(name, unit, goal string, prepare func(int) timedJob) scaling {
		return scaling{name, unit, "users", 10, many, goal, prepare}
	}
	return []scaling{
		ofUsers("Offer: a quote", "frame", "50 ns", b.offerOther(`["t","EURUSD",1.08512,1.08519,1789080000]`)),
		ofUsers("Offer: another event of the platform", "frame", "", b.offerOther(`{"event":"trade:event","type":1,"data":`+style{}.trade(rand.New(rand.NewPCG(1, 2)))+"}")),
		ofUsers("Offer: a delta, to each user in turn", "frame", "", b.offerDeltas),
		ofUsers("Pool: Acquire and Release", "lease", "", b.acquire),
		b.render("Render: AppendJSON", func(w *bytes.Buffer, list blocks.List) error {
			_, err := w.Write(f.AppendJSON(w.AvailableBuffer(), list))
			return err
		}),
		b.render("Render: View, then encoding/json", func(w *bytes.Buffer, list blocks.List) error { return json.NewEncoder(w).Encode(f.View(list)) }),
		b.render("Render: WriteHTML", toBuffer(f.WriteHTML)),
		b.render("Render: WriteMarkdown", toBuffer(f.WriteMarkdown)),
		b.render("Render: WriteText", toBuffer(f.WriteText)),
		b.render("Render: WriteCSV", toBuffer(f.WriteCSV)),
	}
}

func (b *bench) scalingTable() int {
	table := report{title: "Small and large inputs", texts: 3, columns: []string{"Work", "Per", "Sizes", "Small", "Large", "Large ÷ small", "Goal"}}
	for _, s := range b.scalings() {
		if !b.only.MatchString(s.name) {
			continue
		}
		small, large := s.prepare(s.small), s.prepare(s.large)
		smalls, larges := make([]float64, b.rounds), make([]float64, b.rounds)
		for i := range b.rounds {
			smalls[i], larges[i] = small.run(b.roundTime/2), large.run(b.roundTime/2)
		}
		table.add(s.name, s.unit, fmt.Sprintf("%s and %s %s", count(s.small), count(s.large), s.sizeUnit),
			duration(median(smalls)), duration(median(larges)), ratio(medianRatio(larges, smalls), 0), s.goal)
		b.profile(s.name, func() { large.run(10 * b.roundTime) })
		for _, job := range []timedJob{small, large} {
			if job.close != nil {
				job.close()
			}
		}
	}
	return table.rows
}

type renderFunc func(w *bytes.Buffer, list blocks.List) error

func toBuffer(write func(io.Writer, blocks.List) error) renderFunc {
	return func(w *bytes.Buffer, list blocks.List) error { return write(w, list) }
}

func (b *bench) render(name string, write renderFunc) scaling {
	return scaling{name, "row", "rows", 5, 5000, "", func(rows int) timedJob {
		list := must(blocks.Decode([]byte(style{}.table(rows))))
		var out bytes.Buffer
		check(write(&out, list))
		expect(bytes.Count(out.Bytes(), []byte("Buy"))+bytes.Count(out.Bytes(), []byte("Sell")), rows)
		length := out.Len()
		return b.repeated(rows, func() {
			out.Reset()
			check(write(&out, list))
			expect(out.Len(), length)
		})
	}}
}

// A gateway is a connection that the program owns, on which each user has a stream open.
type gateway struct {
	*tcp.External
	users   []*aichat.Client
	streams []*aichat.Stream
}

func newGateway(users int) *gateway {
	g := &gateway{}
	g.External = tcp.NewExternal(func(request []byte) error {
		g.Offer(fmt.Appendf(nil, `{"extID":"%s","status":200,"data":%s}`, field(request, "extID"), receipt(field(request, "content"))))
		return nil
	}, tcp.ExternalOptions{})
	g.Connected()
	g.users = usersOf(g.Conn, users)
	for i, user := range g.users {
		params := aichat.SendMessageParams{ConversationID: fmt.Sprintf("cnv_%08x", i), Content: fmt.Sprintf("run_%08x", i)}
		g.streams = append(g.streams, must(user.Chat.Ask(ctx, params)))
	}
	return g
}

func (g *gateway) close() {
	for _, user := range g.users {
		check(user.Close())
	}
	check(g.Close())
}

// offerOther times the offer of a frame that is not the SDK's.
func (b *bench) offerOther(frame string) func(users int) timedJob {
	return func(users int) timedJob {
		const batch = 1000
		g, data := newGateway(users), []byte(frame)
		job := b.repeated(batch, func() {
			for range batch {
				expect(g.Offer(data), false)
			}
		})
		job.close = g.close
		return job
	}
}

// offerDeltas times only the offers. The frames are made before, and the streams are read after.
func (b *bench) offerDeltas(users int) timedJob {
	const text, batch = "position ", 10_000
	g, each, sequence := newGateway(users), batch/users, 0
	frames := make([][]byte, each*users)
	return timedJob{close: g.close, run: func(length time.Duration) float64 {
		elapsed, offered := 0.0, 0
		for began := time.Now(); offered == 0 || time.Since(began) < length; offered += len(frames) {
			for i := range frames {
				user := i % users
				frames[i] = appendEvent(frames[i][:0], g.streams[user].RunID(), fmt.Sprintf("cnv_%08x", user), sequence+1+i/users, `"`+text+`"`)
			}
			sequence += each
			start := b.clock()
			for _, frame := range frames {
				expect(g.Offer(frame), true)
			}
			elapsed += b.clock() - start
			for _, stream := range g.streams {
				expect(len(must(stream.Next(ctx)).(events.Delta).Text), each*len(text))
			}
		}
		return elapsed / float64(offered)
	}}
}

func (b *bench) newPool() *connect.Pool {
	return must(connect.NewPool("tcp://"+b.server.tcpAddr, connect.PoolOptions{Connections: 4}))
}

// acquire times a lease for each user in turn, all of whom have a client already.
func (b *bench) acquire(n int) timedJob {
	pool, users := b.newPool(), make([]connect.User, n)
	for i := range users {
		users[i] = connect.User{ID: fmt.Sprint("user-", i), Token: fmt.Sprint("token-", i)}
	}
	leaseAll := func() {
		for _, user := range users {
			must(pool.Acquire(ctx, user)).Release()
		}
		expect(pool.Len(), n)
	}
	leaseAll()
	job := b.repeated(n, leaseAll)
	job.close = func() { check(pool.Close()) }
	return job
}
