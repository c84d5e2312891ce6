package httpexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

var errBodyTaken = errors.New("httpexec: a layer used a response whose body belongs to another caller; a body can be read only once")

// A call is one outgoing request, over all its attempts.
type call struct {
	transport *transport
	request   *http.Request
	route     string
	kind      adapter.Kind

	attempts int
	latest   *trip // until its response is returned or discarded
	first    trip  // here to save an allocation
}

// attempt is the job's task.
func (c *call) attempt(task context.Context) (*http.Response, error) {
	if c.attempts == 0 {
		c.first.call, c.first.body, c.latest = c, c.request.Body, &c.first
	} else {
		next := c.replay()
		if next.verdict != nil {
			return nil, next.verdict
		}
		c.latest.Discard()
		c.latest = next
	}
	c.attempts++
	if hedger := c.transport.hedger; hedger != nil && c.kind == adapter.Repeatable {
		c.latest = adapter.Hedge(task, hedger, c.route, c.latest, c.replay)
	} else {
		c.latest.Send(task)
	}
	t := c.latest
	if t.verdict == nil {
		return t.response, nil
	}
	if t.response != nil && c.kind == adapter.Repeatable && !executor.IsPermanent(t.verdict) {
		bufferBody(task, t.response)
	}
	return nil, t.verdict
}

// replay returns another trip, which has already failed if the request's body cannot be had again.
func (c *call) replay() *trip {
	t := &trip{call: c, body: c.request.Body}
	if hasBody(c.request) {
		if t.body, t.err = c.request.GetBody(); t.err != nil {
			t.verdict = adapter.CallersFault(fmt.Errorf("httpexec: replaying the request's body: %w", t.err))
		}
	}
	return t
}

// conclude makes what RoundTrip returns of what the job did.
func (c *call) conclude(response *http.Response, tail adapter.Tail, err error) (*http.Response, error) {
	ctx, t := c.request.Context(), cmp.Or(c.latest, &c.first)
	if err != nil {
		adapter.NoteFailure(ctx, err, c.attempts, t.response != nil && discouraged(t.response))
	}
	switch {
	case err == nil && response != nil && response != t.response:
		return c.adopt(response)
	case t.response != nil && (err == nil || t.verdict != nil && ctx.Err() == nil):
		c.latest = nil
		t.handOver(tail)
		return t.response, nil
	case t.marked && err == t.verdict: //nolint:errorlint // only if no layer has added to it
		return nil, t.err // http.Client and its callers look at the error's own type
	}
	return nil, clientError(ctx, cmp.Or(err, t.verdict, adapter.ErrNoAnswer))
}

// adopt completes a response that a layer gave, as callers of a RoundTripper expect.
func (c *call) adopt(answer *http.Response) (*http.Response, error) {
	if body, ok := answer.Body.(*responseBody); ok && body.trip != c.latest {
		return nil, errBodyTaken
	}
	response := *answer // the layer may give the same one to others
	response.Request = c.request
	if response.Header == nil {
		response.Header = http.Header{}
	}
	if response.Body == nil {
		response.Body = http.NoBody
	}
	if t := c.latest; t != nil && t.verdict == nil {
		response.Body, c.latest = derivedBody{response.Body, t}, nil
	}
	return &response, nil
}

// withoutBody is what the layers see of a response that its caller already has.
func withoutBody(response *http.Response) *http.Response {
	shown := *response
	shown.Header, shown.Trailer = response.Header.Clone(), nil
	if shown.Body != http.NoBody {
		shown.Body = takenBody{}
	}
	return &shown
}

type takenBody struct{}

func (takenBody) Read([]byte) (int, error) { return 0, errBodyTaken }
func (takenBody) Close() error             { return nil }

// A derivedBody is a layer's answer to a request that had succeeded, and so may read from its body.
type derivedBody struct {
	io.ReadCloser
	source *trip
}

func (b derivedBody) Close() error {
	defer b.source.Discard()
	return b.ReadCloser.Close()
}

// release closes what nobody else will.
func (c *call) release() {
	if c.latest != nil {
		c.latest.Discard()
	}
	if c.attempts == 0 {
		closeBody(c.request)
	}
}

func closeBody(r *http.Request) {
	if r.Body != nil {
		r.Body.Close()
	}
}
