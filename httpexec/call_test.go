package httpexec_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// These tests script the RoundTripper, in order to see every Close and to run on a fake clock.

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type trackedBody struct {
	io.Reader
	closes int
}

func (b *trackedBody) Close() error {
	b.closes++
	return nil
}

// A script answers every request with one status and header, and keeps what it handed out.
type script struct {
	status   int
	header   http.Header
	delay    time.Duration
	bodies   []*trackedBody
	contexts []context.Context
}

func (s *script) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(s.delay)
	body := &trackedBody{Reader: strings.NewReader("body")}
	s.bodies, s.contexts = append(s.bodies, body), append(s.contexts, r.Context())
	return &http.Response{StatusCode: s.status, Header: s.header, Body: body, Request: r}, nil
}

func (s *script) expectReleased(t *testing.T, responses int) {
	t.Helper()
	check.Equal(t, "responses", len(s.bodies), responses)
	for i, body := range s.bodies {
		check.Equal(t, "closes of a response's body", body.closes, 1)
		check.Equal(t, "its context has ended", s.contexts[i].Err() != nil, true)
	}
}

// roundTrip sends a GET, closes the response, and returns the error.
func roundTrip(ctx context.Context, pool *check.Pool, base http.RoundTripper, body io.Reader) error {
	response, err := httpexec.Transport(pool.Executor, base).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", body))
	if err == nil {
		response.Body.Close()
	}
	return err
}

func TestRetryAfterIsHonoured(t *testing.T) {
	const backoff, midnight = time.Duration(0), "Sat, 01 Jan 2000 00:00:00 GMT" // when a bubble begins
	for name, c := range map[string]struct {
		header   http.Header
		wait     time.Duration
		attempts int
	}{
		"seconds":           {http.Header{"Retry-After": {"7"}}, 7 * time.Second, 2},
		"a date":            {http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:00:09 GMT"}}, 9 * time.Second, 2},
		"an old-style date": {http.Header{"Retry-After": {"Saturday, 01-Jan-00 00:00:09 GMT"}, "Date": {midnight}}, 9 * time.Second, 2},
		"a skewed clock":    {http.Header{"Retry-After": {"Sat, 01 Jan 2000 05:00:03 GMT"}, "Date": {"Sat, 01 Jan 2000 05:00:00 GMT"}}, 3 * time.Second, 2},
		"a past date":       {http.Header{"Retry-After": {"Fri, 31 Dec 1999 00:00:00 GMT"}}, backoff, 2},
		"negative":          {http.Header{"Retry-After": {"-5"}}, backoff, 2},
		"nonsense":          {http.Header{"Retry-After": {"soon"}}, backoff, 2},
		"too long to wait":  {http.Header{"Retry-After": {"3600"}}, 0, 1},
		"too long to parse": {http.Header{"Retry-After": {strings.Repeat("9", 30)}}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, base := time.Now(), &script{status: 503, header: c.header}
				check.Must(t, roundTrip(t.Context(), check.NewPool(t, retryAtOnce(2)), base, nil))
				check.Equal(t, "wait", time.Since(start), c.wait)
				base.expectReleased(t, c.attempts)
			})
		})
	}
}

func TestRequestsContextOutlivesATimeoutAndEndsWithTheBody(t *testing.T) {
	for _, finish := range []func(io.ReadCloser){
		func(body io.ReadCloser) { body.Close() },
		func(body io.ReadCloser) { _, _ = io.ReadAll(body) },
	} {
		synctest.Test(t, func(t *testing.T) {
			base, r := &script{status: 200}, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
			response, err := httpexec.Transport(check.NewPool(t, policies.Timeout(time.Second)).Executor, base).RoundTrip(r)
			check.Must(t, err)
			defer response.Body.Close()
			check.Equal(t, "the response's request", response.Request, r)
			time.Sleep(time.Minute)
			check.Must(t, base.contexts[0].Err())
			finish(response.Body)
			check.Equal(t, "the context, afterwards", base.contexts[0].Err(), context.Canceled)
		})
	}
}

func TestResponsesThatAreNotReturnedAreClosed(t *testing.T) {
	veto := check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		return errors.Join(next(ctx, job), io.ErrShortWrite)
	})
	for name, c := range map[string]struct {
		layer executor.Middleware
		base  script
		want  error
	}{
		"the caller leaves between attempts": {retryAtOnce(2), script{status: 503, header: http.Header{"Retry-After": {"20"}}}, context.Canceled},
		"it comes after the timeout":         {policies.Timeout(time.Second), script{status: 200, delay: 2 * time.Second}, policies.ErrTimeout},
		"a layer fails the job":              {veto, script{status: 200}, io.ErrShortWrite},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, leave := context.WithCancel(t.Context())
				time.AfterFunc(10*time.Second, leave)
				if err := roundTrip(ctx, check.NewPool(t, c.layer), &c.base, nil); !errors.Is(err, c.want) {
					t.Errorf("got %v, want %v", err, c.want)
				}
				c.base.expectReleased(t, 1)
			})
		})
	}
}

func TestRequestsBodyIsClosedOnceHoweverTheCallFails(t *testing.T) {
	gone, leave := context.WithCancel(t.Context())
	leave()
	failing := roundTripper(func(r *http.Request) (*http.Response, error) {
		r.Body.Close()
		return nil, io.ErrUnexpectedEOF
	})
	panicking := roundTripper(func(*http.Request) (*http.Response, error) { panic(io.ErrNoProgress) })
	for name, c := range map[string]struct {
		ctx  context.Context
		pool *check.Pool
		base roundTripper
		want error
	}{
		"refused":            {t.Context(), check.NewPool(t).Saturate(), nil, executor.ErrSaturated},
		"already canceled":   {gone, check.NewPool(t), nil, context.Canceled},
		"base fails":         {t.Context(), check.NewPool(t, retryAtOnce(3)), failing, io.ErrUnexpectedEOF},
		"base panics":        {t.Context(), check.NewPool(t), panicking, io.ErrNoProgress},
		"a layer ignores it": {t.Context(), check.NewPool(t, check.Forgiving()), failing, io.ErrUnexpectedEOF},
	} {
		body := &trackedBody{Reader: strings.NewReader("order")}
		if err := roundTrip(c.ctx, c.pool, c.base, body); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		check.Equal(t, name+": closes", body.closes, 1)
	}
}

func TestBrokenConnectionIsRetried(t *testing.T) {
	base := &script{status: 200}
	var attempts int
	check.Must(t, roundTrip(t.Context(), check.NewPool(t, retryAtOnce(3)), roundTripper(func(r *http.Request) (*http.Response, error) {
		if attempts++; attempts < 3 {
			return nil, io.ErrUnexpectedEOF
		}
		return base.RoundTrip(r)
	}), nil))
	base.expectReleased(t, 1)
}
