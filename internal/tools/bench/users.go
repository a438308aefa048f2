package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/redisjournal"
	"github.com/aichat/aichat/tcp"
)

// This file has the jobs of a backend with many users: the program's own connection, the pool and the journal.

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

// A replica is a client with a journal of its own, on the run's Redis.
type replica struct {
	*aichat.Client
	journal *redisjournal.Journal
	redis   *redis.Client
}

func (b *bench) newReplica(serverAddr string) *replica {
	r := &replica{redis: redis.NewClient(&redis.Options{Addr: b.redis.Addr})}
	r.journal = redisjournal.New(r.redis, redisjournal.Options{})
	conn := must(tcp.Dial(ctx, "tcp://"+serverAddr, tcp.Options{Token: aichat.StaticToken("aichat-token")}))
	r.Client = aichat.New(conn, aichat.Options{Journal: r.journal})
	return r
}

func (r *replica) close() {
	check(r.Close())
	check(r.journal.Close())
	check(r.redis.Close())
}

// expectInJournal makes sure that a row which is meant to write the journal has done so.
func (b *bench) expectInJournal(runID string) {
	client := redis.NewClient(&redis.Options{Addr: b.redis.Addr})
	defer client.Close()
	expect(must(client.Exists(ctx, "aichat:run:"+runID).Result()), 1)
}

// streamJob times an answer's deltas as they come in a burst.
func (b *bench) streamJob(client *aichat.Client, id string, stop func()) timedJob {
	_, want := answers[id].frames(id)
	job := b.repeated(answers[id].deltas, func() { expect(askAndRead(client, id), want) })
	job.close = stop
	return job
}

func (b *bench) withJournal(name, id string) comparison {
	return comparison{name: name, unit: "delta", needsRedis: true,
		first: func() timedJob {
			client := dial("tcp://"+b.server.tcpAddr, "")
			return b.streamJob(client, id, func() { check(client.Close()) })
		},
		second: func() timedJob {
			r := b.newReplica(b.server.tcpAddr)
			return b.streamJob(r.Client, id, func() {
				check(r.Shutdown(ctx))
				r.close()
				b.expectInJournal(id)
			})
		},
	}
}

// attachElsewhere times a reload that lands on another replica, until it has all the text so far.
// The server stores no partial text, so that text can come only from the journal.
func (b *bench) attachElsewhere(deltas int) timedJob {
	server := startPacedServer()
	asker, other := b.newReplica(server.listener.Addr().String()), b.newReplica(server.listener.Addr().String())
	run := server.newRun(0, deltas)
	asked := must(asker.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: run.conversationID, Content: run.id}))
	server.typeOut([]*pacedRun{run}, 200*time.Microsecond)
	job := b.repeated(1, func() {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		stream := must(other.Chat.Attach(ctx, run.id))
		defer stream.Close()
		for rest := run.text; rest != ""; {
			text := must(stream.Next(ctx)).(events.Delta).Text
			expect(strings.HasPrefix(rest, text), true)
			rest = rest[len(text):]
		}
	})
	job.close = func() {
		check(asked.Close())
		asker.close()
		other.close()
		server.listener.Close()
	}
	return job
}
