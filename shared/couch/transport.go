package couch

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"time"
)

// newTransport trusts the authorities besides the system's.
func newTransport(authorities []*x509.Certificate) (*http.Transport, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     20 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// Over HTTP/2 all feeds share one connection. It is never idle, so only a ping can tell that it must be replaced.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 6 * time.Second, PingTimeout: 5 * time.Second},
	}
	if len(authorities) == 0 {
		return transport, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, authority := range authorities {
		roots.AddCert(authority)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}

// roundTrip makes a request, and sees to it that a connection which has brought a server error takes no other.
//
// A node that has lost its peers can answer one request twice, the second time with a 500. Each later request on that
// connection would then get the reply that is meant for the one before it.
func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	var connection net.Conn
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { connection = got.Conn }}
	response, err := c.http.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if connection != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		// The only deadline is the one below, so nothing was written. net/http tries again by itself only with a short body.
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
		return c.roundTrip(request)
	}
	// Over HTTP/2 replies cannot be mixed up, and after one with no body the connection is already another request's.
	if err == nil && response.StatusCode >= http.StatusInternalServerError && response.ProtoMajor == 1 && response.ContentLength != 0 && connection != nil {
		// Closing it would cut the reply short.
		_ = connection.SetWriteDeadline(time.Now())
	}
	return response, err
}
