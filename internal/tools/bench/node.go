package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const modulePath = "github.com/aichat/aichat"

// packageDir returns the source directory of one of the module's packages.
func packageDir(name string) string {
	list := exec.Command("go", "list", "-f", "{{.Dir}}", modulePath+"/"+name)
	list.Stderr = os.Stderr
	return strings.TrimSpace(string(must(list.Output())))
}

// A nodeSetup is what this machine has for the Node baselines.
type nodeSetup struct {
	dir       string
	version   string // empty if there is no Node
	aiVersion string // empty if the AI SDK is not installed
}

// findNode also says on standard error what will be skipped.
func findNode() nodeSetup {
	version, err := exec.Command("node", "--version").Output()
	if err != nil {
		log.Printf("skipping Node's figures, which need node on the PATH: %v", err)
		return nodeSetup{}
	}
	n := nodeSetup{dir: filepath.Join(packageDir("internal/tools/bench"), "node"), version: strings.TrimSpace(string(version))}
	manifest, err := os.ReadFile(filepath.Join(n.dir, "node_modules", "ai", "package.json"))
	if err != nil {
		log.Printf("skipping the Node backend, which needs the AI SDK: run npm ci --prefix %s", n.dir)
		return n
	}
	var ai struct{ Version string }
	check(json.Unmarshal(manifest, &ai))
	n.aiVersion = ai.Version
	return n
}

func (n nodeSetup) String() string {
	switch {
	case n.version == "":
		return "no Node"
	case n.aiVersion == "":
		return "Node " + n.version
	}
	return fmt.Sprintf("Node %s with ai %s", n.version, n.aiVersion)
}

func (n nodeSetup) command(script, serverAddr string) *exec.Cmd {
	cmd := exec.Command("node", filepath.Join(n.dir, script), serverAddr)
	cmd.Env = append(os.Environ(), "NODE_ENV=production")
	return cmd
}

// A nodeJob tells node/client.mjs what to do, and what it should get.
type nodeJob struct {
	Kind         string `json:"kind"`
	ID           string `json:"id"`
	Conversation string `json:"conversation"`
	Callers      int    `json:"callers"`
	Calls        int    `json:"calls"` // of each caller
	Text         string `json:"text"`
	Rows         int    `json:"rows"`
	Nanoseconds  int64  `json:"nanoseconds"`
}

// A nodeClient is a running node/client.mjs.
type nodeClient struct {
	cmd     *exec.Cmd
	jobs    io.WriteCloser
	results *bufio.Reader
}

func (n nodeSetup) startClient(serverAddr string, byCPU bool) *nodeClient {
	cmd := n.command("client.mjs", serverAddr)
	if byCPU {
		cmd.Args = append(cmd.Args, "cpu")
	}
	cmd.Stderr = os.Stderr
	c := &nodeClient{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	return c
}

// time repeats a job for the given time, and returns the nanoseconds of one pass.
func (c *nodeClient) time(job nodeJob, length time.Duration) (ns float64) {
	job.Nanoseconds = length.Nanoseconds()
	check(json.NewEncoder(c.jobs).Encode(job))
	must(fmt.Fscanln(c.results, &ns))
	return ns
}

func (c *nodeClient) stop() {
	c.jobs.Close()
	check(c.cmd.Wait())
}
