package httpexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

var errNoResponse = errors.New("httpexec: the RoundTripper returned neither a response nor an error")

// A call is one outgoing request, over all its attempts.
type call struct {
	transport *transport
	request   *http.Request

	sent     bool           // the request's own Body has been handed on
	response *http.Response // the latest, until it is returned or discarded
	failed   bool           // its status counts as a failure
	err      error          // of the latest attempt that had no response
}

// attempt is the job's task.
func (c *call) attempt(task context.Context) error {
	c.err = errNoResponse
	ctx, cancel := context.WithCancelCause(lasting{c.request.Context(), context.WithoutCancel(task)})
	r := c.request.WithContext(ctx)
	if c.sent && hasBody(r) {
		var err error
		if r.Body, err = r.GetBody(); err != nil {
			cancel(nil)
			return executor.Permanent(fmt.Errorf("httpexec: replaying the request's body: %w", err))
		}
	}
	if c.transport.propagation {
		propagate(task, r)
	}
	c.sent = true
	c.discard()
	if c.response, c.err = c.send(task, r, cancel); c.err != nil { //nolint:bodyclose // it is returned or discarded
		return c.err
	}
	if c.failed = c.transport.failure(c.response.StatusCode); c.failed {
		return failureOf(c.response)
	}
	return nil
}

// send lets the task's context cancel r until the response's header has arrived, and no longer.
func (c *call) send(task context.Context, r *http.Request, cancel context.CancelCauseFunc) (*http.Response, error) {
	untie := context.AfterFunc(task, func() { cancel(context.Cause(task)) })
	returned := false
	defer func() {
		if !returned {
			cancel(nil)
			closeBody(r)
		}
	}()
	response, err := c.transport.base.RoundTrip(r)
	returned = true
	interrupted := !untie()
	if err != nil || response == nil {
		cancel(nil)
		return nil, cmp.Or(adapter.Interruption(task), err, errNoResponse)
	}
	releaseWithBody(response, cancel)
	if interrupted {
		response.Body.Close()
		return nil, adapter.Interruption(task)
	}
	if response.Request == r {
		response.Request = c.request
	}
	return response, nil
}

// discard gives up on the latest response, if there is one.
func (c *call) discard() {
	if c.response == nil {
		return
	}
	if body, ok := c.response.Body.(*responseBody); ok {
		body.drain()
	}
	c.response.Body.Close()
	c.response = nil
}

// release closes what nobody else will.
func (c *call) release() {
	c.discard()
	if !c.sent {
		closeBody(c.request)
	}
}

func closeBody(r *http.Request) {
	if r.Body != nil {
		r.Body.Close()
	}
}

// failureOf tells the chain that a response is a failure, and whether and when to try again.
func failureOf(response *http.Response) error {
	err := &StatusError{Code: response.StatusCode}
	if err.Code == http.StatusNotImplemented || err.Code == http.StatusHTTPVersionNotSupported {
		return executor.Permanent(err)
	}
	if after, ok := retryAfter(response.Header); ok {
		return executor.RetryLater(err, after)
	}
	return err
}

// retryAfter reads a Retry-After of either form. A date is measured against the server's own clock,
// if it sent a Date.
func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return at.Sub(now), true
	}
	return time.Until(at), true
}

// A lasting context has a task's values, such as its span, but the lifetime of the caller's context.
type lasting struct {
	context.Context
	values context.Context
}

func (c lasting) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key) // lets the context package follow the caller without a goroutine
}
