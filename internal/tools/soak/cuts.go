package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/rest"
)

const (
	streamsEach = 2
	// outage is how long the listeners stay down, halfway through.
	outage = 5 * time.Second
	// window is the time over which dials and reads are counted.
	window = 100 * time.Millisecond
	// maxShare is the most of the clients that may dial, or of the streams that may read
	// their run, in one window after the outage.
	maxShare = 0.25
)

// runCuts gives each user a client with two streams at a time. A tenth of them use REST.
func runCuts(ctx context.Context, c config) error {
	p, err := newPopulation(ctx, c)
	if err != nil {
		return err
	}
	defer p.close()
	var dials atomic.Int64
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	shared := rest.NewHTTPClient()
	shared.Transport.(*http.Transport).DialContext = dial
	defer shared.CloseIdleConnections()

	end := time.Now().Add(c.length)
	for i, account := range p.accounts {
		url, options := p.server.TCPURL, connect.Options{Dial: dial}
		if i%10 == 0 {
			url, options = p.server.RESTURL, connect.Options{EventsURL: p.server.WSURL, HTTPClient: shared}
		}
		options.Token = aichat.StaticToken(account.Token)
		if c.sabotage {
			options.Keepalive.Reconnect = aichat.Backoff{Min: 50 * time.Millisecond, Max: 50 * time.Millisecond}
		}
		transport, err := connect.Dial(ctx, url, options)
		if err != nil {
			return err
		}
		client := aichat.New(transport, aichat.Options{})
		defer client.Close()
		for range streamsEach {
			p.repeat(end, func() error { return p.ask(client, account) })
		}
	}

	cuts := 0
	for time.Until(end) > c.length/2 && p.sleep(window) {
		cuts += cutSome(p)
	}
	p.server.Stop()
	p.sleep(outage)
	if err := p.server.Restart(); err != nil {
		return err
	}

	var peakDials, peakReads float64
	dials.Store(0)
	reads, counted := p.server.Tally("AIChatGetRun").Arrived, time.Now()
	for last := counted.Add(max(time.Until(end), time.Second)); time.Now().Before(last) && p.sleep(window); {
		windows := float64(time.Since(counted)) / float64(window) // more than one on a busy machine
		total := p.server.Tally("AIChatGetRun").Arrived
		peakDials = max(peakDials, float64(dials.Swap(0))/windows)
		peakReads = max(peakReads, float64(total-reads)/windows)
		reads, counted = total, time.Now()
		cuts += cutSome(p)
	}

	err = p.wait()
	c.log.Printf("%d cuts; after a %v outage, at most %.0f dials and %.0f reads of runs in %v", cuts, outage, peakDials, peakReads, window)
	if peakDials > maxShare*float64(c.users) || peakReads > maxShare*float64(c.users*streamsEach) {
		err = errors.Join(err, errors.New("too many clients came back at once"))
	}
	return err
}

// cutSome cuts the connections of about one user in a thousand, and returns their number.
func cutSome(p *population) int {
	var tokens []string
	for _, account := range p.accounts {
		if rand.IntN(1000) == 0 {
			tokens = append(tokens, account.Token)
		}
	}
	if len(tokens) > 0 { // none would mean all
		p.server.Cut(tokens...)
	}
	return len(tokens)
}
