package httpexec

import (
	"context"
	"errors"
	"net/http"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// blame marks the error of a handler that has returned, unless the fault may be the service's own.
func (c *incoming) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, executor.ErrStopped):
		return executor.Blame(executor.Nobody, err)
	case c.clientAtFault():
		return executor.Blame(executor.Client, err)
	}
	return err
}

// clientAtFault reports whether the client has done something that can make a sound handler fail.
func (c *incoming) clientAtFault() bool {
	w := &c.exchange.writer
	switch {
	case w.broken, w.body != nil && w.body.broken.Load(), w.exceededLimit():
		return true
	case w.status == http.StatusNotImplemented, w.status == http.StatusHTTPVersionNotSupported:
		return true
	}
	if own := c.r.Context().Err(); own != nil {
		return errors.Is(own, context.Canceled) // a deadline here is outer middleware's
	}
	_, serverSetDeadline := c.r.Context().Deadline()
	return c.ctx.Err() != nil || !serverSetDeadline && adapter.Interruption(c.ctx) != nil
}

// isClientsError tells a failed read or write from the handler's own misuse.
func isClientsError(err error) bool {
	return err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) && !errors.Is(err, http.ErrBodyNotAllowed) &&
		!errors.Is(err, http.ErrContentLength) && !errors.Is(err, http.ErrHijacked) && !errors.Is(err, http.ErrNotSupported)
}
