package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/mockserver/conformance"
)

const managerTokenVariable = "AICHAT_MANAGER_TOKEN"

var errLeftovers = errors.New("some of the run's records could not be deleted")

type conformCmd struct {
	Write           bool   `help:"Also ask up to 14 questions, and create, change and delete records of its own. Without it, it only reads."`
	ReloadKnowledge bool   `help:"With --write, really reload the knowledge base, which everyone shares."`
	Learn           string `placeholder:"FILE" help:"In place of the checks, learn how the server spells things, and write that profile to the file. It learns far more with --write."`
	Output          string `enum:"text,json" default:"text" help:"text or json."`

	MaxBlocks     int           `default:"3" help:"The server's setting for the most blocks in an answer."`
	MaxBlockRows  int           `default:"50" help:"The server's setting for the most rows in a block."`
	Timeout       time.Duration `default:"10s" help:"How long to wait for a reply."`
	AnswerTimeout time.Duration `default:"3m" help:"How long to wait for the answers."`

	Server serverFlags `embed:""`
}

// Help is shown under the command's summary.
func (*conformCmd) Help() string {
	return "The token must be a client's. Set " + managerTokenVariable + " to check the manager's commands too."
}

// Run prints the report, even of a run that was interrupted.
func (c *conformCmd) Run(ctx context.Context, e *env) error {
	if err := c.startFromLearnedFile(e); err != nil {
		return err
	}
	config, err := c.config(e)
	if err != nil {
		return err
	}
	if c.Write {
		var stop func()
		ctx, stop = surviveSignals(ctx)
		defer stop()
	}
	config.Progress = progressByTopic(ctx, e, c.Write)
	if c.Learn != "" {
		return c.learn(ctx, e, config)
	}
	report, err := conformance.Run(ctx, config)
	if report == nil {
		return err
	}
	if err := errors.Join(err, c.print(ctx, e, report)); err != nil {
		return err
	}
	if differing := len(report.With(conformance.Differs)); differing > 0 {
		return fmt.Errorf("the server differs in %d of %d checks", differing, len(report.Results))
	}
	if !report.OK() {
		return errLeftovers
	}
	return nil
}

// surviveSignals keeps the process alive until the run has deleted its records.
// Only a second Ctrl-C still ends it at once. A second SIGTERM does not, because
// timeout(1) and process managers often send two.
func surviveSignals(ctx context.Context) (context.Context, func()) {
	// With a receiver for SIGPIPE, a write to a closed pipe fails and the run goes on.
	pipes := make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGQUIT)
	return ctx, func() {
		stop()
		signal.Stop(pipes)
	}
}

func (c *conformCmd) print(ctx context.Context, e *env, report interface{ WriteText(io.Writer) error }) error {
	return abandonAfter(ctx, writeGrace, func() error {
		if c.Output == "text" {
			return report.WriteText(e.stdout)
		}
		encoder := json.NewEncoder(e.stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	})
}

func (c *conformCmd) config(e *env) (config conformance.Config, err error) {
	s, err := c.Server.resolve(e)
	manager := strings.TrimSpace(e.getenv(managerTokenVariable))
	switch {
	case err != nil:
		return config, err
	case s.url == "":
		return config, usagef("conform needs a server: set --url or AICHAT_URL")
	case manager == s.token:
		return config, usagef("the first token must be a client's, but is the same as %s", managerTokenVariable)
	case c.ReloadKnowledge && (!c.Write || manager == ""):
		return config, usagef("--reload-knowledge needs --write and %s", managerTokenVariable)
	case min(c.MaxBlocks, c.MaxBlockRows) < 1 || min(c.Timeout, c.AnswerTimeout) <= 0:
		return config, usagef("--max-blocks, --max-block-rows, --timeout and --answer-timeout must be above 0")
	}
	config = conformance.Config{
		URL: s.url, EventsURL: s.EventsURL, Token: aichat.StaticToken(s.token), Login: s.Login, AuthScheme: s.AuthScheme, Routes: s.Routes, TLS: s.TLS, Profile: s.Profile,
		Write: c.Write, ReloadKnowledge: c.ReloadKnowledge, MaxBlocks: c.MaxBlocks, MaxBlockRows: c.MaxBlockRows,
		Timeout: c.Timeout, AnswerTimeout: c.AnswerTimeout,
	}
	if manager != "" {
		config.ManagerToken = aichat.StaticToken(manager)
	}
	return config, nil
}

// progressByTopic prints a line as each topic is first reached, which suits a
// log as well as a terminal. After a signal it does not wait for a full pipe,
// which would hold up the deletion of the run's records.
func progressByTopic(ctx context.Context, e *env, write bool) func(name string, n, total int) {
	seen := map[string]bool{}
	return func(name string, n, total int) {
		if topic, _, _ := strings.Cut(name, "/"); !seen[topic] {
			seen[topic] = true
			if topic == "run" && write {
				topic += ": asking, and waiting for the answers"
			}
			_ = abandonAfter(ctx, writeGrace, func() error {
				e.statusf("%3d/%d %s", n, total, topic)
				return nil
			})
		}
	}
}
