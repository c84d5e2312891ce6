package httpexec_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestClientThatLeavesWhileQueuedIsNeverServed(t *testing.T) {
	for name, line := range map[string]string{
		"no body":              "GET /",
		"a small body":         "POST / order",
		"the largest readable": "POST / " + strings.Repeat("x", 64<<10),
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				statuses := make(chan int, 1)
				pool := check.NewPool(t)
				pool.Pause()
				s := p.serve(t, httpexec.Middleware(pool.Executor, httpexec.WithRefusal(
					func(_ http.ResponseWriter, _ *http.Request, status int, _ error) { statuses <- status },
				))(unreachable(t)))
				ctx, leave := context.WithCancel(t.Context())
				s.start(s.request(ctx, line))
				pool.AwaitQueued(1)
				leave()
				pool.Next(executor.Canceled)
				check.Equal(t, "the status for logs", check.Receive(t, statuses), 499)
			})
		})
	}
}

func TestBodyThatWasReadAheadReachesTheHandlerUnchanged(t *testing.T) {
	broken := errors.New("broken")
	long := strings.Repeat("decompressed ", 10_000)
	for name, c := range map[string]struct {
		source io.Reader
		want   string
		err    error
	}{
		"whole":                  {iotest.OneByteReader(strings.NewReader("order")), "order", nil},
		"cut off":                {io.MultiReader(strings.NewReader("or"), iotest.ErrReader(broken)), "or", broken},
		"longer than it claimed": {strings.NewReader(long), long, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := check.NewPool(t)
				pool.Pause()
				var early strings.Builder
				r := httptest.NewRequest(http.MethodPost, "/", io.TeeReader(c.source, &early))
				r.ContentLength = 5
				time.AfterFunc(time.Second, pool.Resume)
				handle(httpexec.Middleware(pool.Executor), func(_ http.ResponseWriter, r *http.Request) {
					synctest.Wait()
					check.Equal(t, "bytes read ahead", early.Len(), min(len(c.want), 64<<10))
					body, err := io.ReadAll(r.Body)
					check.Equal(t, "the body is unchanged", string(body) == c.want, true)
					check.Equal(t, "error", err, c.err)
					check.Must(t, r.Body.Close())
				}).ServeHTTP(httptest.NewRecorder(), r)
				pool.Next(executor.Succeeded)
			})
		})
	}
}

func TestQueuedUploadIsServedOnAConnectionThatStaysUsable(t *testing.T) {
	pool := check.NewPool(t)
	inner := httpexec.Middleware(pool.Executor)(echo)
	clients := make(chan string, 2)
	s := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		clients <- r.RemoteAddr
		pool.Pause() // until the body has been read ahead
		uploading := *r
		uploading.Body = io.NopCloser(io.MultiReader(r.Body, atEOF(pool.Resume)))
		inner.ServeHTTP(w, &uploading)
	}))
	s.transport.MaxConnsPerHost = 1
	for _, order := range []string{"first", "second"} {
		check.Equal(t, "body", s.expect("POST / "+order, 200).body, order)
	}
	check.Equal(t, "the second request's address", <-clients, <-clients)
}

func TestBodyIsLeftAloneIfLargeStreamedOrAwaitingContinue(t *testing.T) {
	for _, prepare := range []func(*http.Request){
		func(r *http.Request) { r.ContentLength = 64<<10 + 1 },
		func(r *http.Request) { r.ContentLength = -1 },
		func(r *http.Request) { r.Header.Set("Expect", "100-continue") },
	} {
		synctest.Test(t, func(t *testing.T) {
			pool := check.NewPool(t)
			pool.Pause()
			body := strings.NewReader("order")
			r := httptest.NewRequest(http.MethodPost, "/", body)
			prepare(r)
			time.AfterFunc(time.Second, pool.Resume)
			httpexec.Middleware(pool.Executor)(replying(204)).ServeHTTP(httptest.NewRecorder(), r)
			check.Equal(t, "unread bytes", body.Len(), 5)
		})
	}
}

func TestHandlerIsWaitedForAfterItsClientLeaves(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t)
		ctx, leave := context.WithCancel(t.Context())
		noticed, proceed, returned := make(chan bool), make(chan bool), make(chan bool, 1)
		var finished atomic.Bool
		inner := handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
			noticed <- true
			<-proceed
			http.Error(w, "too late", http.StatusInternalServerError)
			finished.Store(true)
		})
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			inner.ServeHTTP(w, r)
			returned <- finished.Load()
		}))
		s.start(s.request(ctx, "GET /"))
		check.Receive(t, noticed)
		check.Equal(t, "active jobs", pool.Stats().Active, 1)
		close(proceed)
		check.Equal(t, "the handler finished first", check.Receive(t, returned), true)
		job := pool.Next(executor.Failed)
		check.Equal(t, "the chain sees a cancellation", errors.Is(job.Err, context.Canceled), true)
		job.Blames(t, executor.Client)
	})
}

func TestOnlyServerErrorsTripTheBreaker(t *testing.T) {
	pool := check.NewPool(t, policies.CircuitBreaker(gobreaker.Settings{
		Timeout:     time.Hour,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 3 },
	}))
	leaving := make(chan context.CancelFunc, 1)
	s := http2.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			(<-leaving)()
			<-r.Context().Done()
		}
		if status, err := strconv.Atoi(r.URL.Path[1:]); err == nil {
			w.WriteHeader(status)
		}
	}))
	for range 100 {
		s.expect("GET /404", 404)
		pool.Next(executor.Succeeded)
	}
	for range 2 {
		s.expect("GET /500", 500)
		pool.Next(executor.Failed)
	}
	for i := range 100 {
		ctx, leave := context.WithCancel(t.Context())
		leaving <- leave
		s.try(s.request(ctx, []string{"DELETE /500", "DELETE /400", "DELETE /200", "DELETE /nothing"}[i%4]))
		pool.Next(executor.Failed)
	}
	pool.Saturate()
	for range 100 {
		s.expect("GET /500", 503)
	}
	pool.Resize(4, 4).Resume()

	s.expect("GET /500", 500) // still closed, and the two earlier failures still count
	check.Equal(t, "digits in a wait of most of an hour", len(s.expect("GET /200", 503).header.Get("Retry-After")), 4)
}
