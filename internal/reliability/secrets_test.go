package reliability

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/connect"
	"github.com/aichat/aichat/events"
	mock "github.com/aichat/aichat/mockserver"
	"github.com/aichat/aichat/rest"
	"github.com/aichat/aichat/tcp"
)

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func TestNoSecretIsLoggedOrPrinted(t *testing.T) {
	const token, question, answer = "CANARY/token", "CANARY question?", "CANARY answer"
	each(t, allWays, paced, func(t *testing.T, r *rig) {
		var out lockedText
		debug := &slog.HandlerOptions{Level: slog.LevelDebug}
		logger := slog.New(slog.NewMultiHandler(slog.NewTextHandler(&out, debug), slog.NewJSONHandler(&out, debug)))
		show := func(values ...any) {
			for _, v := range values {
				fmt.Fprintf(&out, "%v %+v\n", v, v)
				logger.Info("printed", "value", v)
			}
		}
		_, err := r.server.AddAccount(mock.Account{Token: token})
		require.NoError(t, err)
		r = newRig(t, r.way, r.server, token, logger)
		ctx := t.Context()

		r.server.AddScript(mock.Script{Deltas: []string{answer, answer, answer}})
		r.server.AddFault(mock.Fault{Action: mock.Cut, Delta: 2})
		params := aichat.SendMessageParams{ConversationID: r.conversation(t), Content: question}
		stream, err := r.Chat.Ask(ctx, params)
		require.NoError(t, err)
		for event, err := range stream.Events(ctx) {
			show(event, err, stream)
		}
		run, err := stream.Result(ctx)
		require.NoError(t, err)
		history, err := r.Chat.GetConversation(ctx, aichat.GetConversationParams{ConversationID: params.ConversationID})
		require.NoError(t, err)
		list, err := r.Chat.ListConversations(ctx, aichat.ListConversationsParams{})
		require.NoError(t, err)
		show(params, run, *run, history, history.Messages[0], list, r.Client, events.Replace{Text: answer},
			aichat.Request{Data: []byte(question)}, &aichat.Reply{Data: run.Raw},
			tcp.Options{Token: aichat.StaticToken(token)}, rest.Options{Token: aichat.StaticToken(token)})

		// Servers and proxies echo what they refuse.
		for _, fault := range []mock.Fault{
			{Action: mock.Fail, Status: 400, Message: "bad token " + token + " or text " + question},
			{Action: mock.Fail, Status: 401, Body: `{"message":"CANARY\u002ftoken"}`},
			{Action: mock.Fail, Status: 502, Body: "<p>?query=" + url.QueryEscape(question) + "&token=" + url.QueryEscape(token)},
			{Action: mock.Fail, Status: 200, Body: "<p>" + answer},
			{Action: mock.Fail, Status: 200, Body: `{"runId":["` + answer + `"],"rows":"` + answer + `"}`},
			{Action: mock.Cut}, {Action: mock.Silence},
		} {
			if r.way == overTCP && fault.Status == 401 {
				continue // there the mock sends a Body as a string, not as JSON
			}
			fault.Count = mock.Always
			handle := r.server.AddFault(fault)
			_, askErr := r.Chat.Ask(ctx, params)
			_, searchErr := r.Chat.SearchKnowledge(ctx, aichat.SearchKnowledgeParams{Query: question})
			for _, err := range []error{askErr, searchErr} {
				require.Error(t, err)
				show(err, fmt.Sprintf("%#v", err))
			}
			handle.Remove()
		}
		for _, state := range r.statesSoFar() {
			show(state)
		}

		text := out.text.String()
		assert.Contains(t, text, "level=DEBUG")
		assert.Contains(t, text, "[redacted]")
		for line := range strings.Lines(text) {
			assert.NotContains(t, line, "CANARY")
			assert.NotContains(t, line, "67 65 78 65", "the same, printed as bytes")
		}
	})
}

// issue returns a certificate signed by parent, or by itself if that is nil.
func issue(t *testing.T, name string, parent *tls.Certificate, change func(*x509.Certificate)) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true,
	}
	change(template)
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: append([][]byte{der}, parent.Certificate...), PrivateKey: key, Leaf: leaf}
}

// terminateTLS is an operator's proxy. It returns the secure form of a URL of the mock's.
func terminateTLS(t *testing.T, certificate *tls.Certificate, plainURL, scheme string) string {
	u, err := url.Parse(plainURL)
	require.NoError(t, err)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{*certificate}, NextProtos: []string{"http/1.1"}})
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", u.Host); err == nil {
				go pump(front, back)
				go pump(back, front)
			}
		}
	}()
	return scheme + "://" + listener.Addr().String() + u.Path
}

func TestTLSIsVerified(t *testing.T) {
	authority := func(c *x509.Certificate) { c.IsCA, c.KeyUsage = true, x509.KeyUsageCertSign }
	root := issue(t, "root", nil, authority)
	intermediate := issue(t, "intermediate", root, authority)
	good := issue(t, "server", intermediate, func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	misnamed := issue(t, "server", intermediate, func(c *x509.Certificate) { c.DNSNames = []string{"other.test"} })
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(root.Leaf)
	server := mock.Start(t, mock.Options{})

	// talk returns the first trouble that a question meets, on any connection.
	talk := func(url string, options connect.Options) error {
		ctx, fail := context.WithCancelCause(t.Context())
		defer fail(nil)
		options.Token = aichat.StaticToken(mock.ClientToken)
		options.OnState = func(s aichat.ConnState) {
			if s.Err != nil {
				fail(s.Err)
			}
		}
		transport, err := connect.Dial(ctx, url, options)
		if err != nil {
			return err
		}
		client := aichat.New(transport, aichat.Options{})
		defer client.Close()
		conversation, err := client.Chat.CreateConversation(ctx, aichat.CreateConversationParams{})
		if err != nil {
			return err
		}
		if stream, err := client.Chat.Ask(ctx, aichat.SendMessageParams{ConversationID: conversation.ID, Content: positions}); err == nil {
			if event, _ := stream.Next(ctx); event == (events.Queued{}) { // which only a feed can bring
				return nil
			}
		}
		<-ctx.Done()
		return context.Cause(ctx)
	}

	for _, c := range []struct {
		certificate *tls.Certificate
		config      *tls.Config
		refused     bool
	}{{good, trusting, false}, {good, nil, true}, {misnamed, trusting, true}} {
		overTLS, https, wss := terminateTLS(t, c.certificate, server.TCPURL, "tls"),
			terminateTLS(t, c.certificate, server.RESTURL, "https"), terminateTLS(t, c.certificate, server.WSURL, "wss")
		shared := &http.Client{Transport: &http.Transport{TLSClientConfig: c.config.Clone(), ForceAttemptHTTP2: true}}
		for name, err := range map[string]error{
			"tls":             talk(overTLS, connect.Options{TLS: c.config}),
			"https":           talk(https, connect.Options{TLS: c.config, EventsURL: wss}),
			"wss":             talk(server.RESTURL, connect.Options{HTTPClient: shared, EventsURL: wss}),
			"beside a client": talk(https, connect.Options{TLS: c.config, HTTPClient: &http.Client{}, EventsURL: wss}),
			"a shared client": talk(https, connect.Options{HTTPClient: shared, EventsURL: wss}),
		} {
			if c.refused {
				require.ErrorAs(t, err, new(*tls.CertificateVerificationError), name)
			} else {
				require.NoError(t, err, name)
			}
		}
		shared.CloseIdleConnections()
	}
	assert.Empty(t, trusting.NextProtos, "the caller's configuration is left alone")
}
