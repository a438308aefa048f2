package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// A contender is one of the backends in a workload.
type contender struct {
	kind       backendKind
	flags      []string // of aichat serve
	cpuGoal    float64  // the goal for Node's CPU time ÷ this one's; 0 if there is none
	memoryGoal float64
}

type backendKind int

const (
	aichatBackend backendKind = iota
	nodeBackend
	relayBackend
)

func (c contender) String() string {
	switch c.kind {
	case nodeBackend:
		return "Node"
	case relayBackend:
		return "A bare Go relay"
	}
	return "`" + strings.Join(append([]string{"aichat serve"}, c.flags...), " ") + "`"
}

// needsRedis reports whether the flags end in --redis, whose value is known only at run time.
func (c contender) needsRedis() bool { return slices.Contains(c.flags, "--redis") }

// A backend is a contender's running process.
type backend struct {
	contender
	row     string
	url     string
	cmd     *exec.Cmd
	in      io.Writer
	out     *bufio.Reader
	browser *http.Client

	profilePath string // set for a round that is profiled
}

// builder returns a function that builds cmd/aichat once.
func (b *bench) builder() func() string {
	return sync.OnceValue(func() string {
		path := filepath.Join(b.tempDir, "aichat")
		build := exec.Command("go", "build", "-o", path)
		if b.profileDir != "" {
			overlay := filepath.Join(b.tempDir, "overlay.json")
			check(os.WriteFile(overlay, must(json.Marshal(map[string]map[string]string{"Replace": {
				filepath.Join(packageDir("cmd/aichat"), "profiler.go"): filepath.Join(packageDir("internal/tools/bench"), "testdata", "profiler.go"),
			}})), 0o600))
			build.Args = append(build.Args, "-overlay", overlay)
		}
		build.Args = append(build.Args, modulePath+"/cmd/aichat")
		build.Stderr = os.Stderr
		check(build.Run())
		return path
	})
}

// startBackends starts those of a workload's contenders that are wanted and can run here.
func (b *bench) startBackends(workload, serverAddr string, contenders []contender) (started []*backend) {
	for _, c := range contenders {
		be := &backend{contender: c, row: workload + ": " + c.String()}
		switch {
		case !b.only.MatchString(be.row):
			continue
		case !canMeasureProcesses:
			log.Printf("skipping %q, which needs Linux", be.row)
			continue
		case c.kind == nodeBackend && b.node.aiVersion == "", c.needsRedis() && b.redis == nil:
			continue // that was said at the start
		case c.kind == nodeBackend:
			be.cmd = b.node.command("backend.mjs", serverAddr)
		case c.kind == relayBackend:
			be.cmd = childCommand(relayRole, serverAddr)
		default:
			be.cmd = exec.Command(b.aichat(), "serve", "--addr", "127.0.0.1:0", "--url", "tcp://"+serverAddr)
			// The user's own settings must not send it to another server.
			be.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AICHAT_") })
			be.cmd.Args = append(be.cmd.Args, c.flags...)
			if c.needsRedis() {
				be.cmd.Args = append(be.cmd.Args, "redis://"+b.redis.Addr)
			}
		}
		be.start()
		started = append(started, be)
	}
	return started
}

func (be *backend) start() {
	be.cmd.Stderr = os.Stderr
	be.in, be.out = must(be.cmd.StdinPipe()), bufio.NewReader(must(be.cmd.StdoutPipe()))
	endWithParent(be.cmd)
	check(be.cmd.Start())
	var ready struct{ URL string }
	check(json.Unmarshal(must(be.out.ReadBytes('\n')), &ready))
	be.url = ready.URL
	be.browser = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 16, DisableCompression: true}}
}

func (be *backend) stop() {
	be.browser.CloseIdleConnections()
	check(be.cmd.Process.Kill())
	_ = be.cmd.Wait() // it reports the kill
}

func (be *backend) peakMemory() float64 { return peakMemory(be.cmd.Process.Pid) }

// cpuTimeDuring returns the nanoseconds of CPU time that the backend used while do ran.
func (be *backend) cpuTimeDuring(do func()) float64 {
	if be.profilePath != "" {
		be.tellProfiler(be.profilePath)
		defer be.tellProfiler("")
	}
	before := cpuTime(be.cmd.Process.Pid)
	do()
	return cpuTime(be.cmd.Process.Pid) - before
}

// tellProfiler sends a line to testdata/profiler.go, and waits for its answer.
func (be *backend) tellProfiler(line string) {
	must(fmt.Fprintln(be.in, line))
	must(be.out.ReadString('\n'))
}

// profileBackend runs one more round with the backend's profiler on, if profiles are wanted.
func (b *bench) profileBackend(be *backend, round func()) {
	if b.profileDir != "" && be.kind == aichatBackend {
		be.profilePath = b.profilePath(be.row)
		round()
	}
}

// request sends what a user's browser would, and returns the body of a successful response.
func (be *backend) request(user int, method, path, body string) io.ReadCloser {
	req := must(http.NewRequest(method, be.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", fmt.Sprint("Bearer token-", user))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept-Language", viewerLocale)
	req.Header.Set("X-Time-Zone", viewerZone)
	req.Header.Set("X-Currency", viewerCurrency)
	resp, err := be.browser.Do(req)
	check(err)
	if resp.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: %s: %s", be.row, resp.Status, must(io.ReadAll(resp.Body))))
	}
	return resp.Body
}

// backendRounds is fewer than the other rows' rounds, because each is much longer.
func (b *bench) backendRounds() int { return (b.rounds + 2) / 3 }

// relayCommand asks the paced server for an answer that is already in the browser's format.
const relayCommand = "Relay"

// serveRelay is the least that a backend on net/http can do: it copies bytes from
// a socket to a response, and parses nothing. It shows the limit for any Go backend.
func serveRelay(serverAddr string) {
	runtime.GOMAXPROCS(1) // as aichat serve does at this load, since it is cheaper
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf(`{"url":"http://%s"}`+"\n", listener.Addr())
	check(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := must(net.Dial("tcp", serverAddr))
		defer conn.Close()
		must(fmt.Fprintf(conn, `{"command":"%s","content":"%s"}`+"\r\n", relayCommand, field(must(io.ReadAll(r.Body)), "text")))
		buffer := make([]byte, 4<<10)
		for n, err := conn.Read(buffer); err == nil; n, err = conn.Read(buffer) {
			must(w.Write(buffer[:n]))
			w.(http.Flusher).Flush()
		}
	})))
}
