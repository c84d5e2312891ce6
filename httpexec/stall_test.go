package httpexec_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// upload makes a request whose body, of the given length, is sent through the returned writer.
func (s *site) upload(path string, length int64) (*http.Request, *io.PipeWriter) {
	body, send := io.Pipe()
	s.t.Cleanup(func() { send.CloseWithError(io.ErrClosedPipe) })
	r := s.request(s.t.Context(), "POST "+path)
	r.Body, r.GetBody, r.ContentLength = body, nil, length
	return r, send
}

// stallSending starts an upload whose body never comes.
func (s *site) stallSending() <-chan reply {
	r, _ := s.upload("/stall", -1)
	return s.start(r)
}

// stallReading asks for a response, and never reads its body.
func (s *site) stallReading() <-chan reply {
	r := s.request(s.t.Context(), "GET /stall")
	go func() {
		if response, err := s.client.Do(r); err == nil {
			<-r.Context().Done()
			response.Body.Close()
		}
	}()
	return nil
}

// A stall is a way in which a client can block a handler.
type stall struct {
	client  func(*site) <-chan reply
	handler func(http.ResponseWriter, *http.Request) error
}

func stalls(t *testing.T) map[string]stall {
	large := filepath.Join(t.TempDir(), "large")
	check.Must(t, os.WriteFile(large, nil, 0o600))
	check.Must(t, os.Truncate(large, 1<<30))
	return map[string]stall{
		"Read": {(*site).stallSending, func(_ http.ResponseWriter, r *http.Request) error {
			_, err := io.ReadAll(r.Body)
			return err
		}},
		"Write": {(*site).stallReading, func(w http.ResponseWriter, _ *http.Request) error { return flood(w) }},
		"Flush": {(*site).stallReading, func(w http.ResponseWriter, _ *http.Request) (err error) {
			for line := strings.Repeat("x", 2000); err == nil; err = http.NewResponseController(w).Flush() {
				_, _ = io.WriteString(w, line)
			}
			return err
		}},
		"sendfile": {(*site).stallReading, func(w http.ResponseWriter, _ *http.Request) error {
			file, err := os.Open(large)
			if err == nil {
				defer file.Close()
				w.Header().Set("Content-Length", fmt.Sprint(1<<30))
				_, err = io.Copy(w, file)
			}
			return err
		}},
	}
}

func forEachStall(t *testing.T, test func(*testing.T, protocol, stall)) {
	for name, stall := range stalls(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overBothProtocols(t, func(t *testing.T, p protocol) { test(t, p, stall) })
		})
	}
}

func TestStalledClientsHoldNoWorker(t *testing.T) {
	t.Parallel()
	forEachStall(t, func(t *testing.T, p protocol, stall stall) {
		pool, mux := check.NewPool(t).Resize(2, 10), muxOf("/healthy", replying(204))
		mux.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) { _ = stall.handler(w, r) })
		s := p.serve(t, httpexec.Middleware(pool.Executor, httpexec.WithTaskOptions(unsheddable))(mux))
		for range 3 {
			stall.client(s)
		}
		check.Eventually(t, "three handlers", func() bool { return pool.Stats().Active == 3 })
		s.expect("GET /healthy", 204)
	})
}

func unsheddable(*http.Request) []executor.TaskOption {
	return []executor.TaskOption{executor.Unsheddable()}
}

func TestBlockedHandlerWakesAtTimeoutAndItsClientIsBlamed(t *testing.T) {
	t.Parallel()
	forEachStall(t, func(t *testing.T, p protocol, stall stall) {
		pool, woken := check.NewPool(t, policies.Timeout(20*time.Millisecond)), make(chan error, 1)
		replies := stall.client(p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			woken <- stall.handler(w, r)
		})))
		check.Equal(t, "woken by an error", check.Receive(t, woken) != nil, true)
		job := pool.Next(executor.Failed)
		job.Blames(t, executor.Client)
		check.Equal(t, "timed out", errors.Is(job.Err, policies.ErrTimeout), true)
		if replies != nil {
			check.Equal(t, "status", check.Receive(t, replies).status, 504)
		}
	})
}

func TestBlockedHandlerWakesAtShutdownNow(t *testing.T) {
	t.Parallel()
	forEachStall(t, func(t *testing.T, p protocol, stall stall) {
		pool := check.NewPool(t)
		replies := stall.client(p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			time.AfterFunc(250*time.Millisecond, func() { pool.ShutdownNow() }) // long enough to count as blocked
			_ = stall.handler(w, r)
		})))
		check.Equal(t, "stopped", errors.Is(pool.Next(executor.Failed).Err, executor.ErrStopped), true)
		if replies != nil {
			check.Equal(t, "status", check.Receive(t, replies).status, 503)
		}
	})
}

func TestHTTP1HandlerWakesFromWhatReadsTheRestOfTheBody(t *testing.T) {
	t.Parallel()
	for _, blocking := range []http.HandlerFunc{
		func(_ http.ResponseWriter, r *http.Request) { r.Body.Close() },
		func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() },
	} {
		pool := check.NewPool(t, policies.Timeout(time.Millisecond))
		conn := http1.serve(t, httpexec.Middleware(pool.Executor)(blocking)).dial("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100000\r\n\r\n")
		pool.Next(executor.Failed).Blames(t, executor.Client)
		_, err := io.ReadAll(conn) // until the server closes it
		check.Must(t, err)
	}
}

func TestEndOfTheRequestsOwnContextInterruptsNothing(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, p protocol) {
		upload := make(chan *io.PipeWriter, 1)
		inner := httpexec.Middleware(check.NewPool(t).Executor)
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			handle(inner, func(w http.ResponseWriter, r *http.Request) {
				cancel()
				time.AfterFunc(300*time.Millisecond, func() { (<-upload).Close() })
				_, err := io.ReadAll(r.Body)
				fmt.Fprint(w, err)
			}).ServeHTTP(w, r.WithContext(ctx))
		}))
		r, send := s.upload("/", -1)
		upload <- send
		check.Equal(t, "the read's error", s.send(r, 200).body, "<nil>")
	})
}

func TestHijackedHandlerWakesAtShutdownNow(t *testing.T) {
	t.Parallel()
	pool := check.NewPool(t)
	conn := http1.serve(t, httpexec.Middleware(pool.Executor)(upgrade(t))).dial("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	_, err := conn.Read(make([]byte, 1))
	check.Must(t, err)
	pool.ShutdownNow()
	pool.Next(executor.Succeeded)
}

func TestQueuedHTTP2UploadsDoNotStarveTheRunningOnes(t *testing.T) {
	t.Parallel()
	const uploads = 12
	pool := check.NewPool(t).Resize(1, uploads) // one Worker never parks, so only reading ahead can help
	s := http2.serve(t, handle(httpexec.Middleware(pool.Executor, httpexec.WithTaskOptions(unsheddable)), func(w http.ResponseWriter, r *http.Request) {
		n, err := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n, err)
	}))
	s.expect("GET /", 200) // the rest share this connection
	running, send := s.upload("/", -1)
	replies := []<-chan reply{s.start(running)}
	check.Eventually(t, "the first handler", func() bool { return pool.Stats().Active == 1 && pool.Stats().Submitted == 2 })
	megabyte := strings.Repeat("x", 1<<20)
	for range uploads {
		replies = append(replies, s.start(s.request(t.Context(), "POST / "+megabyte)))
	}
	pool.AwaitQueued(uploads)
	go func() {
		_, err := io.WriteString(send, megabyte)
		send.CloseWithError(err)
	}()
	for _, replies := range replies {
		check.Equal(t, "reply", check.Receive(t, replies).body, "1048576 <nil>")
	}
}

// An endless is a body that counts what is taken of it.
type endless struct{ taken *atomic.Int64 }

func (e endless) Read(p []byte) (int, error) {
	e.taken.Add(int64(len(p)))
	return len(p), nil
}

func TestQueuedBodiesShareABudgetAndGiveItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := check.NewPool(t)
		pool.Pause()
		h := httpexec.Middleware(pool.Executor, httpexec.WithTaskOptions(unsheddable))(unreachable(t))
		for range 2 {
			var taken atomic.Int64
			ctx, leave := context.WithTimeout(t.Context(), time.Second)
			for range 3 {
				r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", endless{&taken})
				r.ProtoMajor = 2
				go h.ServeHTTP(httptest.NewRecorder(), r)
			}
			time.Sleep(2 * time.Second)
			leave()
			check.Equal(t, "mebibytes read ahead", taken.Load()>>20, 32)
		}
	})
}

func TestFullDuplexWorksAfterWaitingInTheQueue(t *testing.T) {
	t.Parallel()
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t)
		s := p.serve(t, queuedUntilRead(pool, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			check.Equal(t, "the controller's errors", errors.Join(control.EnableFullDuplex(), control.Flush()), nil)
			for lines := bufio.NewScanner(r.Body); lines.Scan(); _ = control.Flush() {
				fmt.Fprintln(w, lines.Text())
			}
		})))
		if p == http1 { // Go's client holds back the header of a body with a length
			conn := s.dial("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\n")
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check.Must(t, err)
			defer response.Body.Close()
			converse(t, conn, response.Body)
			return
		}
		r, say := s.upload("/", -1)
		response, err := s.client.Do(r)
		check.Must(t, err)
		defer response.Body.Close()
		converse(t, say, response.Body)
	})
}

// queuedUntilRead keeps each request in the queue until the wrapper starts to read its body ahead.
func queuedUntilRead(pool *check.Pool, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pool.Pause()
		uploading := *r
		uploading.Body = io.NopCloser(io.MultiReader(atEOF(pool.Resume), r.Body))
		next.ServeHTTP(w, &uploading)
	}
}

func TestQueuedRequestIsRefusedEvenIfItsUploadHasStalled(t *testing.T) {
	t.Parallel()
	pool := check.NewPool(t)
	pool.Pause()
	inner := httpexec.Middleware(pool.Executor)(unreachable(t))
	conn := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uploading := *r
		uploading.Body = io.NopCloser(io.MultiReader(atEOF(func() { pool.ShutdownNow() }), r.Body))
		inner.ServeHTTP(w, &uploading)
	})).dial("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\n\r\nhalf")
	text, err := io.ReadAll(conn)
	check.Must(t, err)
	check.Equal(t, "a 503", bytes.HasPrefix(text, []byte("HTTP/1.1 503")), true)
}
