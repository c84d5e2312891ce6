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
// limits the body, which must be closed as usual. Once a host has broken off a body, its next jobs
// stay open, parked, for up to a second of the body, and fail if that breaks too. After 20 good
// bodies they end with the header again. Layers cannot read or replace the response of such a job.
//
// A retrying layer may repeat a request only if it is idempotent (see [WithIdempotent]) and has no
// body or a GetBody; other jobs are Once. The layer is told the response's Retry-After. It does not
// repeat a request after a bad certificate. A failure that may be retried is read into
// memory, for at most 256 KiB and 100 ms, so that its connection is free during the backoff. The last
// response is returned whole, whatever its status.
//
// A request that net/http will not send, whose own body fails, or that gets 501 or 505, is not retried
// and is not held against the host. Nor is the host blamed for a request whose own body stalls, or
// when this machine has no socket left.
//
// The job's result is an *http.Response, so a layer such as policies.Fallback can supply one. A body
// can be read only once: a layer that keeps responses must give each caller a new one.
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
	suspects adapter.Suspects
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL == nil || t.bypasses(r) { // base has the error for a request without a URL
		return t.base.RoundTrip(r)
	}
	c := &call{transport: t, request: r, kind: adapter.Outgoing}
	defer c.release()
	if (!hasBody(r) || r.GetBody != nil) && t.idempotent(r) {
		c.kind = adapter.Repeatable
	}
	labels := t.labels(r)
	c.route = labels.Route
	return c.conclude(adapter.Open(r.Context(), t.executor, &t.suspects, labels, c.kind, c.attempt, withoutBody))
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
