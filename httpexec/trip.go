package httpexec

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

var errNoResponse = errors.New("httpexec: the RoundTripper returned neither a response nor an error")

// A trip is one sending of a request: an attempt, or one of a hedged attempt's two copies.
type trip struct {
	call    *call
	body    io.ReadCloser // to send
	upload  *upload       // body, if it is watched
	leash   adapter.Leash
	request http.Request // the call's, with leash for its context

	response *http.Response
	download *responseBody // the body that response came with, if it has one to read
	err      error         // what base returned
	verdict  error         // what the chain is told
	marked   bool          // verdict is err, with marks for the layers
}

// Send lets task cancel the request until the response's header has arrived, and no longer.
func (t *trip) Send(task context.Context) bool {
	if t.verdict != nil {
		return false
	}
	t.prepare(task)
	response, err := t.roundTrip() //nolint:bodyclose // it is returned or discarded
	live := t.leash.Loosen()
	if err != nil || response == nil {
		t.leash.Release()
		t.fail(task, cmp.Or(err, errNoResponse))
		return false
	}
	t.receive(response)
	switch {
	case !live:
		t.Discard()
		t.verdict = adapter.Interruption(task)
	case t.call.transport.failure(response.StatusCode):
		t.verdict = failureOf(response)
	}
	return t.verdict == nil
}

func (t *trip) prepare(task context.Context) {
	original := t.call.request
	t.leash.Tie(original.Context(), task)
	t.request = *original.WithContext(&t.leash)
	t.request.Body = t.body
	if t.upload = watchUpload(task, &t.request); t.upload != nil {
		t.request.Body = t.upload
	}
	if t.call.transport.propagation {
		propagate(task, &t.request)
	}
}

func (t *trip) roundTrip() (*http.Response, error) {
	returned := false
	defer func() {
		if !returned {
			t.verdict = errNoResponse
			t.leash.Release()
			closeBody(&t.request)
		}
	}()
	response, err := t.call.transport.base.RoundTrip(&t.request)
	returned = true
	return response, err
}

func (t *trip) fail(task context.Context, err error) {
	// The request may hear that its caller has left before the task does.
	t.err, t.verdict = err, cmp.Or(adapter.Interruption(task), adapter.Interruption(t.call.request.Context()))
	switch {
	case t.verdict != nil && t.upload.stalled():
		t.verdict = executor.Blame(executor.Client, t.verdict)
	case t.verdict != nil:
	case t.upload.broken():
		t.verdict, t.marked = adapter.CallersFault(err), true
	default:
		t.verdict, t.marked = mark(err)
	}
}

func (t *trip) receive(response *http.Response) {
	t.response = response
	if response.Request == &t.request {
		response.Request = t.call.request
	}
	if response.Body == nil {
		response.Body = http.NoBody
	}
	// After a 101 the body is the connection itself. It is writable, and heeds no context.
	if response.Body == http.NoBody || response.StatusCode == http.StatusSwitchingProtocols {
		t.leash.Release()
		return
	}
	t.download = &responseBody{ReadCloser: response.Body, trip: t}
	response.Body = t.download
}

// handOver is called when the response is about to be returned.
func (t *trip) handOver(tail adapter.Tail) {
	switch {
	case t.verdict != nil: // it has been counted as a failure already
	case t.download == nil:
		tail.End(nil)
	default:
		t.download.tail = tail
		t.download.open.Store(true)
	}
}

// Discard gives up on the response, if there is one.
func (t *trip) Discard() {
	if t.response != nil {
		t.response.Body.Close()
		t.response = nil
	}
}
