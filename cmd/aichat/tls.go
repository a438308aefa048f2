package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

// tlsFlags are for a server with a private CA, or one that asks for a client certificate.
type tlsFlags struct {
	CAFile   string `name:"ca-file" group:"Server" placeholder:"FILE" help:"PEM certificates to trust, in place of the system's."`
	CertFile string `group:"Server" placeholder:"FILE" help:"A PEM client certificate."`
	KeyFile  string `group:"Server" placeholder:"FILE" help:"Its PEM private key. Default: the key in --cert-file."`
}

// tlsConfig returns nil if no flag is set.
func (f tlsFlags) tlsConfig(url string) (*tls.Config, error) {
	scheme, _, _ := strings.Cut(strings.ToLower(url), ":")
	switch {
	case f == tlsFlags{}:
		return nil, nil
	case scheme != "tls" && scheme != "https":
		return nil, usagef("--ca-file, --cert-file and --key-file need a tls:// or https:// URL")
	case f.KeyFile != "" && f.CertFile == "":
		return nil, usagef("--key-file needs --cert-file")
	}
	config := new(tls.Config)
	if f.CAFile != "" {
		pem, err := readText(f.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--ca-file wants a PEM file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca-file: %s has no PEM certificate", f.CAFile)
		}
	}
	if f.CertFile != "" {
		certificate, err := readKeyPair(f.CertFile, cmp.Or(f.KeyFile, f.CertFile))
		if err != nil {
			return nil, fmt.Errorf("--cert-file and --key-file want a PEM certificate and its unencrypted key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func readKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	certificate, err := readText(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readText(keyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}
