package main

import (
	"context"
	"errors"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

// deltasEach is a little over the number of deltas in the longest of the answers.
const deltasEach = 50

// A route says how users reach the server.
type route func(*mockserver.Server) (url string, options connect.PoolOptions)

func ownTCP(s *mockserver.Server) (string, connect.PoolOptions) {
	return s.TCPURL, connect.PoolOptions{}
}

func sharedTCP(s *mockserver.Server) (string, connect.PoolOptions) {
	return s.TCPURL, connect.PoolOptions{Connections: sharedConnections}
}

func restWithFeed(s *mockserver.Server) (string, connect.PoolOptions) {
	return s.RESTURL, connect.PoolOptions{Connect: connect.Options{EventsURL: s.WSURL}}
}

func restAlone(s *mockserver.Server) (string, connect.PoolOptions) {
	return s.RESTURL, connect.PoolOptions{}
}

// overload measures the requests that a healthy server is offered, and then lets it serve a
// tenth of that rate. Questions come at a fixed rate throughout. Users who each waited for
// their last answer would slow down by themselves, whatever the SDK did.
func overload(via route) func(context.Context, config) error {
	return func(ctx context.Context, c config) error {
		p, err := newPopulation(ctx, c)
		if err != nil {
			return err
		}
		defer p.close()
		url, options := via(p.server)
		options.MaxUsers = c.users
		if c.sabotage {
			options.Client.Middleware = []aichat.Middleware{resendEverySecond}
		}
		pool, err := connect.NewPool(url, options)
		if err != nil {
			return err
		}
		defer pool.Close()
		var clients []*aichat.Client
		for _, account := range p.accounts {
			lease, err := pool.Acquire(ctx, connect.User{Token: account.Token})
			if err != nil {
				return err
			}
			defer lease.Release()
			clients = append(clients, lease.Client)
		}

		answerTime := deltasEach * c.pace
		interval := answerTime / time.Duration(c.users)
		asking, stopAsking := context.WithCancel(p.ctx)
		defer stopAsking()
		p.start(func() error {
			for i, began := 0, time.Now(); asking.Err() == nil; i++ {
				p.start(func() error { return p.ask(clients[i%c.users], p.accounts[i%c.users]) })
				time.Sleep(time.Until(began.Add(time.Duration(i+1) * interval)))
			}
			return nil
		})

		p.sleep(answerTime) // until answers end as often as they begin
		// A question needs two requests. A count below that only shows that the machine was busy.
		healthy := max(offeredRate(p, "healthy", c.length/2), 2/interval.Seconds())
		p.server.SetSpeed(mockserver.Speed{RequestsPerSecond: healthy / 10})
		overloaded := offeredRate(p, "overloaded", c.length)
		waiting := p.server.Stats().WaitingRequests
		p.server.SetSpeed(mockserver.Speed{})
		stopAsking()

		err = p.wait()
		c.log.Printf("at %.0f questions a second, the server was offered %.0f requests a second when healthy, and %.0f during %v at a tenth of that; %d were waiting by then",
			1/interval.Seconds(), healthy, overloaded, c.length, waiting)
		switch {
		case overloaded > healthy:
			err = errors.Join(err, errors.New("the clients added load to an overloaded server"))
		case waiting == 0:
			err = errors.Join(err, errors.New("the server was not overloaded"))
		}
		return err
	}
}

// offeredRate counts the requests that reach the server for some time, prints their kinds,
// and returns their number a second.
func offeredRate(p *population, phase string, d time.Duration) float64 {
	count := func() [4]int {
		s := p.server
		return [...]int{s.Stats().OfferedRequests, s.Tally("AIChatSendMessage").Arrived, s.Tally("AIChatGetRun").Arrived, s.Tally("AIPing").Arrived}
	}
	before, began := count(), time.Now()
	p.sleep(d)
	after, seconds := count(), time.Since(began).Seconds()
	rate := func(i int) float64 { return float64(after[i]-before[i]) / seconds }
	p.log.Printf("%s, each second: %.0f questions, %.0f reads of runs and %.0f pings", phase, rate(1), rate(2), rate(3))
	return rate(0)
}

// resendEverySecond is the impatience that the scenario must catch.
func resendEverySecond(next aichat.Handler) aichat.Handler {
	return func(ctx context.Context, req *aichat.Request) (*aichat.Reply, error) {
		for {
			attempt, cancel := context.WithTimeout(ctx, time.Second)
			reply, err := next(attempt, req)
			late := err != nil && attempt.Err() != nil && ctx.Err() == nil
			cancel()
			if !late {
				return reply, err
			}
		}
	}
}
