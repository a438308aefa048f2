package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aichat/aichat/events"
	"github.com/aichat/aichat/internal/redistest"
	"github.com/aichat/aichat/mockserver"
)

const (
	replicaCount = 3
	// doomed is the replica that is killed.
	doomed = 0

	// maxReload bounds the 99th percentile of the time that a reload takes to show the text
	// so far. A short run has few reloads and shares its machine, so it gets maxShortReload,
	// which is still less than the rest of an answer takes.
	maxReload      = 100 * time.Millisecond
	maxShortReload = time.Second
)

var errReplicaGone = errors.New("the connection to a replica broke")

// A backend is the replicas, as their users see them.
type backend struct {
	*population
	replicas []*replica
	browser  *http.Client

	killed      atomic.Bool
	interrupted atomic.Int64 // the streams that the killed replica was serving

	mu      sync.Mutex
	reloads []time.Duration // those that began before the kill
}

// runReplicas kills a replica halfway through, and Redis after three quarters.
func runReplicas(ctx context.Context, c config) error {
	p, err := newPopulation(ctx, c)
	if err != nil {
		return err
	}
	defer p.close()
	store, err := redistest.Start()
	if err != nil {
		return err
	}
	defer store.Kill()
	b := &backend{population: p, browser: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: c.users}}}
	defer b.browser.CloseIdleConnections()
	for i := range replicaCount {
		settings := replicaConfig{ServerURL: p.server.TCPURL, RedisAddr: store.Addr, Users: c.users}
		if c.sabotage {
			settings.Prefix = fmt.Sprint(i)
		}
		r, err := startReplica(settings)
		if err != nil {
			return err
		}
		defer r.kill()
		b.replicas = append(b.replicas, r)
	}

	end := time.Now().Add(c.length)
	for _, account := range p.accounts {
		p.repeat(end, func() error { return b.askAndReload(account) })
	}
	p.sleep(c.length / 2)
	b.killed.Store(true)
	b.replicas[doomed].kill()
	p.sleep(c.length / 4)
	store.Kill()
	gapsWithRedis := p.gaps.Load()

	if err := p.wait(); err != nil {
		return err
	}
	if len(b.reloads) == 0 || b.interrupted.Load() == 0 || p.gaps.Load() == gapsWithRedis {
		return errors.New("the run was too small: no reload was timed, or a kill hit no stream")
	}
	slices.Sort(b.reloads)
	percentile := func(n int) time.Duration { return b.reloads[(len(b.reloads)-1)*n/100].Round(100 * time.Microsecond) }
	c.log.Printf("%d reloads showed the text so far in %v at the median, %v at the 99th percentile and %v at most; the replica's death broke %d streams",
		len(b.reloads), percentile(50), percentile(99), percentile(100), b.interrupted.Load())
	limit := maxReload
	if c.short {
		limit = maxShortReload
	}
	if percentile(99) > limit {
		return fmt.Errorf("the 99th percentile of reloads is over %v", limit)
	}
	return nil
}

// askAndReload asks on one replica, leaves after a few words, and reads the answer on another.
func (b *backend) askAndReload(account mockserver.Account) error {
	question, err := b.newQuestion(account)
	if err != nil {
		return err
	}
	defer b.countStream()()
	v := &visit{request: replicaRequest{Token: account.Token, Question: question}, replica: -1}
	leaveAt := 1 + rand.IntN(60)
	if err := b.visit(v, func() bool { return len(v.shown.text) >= leaveAt }); err != nil {
		return err
	}

	began, seen, timed := time.Now(), v.shown.text, !b.killed.Load()
	v.pages = append(v.pages, v.shown)
	err = b.visit(v, func() bool {
		// A reload that the kill overtakes is timed only if the kill did not touch it.
		if timed && len(v.shown.text) >= len(seen) {
			timed = false
			b.noteReload(v, time.Since(began))
		}
		return false
	})
	if err != nil {
		return err
	}
	for _, earlier := range v.pages {
		if earlier.replaced || !strings.HasPrefix(v.shown.text, earlier.text) {
			return fmt.Errorf("%w: run %s showed another text before a reload", errWrong, v.request.RunID)
		}
	}
	return b.check(question, v.request.RunID, v.shown)
}

// A visit is one user's requests for one answer.
type visit struct {
	request  replicaRequest
	replica  int  // the one used last
	onDoomed bool // some request went to the replica that is killed
	shown    page
	pages    []page // what was shown before each reload
}

func (b *backend) noteReload(v *visit, took time.Duration) {
	if !v.onDoomed || !b.killed.Load() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reloads = append(b.reloads, took)
	}
}

// visit loads the answer from another replica than the last, and reads it until it ends or
// leave reports true. If the replica is killed meanwhile, it loads the answer again.
func (b *backend) visit(v *visit, leave func() bool) error {
	for {
		for last := v.replica; v.replica == last || v.replica == doomed && b.killed.Load(); {
			v.replica = rand.IntN(replicaCount)
		}
		v.onDoomed = v.onDoomed || v.replica == doomed
		v.shown = page{}
		err := b.load(v, leave)
		if !errors.Is(err, errReplicaGone) || v.replica != doomed || !b.killed.Load() {
			return err
		}
		v.pages = append(v.pages, v.shown)
		b.interrupted.Add(1)
	}
}

func (b *backend) load(v *visit, leave func() bool) error {
	body, err := json.Marshal(v.request)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(b.ctx, http.MethodPost, b.replicas[v.replica].url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := b.browser.Do(request)
	if err != nil {
		return fmt.Errorf("%w: %w", errReplicaGone, err)
	}
	defer response.Body.Close()
	v.request.RunID = response.Header.Get(runIDHeader)

	for lines := bufio.NewReader(response.Body); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("%w: %w", errReplicaGone, err)
		}
		event, err := events.Unmarshal(line)
		if err != nil {
			return fmt.Errorf("%w: the replica said: %.300s", errLost, line)
		}
		v.shown.apply(event)
		if leave() || v.shown.completed {
			return nil
		}
	}
}
