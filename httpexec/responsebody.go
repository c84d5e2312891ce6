package httpexec

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A responseBody releases its request's context when it ends, and reports how it did.
type responseBody struct {
	io.ReadCloser
	trip *trip
	tail adapter.Tail
	open atomic.Bool // tail is set, and has not been ended
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.end(nil)
		b.trip.leash.Release()
	} else if err != nil {
		b.end(b.hostsFault(err))
	}
	return n, err
}

func (b *responseBody) Close() error {
	b.end(nil) // first, since closing makes a Read that is under way fail
	defer b.trip.leash.Release()
	return b.ReadCloser.Close()
}

func (b *responseBody) end(fault error) {
	if b.open.Swap(false) {
		b.tail.End(fault)
	}
}

func (b *responseBody) hostsFault(err error) error {
	if adapter.Interruption(b.trip.call.request.Context()) != nil || b.trip.upload.broken() || isCallersError(err) {
		return nil
	}
	return fmt.Errorf("httpexec: reading the response's body: %w", err)
}

// The limits on reading a body that may be given up on.
const (
	bufferLimit = 256 << 10
	bufferTime  = 100 * time.Millisecond
)

// bufferBody reads a failure's body into memory and closes it, which frees its connection and ends
// its span before the backoff. What is beyond the limits stays on the connection, and can be read.
func bufferBody(task context.Context, response *http.Response) {
	source, ok := response.Body.(*responseBody)
	if !ok {
		return
	}
	b := &bufferedBody{source: source, closeSource: sync.OnceValue(source.Close), filled: make(chan struct{})}
	response.Body = b
	go b.fill()
	timer := time.NewTimer(bufferTime)
	defer timer.Stop()
	executor.Park(task, func() {
		select {
		case <-b.filled:
		case <-timer.C:
		case <-task.Done():
		}
	})
}

type bufferedBody struct {
	source      io.Reader
	closeSource func() error
	filled      chan struct{} // closed when fill has stopped
	err         error         // what ended source, if fill got that far

	mu     sync.Mutex
	buffer bytes.Buffer
	wanted bool // somebody is reading, so fill is to stop
}

func (b *bufferedBody) fill() {
	defer close(b.filled)
	chunk := make([]byte, 2<<10)
	for more := true; more && b.err == nil; {
		var n int
		n, b.err = b.source.Read(chunk)
		b.mu.Lock()
		b.buffer.Write(chunk[:n])
		more = !b.wanted && b.buffer.Len() <= bufferLimit
		b.mu.Unlock()
	}
	if b.err != nil {
		_ = b.closeSource() // Close returns the error
	}
}

func (b *bufferedBody) Read(p []byte) (int, error) {
	if n := b.take(p); n > 0 || len(p) == 0 {
		return n, nil
	}
	<-b.filled
	if n := b.take(p); n > 0 {
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.source.Read(p)
}

func (b *bufferedBody) take(p []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wanted = true
	return copy(p, b.buffer.Next(len(p)))
}

func (b *bufferedBody) Close() error { return b.closeSource() }
