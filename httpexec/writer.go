package httpexec

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"sync"

	"github.com/penstock-go/penstock/internal/adapter"
)

const (
	serverBuffer = 2048 // net/http buffers this much of a response, so writing it cannot block
	sniffLength  = 512  // net/http sends the header when it has copied this much from a reader
)

// A writer notes the status of a response, and parks its handler while it waits for the client. It is
// not built on httpsnoop, whose hooks would cost several times the allocations of all the rest of a
// request's way through the executor.
type writer struct {
	http.ResponseWriter
	task    context.Context
	outer   *http.Request
	failure func(status int) bool

	status    int // 0 until the handler has given one
	unflushed int // bytes written since the last Flush

	// Each of these is nil until it is needed.
	body        *requestBody
	link        *adapter.Link
	stream      *stream
	held        *heldResponse
	outerHeader http.Header

	headerSaved bool
	broken      bool // a write failed through the client's fault
}

// expose returns w as the handler gets it: an http.Hijacker only if the connection can be hijacked.
func (w *writer) expose() http.ResponseWriter {
	if _, ok := find[http.Hijacker](w.ResponseWriter); ok {
		return hijackable{w}
	}
	return w
}

func (w *writer) linked() *adapter.Link {
	if w.link == nil {
		w.link = adapter.NewLink(w.task, w.outer.Context(), w.interrupt)
	}
	return w.link
}

// interrupt ends reading even for a write, since HTTP/1 reads the rest of the body before it replies.
func (w *writer) interrupt(_ error, writing bool) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetReadDeadline(longAgo)
	if writing {
		_ = control.SetWriteDeadline(longAgo)
	}
}

// send makes a write that may wait for the client.
func (w *writer) send(write func() error) (err error) {
	w.linked().Wait(adapter.Write, func() { err = write() })
	if isClientsError(err) {
		w.broken = true
	}
	return err
}

// close is called when the handler has returned. It returns an error if the client stalled it.
func (w *writer) close() (stall error) {
	if w.stream != nil {
		w.closeStream()
	}
	if w.link != nil {
		if stall = w.link.Close(); stall != nil {
			closeAfterReply(w.ResponseWriter)
		}
	}
	return stall
}

// exceededLimit reports whether the handler refused a body that was larger than it allows.
func (w *writer) exceededLimit() bool {
	return w.body != nil && w.body.atLimit.Load() && (w.status == 0 || w.status >= http.StatusBadRequest)
}

func (w *writer) begin(status int) {
	if w.status == 0 {
		w.status = status
	}
}

// Unwrap lets http.ResponseController reach the deadlines and full duplex.
func (w *writer) Unwrap() http.ResponseWriter {
	w.release()
	return w.ResponseWriter
}

func (w *writer) WriteHeader(status int) {
	switch {
	case w.status != 0:
		w.release()
		w.ResponseWriter.WriteHeader(status) // for the server to complain of
	case status < http.StatusOK && status != http.StatusSwitchingProtocols: // sent at once, ahead of the answer
		w.linked().Wait(adapter.Write, func() { w.ResponseWriter.WriteHeader(status) })
	case status == http.StatusOK && adapter.Interruption(w.task) != nil:
		// Routers such as gin send a 200 for a handler that wrote nothing, even one that was cut short.
		// Leaving it out loses nothing: a body that follows implies it.
	case status < http.StatusBadRequest || status > 999: // the server panics at the latter
		w.ResponseWriter.WriteHeader(status)
		w.status = status
	default:
		w.status = status
		w.writeErrorHeader()
	}
}

func (w *writer) writeErrorHeader() {
	discourageRetry(w.task, w.ResponseWriter, w.status)
	if w.outer.ProtoMajor == 1 && w.exceededLimit() {
		w.Header().Set("Connection", "close")
		closeAfterReply(w.ResponseWriter)
	}
	if w.failure(w.status) {
		w.hold()
	} else {
		w.ResponseWriter.WriteHeader(w.status)
	}
}

func (w *writer) Write(p []byte) (int, error) {
	return write(w, p, http.ResponseWriter.Write)
}

func (w *writer) WriteString(s string) (int, error) {
	return write(w, s, func(to http.ResponseWriter, s string) (int, error) { return io.WriteString(to, s) })
}

func write[Text []byte | string](w *writer, text Text, pass func(http.ResponseWriter, Text) (int, error)) (n int, err error) {
	w.begin(http.StatusOK)
	w.unflushed += len(text)
	switch {
	case w.unflushed > serverBuffer:
		w.release()
		err = w.send(func() (err error) {
			n, err = pass(w.ResponseWriter, text)
			return err
		})
		return n, err
	case w.held != nil:
		w.held.body = append(w.held.body, text...)
		return len(text), nil
	}
	return pass(w.ResponseWriter, text)
}

var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// ReadFrom keeps sendfile in reach. Any other source may be a slow dependency, so only the writes are
// parked. A copy of nothing sends no header.
func (w *writer) ReadFrom(source io.Reader) (n int64, err error) {
	if isFile(source) {
		return w.copyParked(source)
	}
	buffer := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buffer)
	to := struct{ io.Writer }{w}
	if _, ok := w.ResponseWriter.(io.ReaderFrom); ok {
		if n, err = io.CopyBuffer(to, io.LimitReader(source, sniffLength), buffer[:]); err != nil || n < sniffLength {
			return n, err
		}
		_ = w.flush() // the next write meets any error again
	}
	rest, err := io.CopyBuffer(to, source, buffer[:])
	return n + rest, err
}

func (w *writer) copyParked(file io.Reader) (n int64, err error) {
	w.release()
	err = w.send(func() (err error) {
		n, err = io.Copy(w.ResponseWriter, file)
		return err
	})
	if n > 0 {
		w.begin(http.StatusOK)
		w.unflushed = serverBuffer
	}
	return n, err
}

func isFile(source io.Reader) bool {
	if limited, ok := source.(*io.LimitedReader); ok {
		source = limited.R
	}
	file, ok := source.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	err := w.flush()
	if err == nil {
		w.flushed()
	}
	return err
}

func (w *writer) flush() error {
	w.release()
	err := w.send(http.NewResponseController(w.ResponseWriter).Flush)
	if !errors.Is(err, http.ErrNotSupported) {
		w.begin(http.StatusOK)
		w.unflushed = 0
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
