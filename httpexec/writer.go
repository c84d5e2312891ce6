package httpexec

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"

	"github.com/penstock-go/penstock/internal/adapter"
)

// A writer notes the status of a response. It is not built on httpsnoop, whose hooks would cost
// several times the allocations of all the rest of a request's way through the executor.
type writer struct {
	http.ResponseWriter
	task   context.Context
	status int        // 0 until the response has begun
	body   *readAhead // may be nil
}

// expose returns w as the handler gets it: an http.Hijacker only if the connection can be hijacked.
func (w *writer) expose(task context.Context) http.ResponseWriter {
	w.task = task
	if _, ok := find[http.Hijacker](w.ResponseWriter); ok {
		return hijackable{w}
	}
	return w
}

// find looks for a T among w and the writers that it wraps.
func find[T any](w http.ResponseWriter) (found T, ok bool) {
	for {
		if found, ok = w.(T); ok {
			return found, true
		}
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return found, false
		}
		w = wrapper.Unwrap()
	}
}

func (w *writer) begin(status int) {
	if w.status == 0 {
		w.status = status
	}
}

// Unwrap lets http.ResponseController reach the deadlines and full duplex.
func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *writer) WriteHeader(status int) {
	// Routers such as gin send a 200 for a handler that wrote nothing, even one that was cut short.
	// Leaving it out loses nothing: a body that follows implies it.
	if status == http.StatusOK && w.status == 0 && adapter.Interruption(w.task) != nil {
		return
	}
	discourageRetry(w.task, w.ResponseWriter, status)
	w.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols { // other 1xx come before the answer
		w.begin(status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.begin(http.StatusOK)
	return io.WriteString(w.ResponseWriter, s)
}

// ReadFrom keeps sendfile in reach. A copy of nothing sends no header.
func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin(http.StatusOK)
	}
	return n, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if err == nil {
		w.begin(http.StatusOK)
	}
	return err
}

func (w *writer) Push(target string, opts *http.PushOptions) error {
	if pusher, ok := find[http.Pusher](w.ResponseWriter); ok {
		return pusher.Push(target, opts)
	}
	return http.ErrNotSupported
}

// CloseNotify is deprecated in net/http, but gin's streaming panics without it.
func (w *writer) CloseNotify() <-chan bool {
	if notifier, ok := find[interface{ CloseNotify() <-chan bool }](w.ResponseWriter); ok {
		return notifier.CloseNotify()
	}
	return nil
}

type hijackable struct{ *writer }

func (w hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.body.finish()
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}
