package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/mockserver"
)

const sharedConnections = 4

// runPool has every user ask again and again through one pool. Near the end all its
// connections are cut, so that every open stream has to poll at once.
func runPool(ctx context.Context, c config) error {
	p, err := newPopulation(ctx, c)
	if err != nil {
		return err
	}
	defer p.close()
	options := connect.PoolOptions{MaxUsers: c.users, Connections: sharedConnections}
	if c.sabotage {
		options.Connections *= 2
	}
	pool, err := connect.NewPool(p.server.TCPURL, options)
	if err != nil {
		return err
	}
	defer pool.Close()

	end := time.Now().Add(c.length)
	for _, account := range p.accounts {
		p.repeat(end, func() error {
			lease, err := insist(p, func() (*connect.Lease, error) { return pool.Acquire(p.ctx, connect.User{Token: account.Token}) })
			if err != nil {
				return err
			}
			defer lease.Release()
			return p.ask(lease.Client, account)
		})
	}
	p.sleep(c.length * 9 / 10)
	answers, gaps, open := p.answers.Load(), p.gaps.Load(), p.open.Load()
	connections := p.server.Stats().Connections[mockserver.TCP]
	p.server.Cut()

	err = p.wait()
	clients, heap := pool.Len(), liveHeap()
	err = errors.Join(err, pool.Shutdown(ctx))
	c.log.Printf("%d clients on %d connections; %d answers with %d gaps before the cut, which hit %d streams; closing the idle clients freed %.1f kB each",
		clients, connections, answers, gaps, open, (heap-liveHeap())/1000/float64(max(clients, 1)))
	switch {
	case err != nil:
		return err
	case clients != c.users || connections > sharedConnections:
		return fmt.Errorf("want %d clients on at most %d connections", c.users, sharedConnections)
	case answers == 0 || gaps > 0:
		return errors.New("before the cut, answers should have been typed out with no gap")
	}
	return nil
}
