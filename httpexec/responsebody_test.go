package httpexec_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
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

func TestFailureIsClosedBeforeTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := &script{status: 503, header: http.Header{"Retry-After": {"10"}}}
		closedFirst := check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			defer func() { base.expectReleased(t, job.Attempt) }()
			return next(ctx, job)
		})
		client := &http.Client{Transport: httpexec.Transport(check.NewPool(t, policies.Retry(2), closedFirst).Executor, base)}
		s := &site{t: t, url: "http://127.0.0.1", client: client}
		check.Equal(t, "the last body", s.expect("GET /", 503).body, "body")
		base.expectReleased(t, 2)
	})
}

func TestLastFailureIsReturnedWholeHoweverLargeOrSlow(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		large, more := strings.Repeat("0123456789", 100_000), make(chan struct{})
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			w.WriteHeader(http.StatusServiceUnavailable)
			if r.URL.Path == "/slow" {
				_, _ = io.WriteString(w, "start")
				w.(http.Flusher).Flush()
				<-more
			}
			_, _ = io.WriteString(w, large)
			w.Header().Set("Sum", "7")
		})).through(check.NewPool(t))
		got := s.expect("GET /", 503)
		check.Equal(t, "whole", got.body == large && got.trailer.Get("Sum") == "7", true)

		response, err := s.client.Do(s.request(t.Context(), "GET /slow"))
		check.Must(t, err)
		defer response.Body.Close()
		_, err = io.ReadFull(response.Body, make([]byte, len("start")))
		check.Must(t, err)
		close(more)
		check.Must(t, iotest.TestReader(response.Body, []byte(large)))
	})
}

func TestHostThatAbortsEveryBodyOpensItsBreaker(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		var served atomic.Int32
		pool := check.NewPool(t, retryAtOnce(3), policies.CircuitBreaker(gobreaker.Settings{}))
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			served.Add(1)
			_, _ = io.WriteString(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})).through(pool)
		for range 7 { // one to be suspected, and the six that the breaker asks for
			got := s.try(s.request(t.Context(), "GET /"))
			check.Equal(t, "broke off after the header", got.status == 200 && got.err != nil, true)
		}
		check.Equal(t, "open", errors.Is(s.try(s.request(t.Context(), "GET /")).err, policies.ErrCircuitOpen), true)
		check.Equal(t, "requests served", served.Load(), 7)
	})
}

func TestSuspectedHostsJobFollowsItsBodyForASecondUntilItIsTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, ending := check.NewPool(t), io.ErrUnexpectedEOF
		transport := httpexec.Transport(pool.Executor, roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(ending))}, nil
		}))
		open := func(ctx context.Context, host string) io.ReadCloser {
			response, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "http://"+host, nil))
			check.Must(t, err)
			synctest.Wait()
			return response.Body
		}
		read := func(body io.ReadCloser, wantActive int, want executor.Outcome) {
			t.Helper()
			check.Equal(t, "open jobs", pool.Stats().Active, wantActive)
			_, _ = io.ReadAll(body)
			body.Close()
			pool.Next(want)
		}
		read(open(t.Context(), "a"), 0, executor.Succeeded)
		read(open(t.Context(), "a"), 1, executor.Failed)

		ctx, leave := context.WithCancel(t.Context())
		body := open(ctx, "b")
		leave()
		read(body, 0, executor.Succeeded) // the caller's own doing, so b is not suspected
		ending = io.EOF
		read(open(t.Context(), "b"), 0, executor.Succeeded)

		body = open(t.Context(), "a")
		time.Sleep(time.Second)
		synctest.Wait()
		read(body, 0, executor.Succeeded)
		for range 19 {
			read(open(t.Context(), "a"), 1, executor.Succeeded)
		}
		read(open(t.Context(), "a"), 0, executor.Succeeded)
	})
}
