package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNumbersInFlagsAreDecimal(t *testing.T) {
	var flags struct {
		sessionFlags
		viewerFlags
	}
	_, err := kong.Must(&flags, decimalIntegers()).Parse([]string{"--login", "0100001", "--width=080", "--timeout", "2m"})
	require.NoError(t, err)
	assert.EqualValues(t, 100001, flags.Login)
	assert.EqualValues(t, 80, flags.Width)
	assert.Equal(t, 2*time.Minute, flags.Timeout)
}

func TestTimeoutFlag(t *testing.T) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	got := runCLI(t, pointedAt(silent.URL, "token"), "", "call", "AIHealth", "--timeout", "20ms")
	assert.Equal(t, exitFailure, got.code)
	assert.Contains(t, got.stderr, "20ms")
}

func TestPrivateCAAndClientCertificate(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"clientCertificate":%t}`, len(r.TLS.PeerCertificates) > 0)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	s.StartTLS()
	defer s.Close()
	der, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	ca := saved(t, "\ufeff"+certificate)
	call := func(flags ...string) outcome {
		return runCLI(t, pointedAt(s.URL, "token"), "", append([]string{"call", "AIHealth"}, flags...)...)
	}

	assert.Contains(t, call().stderr, "certificate")
	assert.Contains(t, call("--ca-file", ca).stdout, `"clientCertificate":false`)
	assert.Contains(t, call("--ca-file", ca, "--cert-file", ca, "--key-file", saved(t, key)).stdout, `"clientCertificate":true`)
	assert.Contains(t, call("--ca-file", ca, "--cert-file", saved(t, certificate+key)).stdout, `"clientCertificate":true`)
	assert.Contains(t, call("--ca-file", saved(t, key)).stderr, "has no PEM certificate")
	assert.Contains(t, call("--cert-file", ca).stderr, "unencrypted key")
	assert.Equal(t, exitUsage, call("--key-file", ca).code)
}
