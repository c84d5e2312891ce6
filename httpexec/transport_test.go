package httpexec_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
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

// through makes the site's client send its requests as jobs of pool.
func (s *site) through(pool *check.Pool, opts ...httpexec.Option) *site {
	s.client.Transport = httpexec.Transport(pool.Executor, s.transport, opts...)
	return s
}

func retryAtOnce(attempts int) executor.Middleware {
	return policies.Retry(attempts, policies.WithBackoff(0, 0))
}

func TestCallIsAJobNamedForItsHost(t *testing.T) {
	pool := check.NewPool(t)
	s := http1.serve(t, echo).through(pool, httpexec.WithTenant(func(r *http.Request) string { return r.Method }))
	check.Equal(t, "body", s.expect("POST /orders/7?key=1 order", 200).body, "order")
	job := pool.Next(executor.Succeeded)
	check.Equal(t, "name", job.Name, s.addr)
	check.Equal(t, "tenant", job.Tenant, "POST")
	check.Equal(t, "once and not sheddable", job.Once() && !job.Sheddable(), true)
}

func TestOnlyIdempotentReplayableRequestsAreRetried(t *testing.T) {
	for name, c := range map[string]struct {
		line     string
		prepare  func(*http.Request)
		status   int
		attempts int32
	}{
		"GET":             {"GET /", nil, 503, 3},
		"PUT":             {"PUT / order", nil, 502, 3},
		"DELETE":          {"DELETE /", nil, 429, 3},
		"POST":            {"POST / order", nil, 503, 1},
		"PATCH":           {"PATCH / order", nil, 503, 1},
		"POST with a key": {"POST / order", func(r *http.Request) { r.Header.Set("Idempotency-Key", "7") }, 500, 3},
		"streamed PUT":    {"PUT / order", func(r *http.Request) { r.GetBody = nil }, 503, 1},
		"not found":       {"GET /", nil, 404, 1},
		"not implemented": {"GET /", nil, 501, 1},
		"replay fails": {"PUT / order", func(r *http.Request) {
			r.GetBody = func() (io.ReadCloser, error) { return nil, io.ErrClosedPipe }
		}, 503, 1},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				var attempts atomic.Int32
				s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					http.Error(w, strings.Repeat("!", int(attempts.Add(1)))+string(body), c.status)
				})).through(check.NewPool(t, retryAtOnce(3)))
				r := s.request(t.Context(), c.line)
				want := strings.Repeat("!", int(c.attempts)) + "order"[:r.ContentLength] + "\n"
				if c.prepare != nil {
					c.prepare(r)
				}
				check.Equal(t, "the last response", s.send(r, c.status).body, want)
				check.Equal(t, "attempts", attempts.Load(), c.attempts)
			})
		})
	}
}

func TestWithIdempotentDecidesWhatIsRetried(t *testing.T) {
	pool := check.NewPool(t)
	s := http1.serve(t, echo).through(pool, httpexec.WithIdempotent(func(r *http.Request) bool { return r.URL.Path == "/search" }))
	for line, once := range map[string]bool{"POST /search query": false, "GET /charge": true} {
		s.expect(line, 200)
		check.Equal(t, line+" is Once", pool.Next(executor.Succeeded).Once(), once)
	}
}

func TestRetriesReuseTheirConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // stops the clock, and with it the limit on draining
		clients := make(chan string, 3)
		http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			clients <- r.RemoteAddr
			http.Error(w, "busy", http.StatusServiceUnavailable)
		})).through(check.NewPool(t, retryAtOnce(2))).expect("GET /", 503)
		check.Equal(t, "the second attempt's address", <-clients, <-clients)
	})
}

func TestEndlessErrorBodyDoesNotHoldUpTheRetry(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		var attempts atomic.Int32
		p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if attempts.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		})).through(check.NewPool(t, retryAtOnce(2))).expect("GET /", 200)
	})
}

func TestResponseSurvivesABreakerThatRefusesTheRetry(t *testing.T) {
	pool := check.NewPool(t, retryAtOnce(3), check.HairTrigger())
	s := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "down", http.StatusBadGateway)
	})).through(pool)
	check.Equal(t, "body", s.expect("GET /", 502).body, "down\n")
	err := s.try(s.request(t.Context(), "GET /")).err
	check.Equal(t, "refused by the breaker", errors.Is(err, policies.ErrCircuitOpen) && executor.NotStarted(err), true)
}

func TestStreamedBodyIsReadableAfterTheJobAndFollowsTheCaller(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t, policies.Timeout(time.Hour))
		chunks := make(chan string)
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			for chunk := <-chunks; chunk != ""; chunk = <-chunks {
				_, _ = io.WriteString(w, chunk)
			}
		})).through(pool)
		open := func(ctx context.Context) io.ReadCloser {
			response, err := s.client.Do(s.request(ctx, "GET /"))
			check.Must(t, err)
			pool.Next(executor.Succeeded)
			return response.Body
		}

		body := open(t.Context())
		defer body.Close()
		chunks <- "the whole "
		chunks <- "stream"
		chunks <- ""
		text, err := io.ReadAll(body)
		check.Must(t, err)
		check.Equal(t, "body", string(text), "the whole stream")

		ctx, leave := context.WithCancel(t.Context())
		body = open(ctx)
		defer body.Close()
		leave()
		_, err = io.ReadAll(body)
		check.Equal(t, "the read ends with the caller", errors.Is(err, context.Canceled), true)
		chunks <- ""
	})
}

func TestUpgradedConnectionIsWritableAfterTheJob(t *testing.T) {
	pool := check.NewPool(t, policies.Timeout(time.Hour))
	http1.serve(t, upgrade(t)).through(pool).converseAfterUpgrade()
	pool.Next(executor.Succeeded)
}

func TestTimeoutEndsACallThatHasNoHeaderYet(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, untilCanceled).through(check.NewPool(t, policies.Timeout(10*time.Millisecond)))
		err := s.try(s.request(t.Context(), "GET /")).err
		check.Equal(t, "matches ErrTimeout", errors.Is(err, policies.ErrTimeout), true)
		check.Equal(t, "is a net.Error's timeout", err.(net.Error).Timeout(), true) //nolint:errorlint // as callers of http.Client ask
	})
}

func TestCallersCancellationDoesNotTripTheClientsBreaker(t *testing.T) {
	pool := check.NewPool(t, check.HairTrigger())
	ctx, leave := context.WithCancelCause(t.Context())
	s := http2.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			leave(io.ErrClosedPipe)
			untilCanceled(w, r)
		}
	})).through(pool)
	err := s.try(s.request(ctx, "GET /slow")).err
	check.Equal(t, "matches Canceled", errors.Is(err, context.Canceled), true)
	check.Equal(t, "matches the caller's cause", errors.Is(err, io.ErrClosedPipe), true)
	s.expect("GET /", 200)
}

func TestDefaultTransportAndIdleConnections(t *testing.T) {
	clients := make(chan string, 2)
	s := http1.serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { clients <- r.RemoteAddr }))
	s.client.Transport = httpexec.Transport(check.NewPool(t).Saturate().Executor, nil,
		httpexec.WithBypass(func(*http.Request) bool { return true }))
	for range 2 {
		s.expect("GET /", 200)
		s.client.CloseIdleConnections()
	}
	first, second := <-clients, <-clients
	check.Equal(t, "the connection was closed", first != second, true)
}
