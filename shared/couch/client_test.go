package couch

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, r)
	return reply.Result(), nil
}

// clientOf needs no socket, so that it can run on synctest's clock.
func clientOf(t *testing.T, server http.Handler, password string) *Client {
	client, err := New("http://bell:" + password + "@127.0.0.1")
	require.NoError(t, err)
	client.http.Transport = handlerTransport{server}
	return client
}

func ping(ctx context.Context, client *Client) error {
	return client.Do(ctx, http.MethodGet, "/", nil, nil)
}

func atOnce(count int, do func()) {
	var all sync.WaitGroup
	for range count {
		all.Go(do)
	}
	all.Wait()
}

// couchDB34 checks passwords as CouchDB 3.4 and 3.5 do by default: slowly until one is right, and not at all after
// five wrong ones, until five minutes have passed since the first.
type couchDB34 struct {
	mutex         sync.Mutex
	password      string
	cached        bool
	hashes, wrong int
	firstWrong    time.Time
}

func (c *couchDB34) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Since(c.firstWrong) > 5*time.Minute {
		c.wrong = 0
	}
	if c.wrong >= 5 {
		http.Error(w, `{"error":"forbidden","reason":"Account is temporarily locked due to multiple authentication failures"}`, http.StatusForbidden)
		return
	}
	if !c.cached {
		c.hashes++
		c.mutex.Unlock()
		time.Sleep(200 * time.Millisecond)
		c.mutex.Lock()
	}
	if _, password, _ := r.BasicAuth(); password != c.password {
		if c.wrong++; c.wrong == 1 {
			c.firstWrong = time.Now()
		}
		http.Error(w, `{"error":"unauthorized","reason":"Name or password is incorrect."}`, http.StatusUnauthorized)
		return
	}
	c.cached = true
	_, _ = io.WriteString(w, "{}")
}

func TestTwentyFirstRequestsCostCouchDBOneSlowHash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &couchDB34{password: "right"}
		client, start := clientOf(t, server, "right"), time.Now()
		atOnce(20, func() { assert.NoError(t, ping(t.Context(), client)) })
		require.Equal(t, 1, server.hashes)
		require.Equal(t, 200*time.Millisecond, time.Since(start))
	})
}

func TestAFirstRequestThatWaitsDoesNotHoldUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int32
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 1 {
				time.Sleep(20 * time.Second)
			}
			_, _ = io.WriteString(w, "{}")
		}), "right")
		go atOnce(5, func() { assert.NoError(t, ping(t.Context(), client)) })
		time.Sleep(loginTurn + time.Millisecond)
		require.EqualValues(t, 5, requests.Load())
		time.Sleep(time.Minute)
	})
}

func TestAWrongPasswordNeverLocksTheUserOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &couchDB34{password: "new"}
		stale, fresh := clientOf(t, server, "old"), clientOf(t, server, "new")
		for range 1000 {
			atOnce(10, func() {
				err := ping(t.Context(), stale.WithSilence(time.Minute))
				assert.False(t, IsRefused(err), "no document is given up for it")
				assert.ErrorIs(t, err, ErrWrongPassword)
			})
			require.NoError(t, ping(t.Context(), fresh))
			time.Sleep(time.Second)
		}
		server.password = "old"
		time.Sleep(laterPause)
		require.NoError(t, ping(t.Context(), stale), "it works again with no restart")
	})
}

func TestALockOutIsExplainedAndOutlasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientOf(t, &couchDB34{password: "right", wrong: 5, firstWrong: time.Now()}, "right")
		for start := time.Now(); time.Since(start) < 5*time.Minute; time.Sleep(time.Second) {
			err := ping(t.Context(), client)
			require.ErrorIs(t, err, ErrLockedOut)
			require.False(t, IsRefused(err), "no document is given up for it")
		}
		time.Sleep(firstPause)
		require.NoError(t, ping(t.Context(), client))
	})
}

func TestA429IsWaitedOut(t *testing.T) {
	for name, c := range map[string]struct {
		retryAfter func() string
		// limited is how long the server refuses, and requests the most that it may get meanwhile.
		limited  time.Duration
		requests int32
	}{
		"seconds":               {func() string { return "7" }, 7 * time.Second, 1},
		"a date":                {func() string { return time.Now().Add(7 * time.Second).UTC().Format(http.TimeFormat) }, 7 * time.Second, 1},
		"no time, as Cloudant":  {func() string { return "" }, 3 * time.Second, 5},
		"longer than a request": {func() string { return "100" }, 100 * time.Second, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var refused atomic.Int32
				start := time.Now()
				client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if time.Since(start) < c.limited {
						refused.Add(1)
						w.Header().Set("Retry-After", c.retryAfter())
						http.Error(w, `{"error":"too_many_requests"}`, http.StatusTooManyRequests)
						return
					}
					_, _ = io.Copy(w, r.Body)
				}), "right")

				var echo string
				for client.Do(t.Context(), http.MethodPost, "/", "body", &echo) != nil {
					require.Greater(t, c.limited-time.Since(start), defaultSilence, "only a longer wait is the caller's")
					time.Sleep(time.Second)
				}
				require.Equal(t, "body", echo)
				require.LessOrEqual(t, refused.Load(), c.requests)
				require.LessOrEqual(t, time.Since(start), c.limited+slowestThrottledWait)
			})
		})
	}
}

// pipes is a network in memory.
type pipes struct {
	connections chan net.Conn
	close       func()
}

func newPipes() pipes {
	connections := make(chan net.Conn)
	return pipes{connections, sync.OnceFunc(func() { close(connections) })}
}

func (p pipes) Accept() (net.Conn, error) {
	if connection, open := <-p.connections; open {
		return connection, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { p.close(); return nil }
func (pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 443} }

// lossy drops what is written to it while lost is set, as a firewall does that has forgotten the connection.
type lossy struct {
	net.Conn
	lost *atomic.Bool
}

func (l lossy) Write(p []byte) (int, error) {
	if l.lost.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

func TestASilentHTTP2ConnectionIsReplacedWithinTwentySeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newPipes()
		server := &httptest.Server{Listener: network, EnableHTTP2: true, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, 2, r.ProtoMajor)
			_, _ = io.WriteString(w, "{}")
		})}}
		server.StartTLS()
		defer server.Close()
		client, err := New(server.URL, server.Certificate())
		require.NoError(t, err)
		var dials atomic.Int32
		var firstIsLost atomic.Bool
		client.http.Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			network.connections <- far
			if dials.Add(1) == 1 {
				return lossy{near, &firstIsLost}, nil
			}
			return near, nil
		}
		require.NoError(t, ping(t.Context(), client))

		// Ten feeds that each try again at once never leave the connection idle.
		firstIsLost.Store(true)
		start := time.Now()
		var feeds atomic.Int64
		atOnce(10, func() {
			time.Sleep(time.Duration(feeds.Add(1)) * time.Second / 2)
			for ping(t.Context(), client.WithSilence(12*time.Second)) != nil && time.Since(start) < time.Minute {
				time.Sleep(100 * time.Millisecond)
			}
		})
		require.Less(t, time.Since(start), 20*time.Second)
	})
}

func TestARequestThatIsAnsweredTwiceGivesNoOtherTheWrongReply(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/twice" {
			_, _ = fmt.Fprintf(w, "%q", r.URL.Path)
			return
		}
		connection, stream, err := http.NewResponseController(w).Hijack()
		assert.NoError(t, err)
		defer func() { _ = connection.Close() }()
		// Each reply from here on comes one request late.
		const failure = "500 Internal Server Error\r\nContent-Length: 20\r\n\r\n{\"error\":\"nodedown\"}"
		for reply := failure; ; {
			_, _ = io.WriteString(connection, "HTTP/1.1 "+reply)
			next, err := http.ReadRequest(stream.Reader)
			if err != nil {
				return
			}
			_, _ = io.Copy(io.Discard, next.Body)
			if reply = failure; next.URL.Path == "/b" {
				reply = "200 OK\r\nContent-Length: 4\r\n\r\n\"/a\""
			}
		}
	}))
	defer server.Close()
	client, err := New(server.URL)
	require.NoError(t, err)

	for _, body := range []string{"", strings.Repeat("more than a write buffer holds", 1000)} {
		require.ErrorContains(t, client.Do(t.Context(), http.MethodGet, "/twice", nil, nil), "nodedown")
		for _, path := range []string{"/a", "/b"} {
			var answered string
			require.NoError(t, client.Do(t.Context(), http.MethodPost, path, body, &answered))
			require.Equal(t, path, answered)
		}
	}
}

func TestADocumentIsNotTakenFromTheReplyToAnotherRead(t *testing.T) {
	for _, answer := range []string{`{"ok":{"_id":"bob","_rev":"1-a"}}`, `{"error":{"id":"bob","error":"not_found"}}`} {
		client := clientOf(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"results":[{"id":"bob","docs":[`+answer+`]}]}`)
		}), "right")
		_, err := client.DB("people").Read(t.Context(), Key{ID: "ann"})
		require.ErrorIs(t, err, errOthersReply)
	}
}
