package httpexec_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

// serveUntil runs h on pool until stop is called. What Serve returns is sent to stopped.
func (p protocol) serveUntil(t *testing.T, g httpexec.Graceful, pool *check.Pool, h http.HandlerFunc) (s *site, stop func(), stopped chan error) {
	ctx, stop := context.WithCancel(t.Context())
	listener, stopped := check.Listen(t), make(chan error, 1)
	go func() {
		stopped <- g.Serve(ctx, p.server(t, httpexec.Middleware(pool.Executor)(h)), listener, pool.Executor)
	}()
	return p.visit(t, listener.Addr().String()), stop, stopped
}

func TestStoppingEndsStreamsAndLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool, started, streamEnded := check.NewPool(t), make(chan bool), make(chan bool)
		g := httpexec.Graceful{Grace: time.Hour, StreamGrace: time.Millisecond}
		s, stop, stopped := p.serveUntil(t, g, pool, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", r.URL.RawQuery)
			w.(http.Flusher).Flush()
			started <- true
			select {
			case <-r.Context().Done():
				close(streamEnded)
			case <-streamEnded:
			}
			fmt.Fprint(w, context.Cause(r.Context()))
		})
		stream, page := s.start(s.request(t.Context(), "GET /?text/event-stream")), s.start(s.request(t.Context(), "GET /?text/html"))
		check.Receive(t, started)
		check.Receive(t, started)
		stop()
		for want, replies := range map[string]<-chan reply{"executor stopped": stream, "<nil>": page} {
			got := check.Receive(t, replies)
			check.Must(t, got.err)
			check.Equal(t, "body", got.body, want)
		}
		check.Must(t, check.Receive(t, stopped))
		check.Equal(t, "state", pool.State(), executor.Terminated)
	})
}

func TestStoppingEndsAResponseThatKeepsFlushingEvenIfItsClientHasStalled(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, p protocol) {
		g, stalling := httpexec.Graceful{Grace: time.Hour, StreamGrace: time.Millisecond}, make(chan bool)
		s, stop, stopped := p.serveUntil(t, g, check.NewPool(t), func(w http.ResponseWriter, _ *http.Request) {
			keepFlushing(w)
			close(stalling)
			_ = flood(w)
		})
		response, err := s.client.Get(s.url)
		check.Must(t, err)
		defer response.Body.Close()
		check.Receive(t, stalling)
		stop()
		check.Must(t, check.Receive(t, stopped))
	})
}

func TestStoppedDownloadDoesNotPassForAWholeOne(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, p protocol) {
		g, streaming := httpexec.Graceful{Grace: time.Hour, StreamGrace: time.Millisecond}, make(chan bool)
		s, stop, stopped := p.serveUntil(t, g, check.NewPool(t), func(w http.ResponseWriter, r *http.Request) {
			keepFlushing(w)
			close(streaming)
			<-r.Context().Done()
		})
		replies := s.start(s.request(t.Context(), "GET /"))
		check.Receive(t, streaming)
		stop()
		check.Equal(t, "the client gets an error", check.Receive(t, replies).err != nil, true)
		check.Must(t, check.Receive(t, stopped))
	})
}

// keepFlushing does so for as long as it takes to become a stream.
func keepFlushing(w http.ResponseWriter) {
	for range 4 {
		w.(http.Flusher).Flush()
		<-time.After(100 * time.Millisecond)
	}
}

// flood writes until a write fails.
func flood(w io.Writer) (err error) {
	for block := make([]byte, 256<<10); err == nil; {
		_, err = w.Write(block)
	}
	return err
}

func TestStoppingClosesHijackedConnections(t *testing.T) {
	t.Parallel()
	s, stop, stopped := http1.serveUntil(t, httpexec.Graceful{Grace: time.Hour, StreamGrace: time.Millisecond}, check.NewPool(t), upgrade(t))
	conn := s.dial("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	_, err := conn.Read(make([]byte, 1))
	check.Must(t, err)
	stop()
	check.Must(t, check.Receive(t, stopped))
}

func TestStoppingServesAConnectionThatWasJustAcceptedAndClosesASilentOne(t *testing.T) {
	t.Parallel()
	s, stop, stopped := http1.serveUntil(t, httpexec.Graceful{Grace: time.Hour}, check.NewPool(t), replying(204))
	late, silent := s.dial(""), s.dial("")
	s.expect("GET /", 204) // connections are accepted in order
	stop()
	check.Eventually(t, "the listener to close", func() bool {
		conn, err := net.Dial("tcp", s.addr)
		return err != nil || conn.Close() != nil
	})
	fmt.Fprint(late, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	for conn, want := range map[net.Conn]string{late: "HTTP/1.1 204 No Content", silent: ""} {
		text, err := io.ReadAll(conn)
		check.Must(t, err)
		line, _, _ := strings.Cut(string(text), "\r")
		check.Equal(t, "reply", line, want)
	}
	check.Must(t, check.Receive(t, stopped))
}

// dial opens a connection and sends text on it.
func (s *site) dial(text string) net.Conn {
	conn, err := net.Dial("tcp", s.addr)
	check.Must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	_, err = io.WriteString(conn, text)
	check.Must(s.t, err)
	return conn
}

func TestReadinessTurnsFalseWhileRequestsAreStillServed(t *testing.T) {
	t.Parallel()
	pool := check.NewPool(t).Saturate()
	s, stop, stopped := http1.serveUntil(t, httpexec.Graceful{ReadyPath: "/readyz", Delay: 2 * time.Second}, pool, replying(204))
	s.expect("GET /readyz", 200)
	pool.Resize(1, 1).Resume()
	stop()
	check.Eventually(t, "a 503", func() bool { return s.try(s.request(t.Context(), "GET /readyz")).status == 503 })
	s.expect("GET /orders", 204)
	check.Must(t, check.Receive(t, stopped))
}

func TestRequestThatOutlastsTheGraceIsCancelledAndAnswered(t *testing.T) {
	t.Parallel()
	pool := check.NewPool(t)
	s, stop, stopped := http1.serveUntil(t, httpexec.Graceful{Grace: time.Millisecond}, pool, untilCanceled)
	replies := s.start(s.request(t.Context(), "GET /"))
	check.Eventually(t, "the handler", func() bool { return pool.Stats().Active == 1 })
	stop()
	check.Equal(t, "status", check.Receive(t, replies).status, 503)
	check.Must(t, check.Receive(t, stopped))
}

func TestServeUsesTheServersTLSConfig(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	ctx, stop := context.WithCancel(t.Context())
	listener, stopped := check.Listen(t), make(chan error, 1)
	server := &http.Server{Handler: replying(204), TLSConfig: certified.TLS}
	go func() { stopped <- httpexec.Graceful{}.Serve(ctx, server, listener, check.NewPool(t).Executor) }()
	(&site{t: t, url: "https://" + listener.Addr().String(), client: certified.Client()}).expect("GET /", 204)
	stop()
	check.Must(t, check.Receive(t, stopped))
}

func TestServerThatFailsStopsItsExecutorAndSaysWhy(t *testing.T) {
	t.Parallel()
	pool, listener := check.NewPool(t), check.Listen(t)
	listener.Close()
	err := httpexec.Graceful{}.Serve(t.Context(), &http.Server{}, listener, pool.Executor)
	check.Equal(t, "the listener's error", errors.Is(err, net.ErrClosed), true)
	check.Equal(t, "state", pool.State(), executor.Terminated)
}

func TestServeNamesWhatIsWrongWithItsArguments(t *testing.T) {
	t.Parallel()
	e, listener := check.NewPool(t).Executor, check.Listen(t)
	for want, err := range map[string]error{
		"the server or the listener is nil":                                   httpexec.Graceful{}.Serve(t.Context(), nil, listener, e),
		"an executor is nil, or none was given":                               httpexec.Graceful{}.Serve(t.Context(), &http.Server{}, listener),
		`the ReadyPath "readyz" does not start with a slash`:                  httpexec.Graceful{ReadyPath: "readyz"}.Serve(t.Context(), &http.Server{}, listener, e),
		"the Delay is 0s, Grace -1s and StreamGrace 0s; none may be negative": httpexec.Graceful{Grace: -time.Second}.Serve(t.Context(), &http.Server{}, listener, e),
	} {
		check.Equal(t, "error", fmt.Sprint(err), "httpexec: "+want)
	}
}
