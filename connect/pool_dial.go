package connect

import (
	"context"
	"net/http"

	"github.com/aichat/aichat"
	"github.com/aichat/aichat/rest"
)

// A poolDialer opens users' transports, over what they can share.
type poolDialer struct {
	url        string
	options    Options
	httpClient *http.Client // set if the dialer made it, and so must close it
}

func newPoolDialer(url string, options PoolOptions) (*poolDialer, error) {
	overREST, err := isREST(url)
	if err != nil {
		return nil, err
	}
	d := &poolDialer{url: url, options: options.Connect}
	d.options.Token = nil
	if !overREST {
		return d, nil
	}
	if d.options.HTTPClient == nil {
		d.httpClient = newHTTPClient(d.options)
		d.options.HTTPClient = d.httpClient
	}
	// A REST transport opens nothing, so wrong options can be reported now.
	transport, err := Dial(context.Background(), url, d.options)
	if err != nil {
		return nil, err
	}
	return d, transport.Close()
}

func newHTTPClient(options Options) *http.Client {
	client := rest.NewHTTPClient()
	transport := client.Transport.(*http.Transport)
	transport.TLSClientConfig = options.TLS.Clone()
	if options.Dial != nil {
		transport.DialContext = options.Dial
	}
	return client
}

func (d *poolDialer) dial(ctx context.Context, token aichat.TokenSource, login int64) (aichat.Transport, error) {
	options := d.options
	options.Token, options.Login = token, login
	return Dial(ctx, d.url, options)
}

func (d *poolDialer) close() error {
	if d.httpClient != nil {
		d.httpClient.CloseIdleConnections()
	}
	return nil
}
