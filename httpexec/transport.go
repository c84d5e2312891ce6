package httpexec

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// Transport sends each request through base as a job of e, named for the URL's host. A nil base is
// http.DefaultTransport.
//
// The job ends when the response's header has arrived. From then on only the request's own context
// limits the body, which must be closed as usual.
//
// A retrying layer may repeat a request only if it is idempotent (see [WithIdempotent]) and has no
// body or a GetBody; other jobs are Once. The layer is told the response's Retry-After. Responses
// that are given up on are closed, and the last is returned as a response whatever its status.
//
// A refused request is not sent, and its error matches executor.ErrRejected.
//
// Transport panics if e is nil.
func Transport(e *executor.Executor, base http.RoundTripper, opts ...Option) http.RoundTripper {
	t := &transport{settings: newSettings(adapter.Client, e, opts), executor: e, base: base}
	if t.base == nil {
		t.base = http.DefaultTransport
	}
	if t.route == nil {
		t.route = func(r *http.Request) string { return strings.ToLower(r.URL.Host) }
	}
	if t.failure == nil {
		t.failure = isRetryable
	}
	if t.idempotent == nil {
		t.idempotent = isIdempotent
	}
	return t
}

type transport struct {
	settings
	executor *executor.Executor
	base     http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL == nil || t.bypasses(r) { // base has the error for a request without a URL
		return t.base.RoundTrip(r)
	}
	c := &call{transport: t, request: r}
	defer c.release()
	kind := adapter.Outgoing
	if (!hasBody(r) || r.GetBody != nil) && t.idempotent(r) {
		kind = adapter.Repeatable
	}
	err := t.labels(r).Do(r.Context(), t.executor, kind, c.attempt)
	switch {
	case c.response != nil && (err == nil || c.failed && r.Context().Err() == nil):
		response := c.response
		c.response = nil
		return response, nil
	case err == nil: // a layer swallowed the error, but has no response to put in its place
		err = c.err
	}
	return nil, clientError(r.Context(), err)
}

// clientError gives err what callers of an http.Client look for: their context's cause, and Timeout.
func clientError(caller context.Context, err error) error {
	if cause := context.Cause(caller); cause != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	if errors.Is(err, context.DeadlineExceeded) || isTimeout(err) {
		return timeoutError{err}
	}
	return err
}

// CloseIdleConnections keeps http.Client's method of that name working.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func hasBody(r *http.Request) bool { return r.Body != nil && r.Body != http.NoBody }

func isIdempotent(r *http.Request) bool {
	switch r.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	// As in net/http, a key without a value declares the request idempotent and is not sent.
	_, keyed := r.Header["Idempotency-Key"]
	_, xKeyed := r.Header["X-Idempotency-Key"]
	return keyed || xKeyed
}

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && timeout.Timeout()
}

// A timeoutError answers url.Error's Timeout method, which does not look into wrapped errors.
type timeoutError struct{ error }

func (e timeoutError) Unwrap() error { return e.error }
func (timeoutError) Timeout() bool   { return true }
