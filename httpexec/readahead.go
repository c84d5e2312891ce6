package httpexec

import (
	"bytes"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	readAheadLimit = 64 << 10
	readAheadDelay = 10 * time.Millisecond
)

// A readAhead reads the body of an HTTP/1 request that is kept waiting. Until the body has been read
// net/http does not notice a disconnect, and the job would run for a client who has gone.
type readAhead struct {
	source  io.ReadCloser
	timer   *time.Timer
	pending sync.WaitGroup // done when the read is over or will never start
	read    bytes.Buffer
	err     error
}

// watchForDisconnect returns nil for a request that needs no reading ahead, and for one whose body
// is large, is streamed, or is not sent until the handler asks for it.
func watchForDisconnect(r *http.Request) *readAhead {
	if r.ProtoMajor != 1 || r.ContentLength <= 0 || r.ContentLength > readAheadLimit ||
		r.Body == nil || r.Header.Get("Expect") != "" {
		return nil
	}
	a := &readAhead{source: r.Body}
	a.pending.Add(1)
	a.timer = time.AfterFunc(readAheadDelay, a.fill)
	return a
}

func (a *readAhead) fill() {
	defer a.pending.Done()
	// Outer middleware that decompresses makes the body longer than its Content-Length.
	_, a.err = a.read.ReadFrom(io.LimitReader(a.source, readAheadLimit))
}

// stop reports whether it came in time to leave the body untouched.
func (a *readAhead) stop() bool {
	stopped := a.timer.Stop()
	if stopped {
		a.pending.Done()
	}
	return stopped
}

// finish returns once the body is no longer being read ahead. It does nothing if a is nil.
func (a *readAhead) finish() {
	if a != nil && !a.stop() {
		a.pending.Wait()
	}
}

func (a *readAhead) Read(p []byte) (int, error) {
	a.pending.Wait()
	switch {
	case a.read.Len() > 0:
		return a.read.Read(p)
	case a.err != nil:
		return 0, a.err
	}
	return a.source.Read(p)
}

func (a *readAhead) Close() error {
	a.pending.Wait()
	return a.source.Close()
}
