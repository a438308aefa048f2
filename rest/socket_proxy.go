package rest

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
)

// tunnelled returns the transport for a WebSocket's upgrade. That is the given one, unless the URL is ws:// and
// goes through an HTTP proxy. net/http would forward such a request, and most proxies then drop the upgrade. RFC
// 6455 calls for a CONNECT tunnel, which net/http opens only for a secure URL.
func tunnelled(transport http.RoundTripper, req *http.Request) (http.RoundTripper, error) {
	t, ok := transport.(*http.Transport)
	if !ok || t.Proxy == nil || req.URL.Scheme != "http" {
		return transport, nil
	}
	proxy, err := t.Proxy(req)
	if err != nil || proxy == nil || proxy.Scheme == "socks5" || proxy.Scheme == "socks5h" {
		return transport, err
	}
	settings := t.Clone()
	return &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		return openTunnel(req.Context(), settings, proxy, address)
	}}, nil
}

// openTunnel connects to address through an http:// or https:// proxy, with the settings of t.
func openTunnel(ctx context.Context, t *http.Transport, proxy *url.URL, address string) (net.Conn, error) {
	req, err := connectRequest(ctx, t, proxy, address)
	if err != nil {
		return nil, err
	}
	dial, port := t.DialContext, "80"
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	if proxy.Scheme == "https" {
		port = "443"
	}
	raw, err := dial(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), port)))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()

	conn := raw
	if proxy.Scheme == "https" {
		config := cmp.Or(t.TLSClientConfig, new(tls.Config))
		config.ServerName, config.NextProtos = cmp.Or(config.ServerName, proxy.Hostname()), nil
		conn = tls.Client(raw, config)
	}
	var resp *http.Response
	err = req.Write(conn)
	if err == nil {
		resp, err = http.ReadResponse(bufio.NewReader(conn), req) //nolint:bodyclose // its body is the tunnel
	}
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy refused a tunnel with status %d", resp.StatusCode)
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func connectRequest(ctx context.Context, t *http.Transport, proxy *url.URL, address string) (req *http.Request, err error) {
	header := t.ProxyConnectHeader
	if t.GetProxyConnectHeader != nil {
		header, err = t.GetProxyConnectHeader(ctx, proxy, address)
	}
	req = &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	maps.Copy(req.Header, header)
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	return req, err
}
