package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/redisjournal"
)

// replicaEnv makes this program a replica. Its value is a replicaConfig in JSON.
const replicaEnv = "SOAK_REPLICA"

type replicaConfig struct {
	ServerURL, RedisAddr, Prefix string
	Users                        int
}

// A replicaRequest asks Question or, if RunID is set, attaches to that run. The reply has
// the run's id in a header, and a line of JSON for each event.
type replicaRequest struct {
	Token, RunID string
	Question     aichat.SendMessageParams
}

const runIDHeader = "Run-Id"

// A replica is a backend in a process of its own, so that it can really be killed.
type replica struct {
	url     string
	process *exec.Cmd
}

func startReplica(c replicaConfig) (*replica, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(c) // strings and a number cannot fail
	r := &replica{process: exec.Command(program)}
	r.process.Env, r.process.Stderr = append(os.Environ(), replicaEnv+"="+string(encoded)), os.Stderr
	if _, err := r.process.StdinPipe(); err != nil { // the replica exits when this closes
		return nil, err
	}
	output, err := r.process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := r.process.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fscanln(output, &r.url); err != nil {
		r.kill()
		return nil, fmt.Errorf("a replica did not start: %w", err)
	}
	return r, nil
}

func (r *replica) kill() {
	_ = r.process.Process.Kill()
	_ = r.process.Wait()
}

// serveReplica is the main function of a replica. It prints its URL, and serves until its
// parent has gone.
func serveReplica() error {
	var c replicaConfig
	if err := json.Unmarshal([]byte(os.Getenv(replicaEnv)), &c); err != nil {
		return err
	}
	logging.Disable() // go-redis would report each failed dial once Redis is killed
	journal := redisjournal.New(redis.NewClient(&redis.Options{Addr: c.RedisAddr}), redisjournal.Options{Prefix: c.Prefix})
	pool, err := connect.NewPool(c.ServerURL, connect.PoolOptions{
		MaxUsers: c.Users, Connections: sharedConnections, Client: aichat.Options{Journal: journal},
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Printf("http://%s\n", listener.Addr())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		listener.Close()
	}()
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := relay(w, r, pool); err != nil {
			fmt.Fprintln(w, err) // it is no event, so a user who is still there fails the scenario
		}
	}))
}

func relay(w http.ResponseWriter, r *http.Request, pool *connect.Pool) error {
	var request replicaRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return err
	}
	ctx := r.Context()
	lease, err := pool.Acquire(ctx, connect.User{Token: request.Token})
	if err != nil {
		return err
	}
	defer lease.Release()
	stream, err := request.open(ctx, lease.Client)
	if err != nil {
		return err
	}
	defer lease.Follow(stream)

	w.Header().Set(runIDHeader, stream.RunID())
	for lines := json.NewEncoder(w); ; {
		event, err := stream.Next(ctx) // unlike Events, it leaves the stream open if the user goes
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := errors.Join(lines.Encode(event), http.NewResponseController(w).Flush()); err != nil {
			return err
		}
	}
}

func (r replicaRequest) open(ctx context.Context, client *aichat.Client) (*aichat.Stream, error) {
	if r.RunID != "" {
		return client.Chat.Attach(ctx, r.RunID)
	}
	return client.Chat.Ask(ctx, r.Question)
}
