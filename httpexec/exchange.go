package httpexec

import (
	"cmp"
	"context"
	"net/http"

	"github.com/penstock-go/penstock/internal/adapter"
)

// An exchange is the request and the writer that a handler gets, in one allocation.
type exchange struct {
	request http.Request // the outer one, with the job's context
	writer  writer
}

func (c *incoming) newExchange(task context.Context) *exchange {
	// net/http puts undeclared trailers on the request that it made, unless there is a map to share.
	if c.r.Trailer == nil && len(c.r.TransferEncoding) > 0 {
		c.r.Trailer = http.Header{}
	}
	if streamsEnd := adapter.StreamsEnd(c.executor); streamsEnd != nil {
		task = &stoppableContext{Context: task, streamsEnd: streamsEnd}
	}
	x := new(exchange)
	x.request = *c.r.WithContext(task)
	w := &x.writer
	w.ResponseWriter, w.task, w.outer, w.failure = c.w, task, c.r, c.failure
	if c.r.Body != nil && c.r.Body != http.NoBody {
		w.body = &requestBody{source: c.r.Body, link: w.linked()}
		if c.ahead != nil && c.ahead.stop() {
			w.body.source = c.ahead
		}
		x.request.Body = w.body.inPlaceOf(c.r.Body)
	}
	return x
}

// copyBack shows outer middleware the route and the form, and net/http the temporary files that it
// must remove.
func (x *exchange) copyBack(outer *http.Request) {
	setPattern(outer, x.request.Pattern)
	if outer.Form == nil && x.request.Form != nil {
		outer.Form, outer.PostForm = x.request.Form, x.request.PostForm
	}
	if form := x.request.MultipartForm; form != outer.MultipartForm {
		outer.MultipartForm = form
	}
}

// failure is what went wrong, if anything, with a handler that has returned.
func (x *exchange) failure() error {
	status := x.writer.status
	if status == 0 || status >= http.StatusBadRequest {
		if err := adapter.Interruption(x.writer.task); err != nil {
			return err
		}
	}
	if status = cmp.Or(status, http.StatusOK); x.writer.failure(status) {
		return &StatusError{Code: status}
	}
	return nil
}
