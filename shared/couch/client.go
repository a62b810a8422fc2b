// Package couch is a small CouchDB client. It exists because Couchbell needs three things that general
// clients hide: whether a write reached its quorum, selector-filtered feeds, and noticing a silent connection.
package couch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"couchbell/shared/core/retry"
)

const defaultSilence = 30 * time.Second

// ErrSilent means that a connection stayed open but passed nothing for too long.
var ErrSilent = errors.New("the connection to CouchDB went silent")

// Client talks to one CouchDB server.
type Client struct {
	base     string
	user     *url.Userinfo
	http     *http.Client
	silence  time.Duration
	login    *login
	throttle *throttle
	// behindProxy is set if the last reply did not come straight from CouchDB.
	behindProxy *atomic.Bool
}

// New returns a client for a URL such as https://user:password@host:6984. No error ever holds the password.
// Authorities are trusted besides the system's.
func New(rawURL string, authorities ...*x509.Certificate) (*Client, error) {
	parsed, err := url.Parse(strings.TrimSpace(rawURL))
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("the CouchDB URL must look like http://user:password@host:5984, with the password percent-encoded")
	}
	user := parsed.User
	parsed.User = nil
	transport, err := newTransport(authorities)
	if err != nil {
		return nil, err
	}
	return &Client{
		base:        strings.TrimRight(parsed.String(), "/"),
		user:        user,
		http:        &http.Client{Transport: transport},
		silence:     defaultSilence,
		login:       new(login),
		throttle:    new(throttle),
		behindProxy: new(atomic.Bool),
	}, nil
}

// WithSilence returns a client that gives up on a request once it has passed nothing for this long.
func (c *Client) WithSilence(limit time.Duration) *Client {
	changed := *c
	changed.silence = limit
	return &changed
}

// WithoutKeepAlive returns a client that gives each request a new connection. CouchDB sometimes drops one that is
// kept, which fails the next request on it. That is a passing fault, and this is for callers that never try again.
func (c *Client) WithoutKeepAlive() *Client {
	transport := c.http.Transport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	changed := *c
	changed.http = &http.Client{Transport: transport}
	return &changed
}

// DB names a database, which need not exist.
func (c *Client) DB(name string) *DB {
	return &DB{client: c, Name: name}
}

// Databases lists the databases whose names start with prefix. By default only server admins may.
func (c *Client) Databases(ctx context.Context, prefix string) ([]string, error) {
	first, _ := json.Marshal(prefix)
	last, _ := json.Marshal(prefix + "\ufff0")
	query := url.Values{"start_key": {string(first)}, "end_key": {string(last)}}
	var names []string
	err := c.Do(ctx, http.MethodGet, "/_all_dbs?"+query.Encode(), nil, &names)
	return names, err
}

// Do sends body as JSON to an already escaped path and decodes the reply into result. Either may be nil.
func (c *Client) Do(ctx context.Context, method, path string, body, result any) error {
	return c.stream(ctx, method, path, body, func(reply *json.Decoder) error {
		if result == nil {
			result = new(json.RawMessage)
		}
		return reply.Decode(result)
	})
}

func (c *Client) stream(ctx context.Context, method, path string, body any, read func(*json.Decoder) error) error {
	return c.exchange(ctx, method, path, body, func(reply io.Reader) error { return read(json.NewDecoder(reply)) })
}

type heardKey struct{}

// WhenHeard returns a context whose requests call heard whenever CouchDB sends something, if only a blank line.
func WhenHeard(ctx context.Context, heard func()) context.Context {
	outer, _ := ctx.Value(heardKey{}).(func())
	return context.WithValue(ctx, heardKey{}, func() {
		if heard(); outer != nil {
			outer()
		}
	})
}

// exchange waits out a 429, for no longer than it would bear silence. Nothing was done for such a request, so it can be repeated.
func (c *Client) exchange(ctx context.Context, method, path string, body any, read func(io.Reader) error) error {
	var payload bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&payload)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return fmt.Errorf("encode a request to CouchDB: %w", err)
		}
	}

	deadline := time.Now().Add(c.silence)
	for try := 1; ; try++ {
		if err := c.throttle.await(ctx, deadline); err != nil {
			return err
		}
		err := c.try(ctx, method, path, payload.Bytes(), read)
		if Status(err) != http.StatusTooManyRequests {
			return err
		}
		wait := retry.Delay(try, firstThrottledWait, slowestThrottledWait)
		if time.Until(deadline) < wait || !retry.Sleep(ctx, wait) {
			return err
		}
	}
}

func (c *Client) try(ctx context.Context, method, path string, payload []byte, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.silence, func() { cancel(ErrSilent) })
	defer watchdog.Stop()

	body, err := c.send(ctx, method, path, payload)
	if err == nil {
		defer body.Close()
		heard, _ := ctx.Value(heardKey{}).(func())
		reply := watchedReader{body, func() {
			if watchdog.Reset(c.silence); heard != nil {
				heard()
			}
		}}
		if err = read(reply); err == nil {
			// Only a connection that was read to its end is used again.
			_, _ = io.Copy(io.Discard, reply)
		}
	}
	if err != nil && errors.Is(context.Cause(ctx), ErrSilent) {
		// Whatever cut this connection off has probably cut off the idle ones too.
		c.http.CloseIdleConnections()
		return fmt.Errorf("%w for %s", ErrSilent, c.silence)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return errors.New("CouchDB's certificate is from an unknown authority; if that is your own, put its certificate in `couchdb_ca`")
	}
	// The URL may hold a long sequence or id, and says nothing that the caller does not know.
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("reach CouchDB: %w", failure.Err)
	}
	return err
}

// send returns the body of a successful reply.
func (c *Client) send(ctx context.Context, method, path string, payload []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if c.user != nil {
		password, _ := c.user.Password()
		request.SetBasicAuth(c.user.Username(), password)
		done, err := c.login.await(ctx)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	sent := time.Now()
	response, err := c.roundTrip(request)
	if err != nil {
		return nil, err
	}
	c.behindProxy.Store(!strings.HasPrefix(response.Header.Get("Server"), "CouchDB/"))
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, c.login.observe(sent, nil)
	}
	defer response.Body.Close()
	refusal := readError(response.StatusCode, response.Body)
	if refusal.Status == http.StatusTooManyRequests {
		c.throttle.observe(response.Header, refusal)
	}
	return nil, cmp.Or(c.login.observe(sent, refusal), error(refusal))
}

type watchedReader struct {
	reader io.Reader
	heard  func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if n > 0 {
		r.heard()
	}
	return n, err
}

// escape encodes one path segment. CouchDB reads a bare plus as a space, and url.PathEscape leaves it bare.
func escape(segment string) string {
	return strings.NewReplacer("+", "%2B", ".", "%2E").Replace(url.PathEscape(segment))
}
