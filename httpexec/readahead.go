package httpexec

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/internal/adapter"
)

const (
	readAheadDelay  = 10 * time.Millisecond
	readAheadChunk  = 16 << 10
	readAheadHTTP1  = 64 << 10 // for one request
	readAheadBudget = 32 << 20 // for all the requests of a Middleware
)

// A readAhead reads the body of a request that is kept waiting. On HTTP/1, net/http notices no
// disconnect until the body has been read, so the job would run for a client who has gone. On HTTP/2,
// an unread body takes the connection's flow-control window from the requests that are running.
type readAhead struct {
	source io.ReadCloser
	w      http.ResponseWriter
	limit  int
	held   *atomic.Int64 // counts against readAheadBudget
	timer  *time.Timer
	cutOff atomic.Bool

	mu      sync.Mutex
	stopped bool
	filling chan struct{} // nil until fill starts, and closed when it has ended
	read    bytes.Buffer
	taken   int // of the budget
	err     error
}

// startReadAhead returns nil for a request without a body; for one with trailers, which would be
// filled in while the handler may be looking; and for an HTTP/1 body that is large, is streamed,
// belongs to another protocol, or is not sent until the handler asks for it.
func startReadAhead(w http.ResponseWriter, r *http.Request, held *atomic.Int64) *readAhead {
	if r.ContentLength == 0 || r.Body == nil || len(r.Trailer) > 0 {
		return nil
	}
	limit := math.MaxInt
	if r.ProtoMajor == 1 {
		limit = readAheadHTTP1 // outer middleware that decompresses makes a body longer than it says
		if r.ContentLength < 0 || r.ContentLength > readAheadHTTP1 || r.Header["Expect"] != nil || r.Header["Upgrade"] != nil {
			return nil
		}
	}
	a := &readAhead{source: r.Body, w: w, limit: limit, held: held}
	a.timer = time.AfterFunc(readAheadDelay, a.fill)
	return a
}

// fill reads piece by piece, so that a handler can have what has come while the client holds the
// rest back.
func (a *readAhead) fill() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	a.filling = make(chan struct{})
	defer close(a.filling)
	chunk := make([]byte, readAheadChunk)
	for !a.stopped && a.err == nil && a.taken < a.limit && a.held.Load() < readAheadBudget {
		room := min(len(chunk), a.limit-a.taken)
		a.mu.Unlock()
		n, err := a.source.Read(chunk[:room])
		a.mu.Lock()
		a.read.Write(chunk[:n])
		a.held.Add(int64(n))
		a.taken, a.err = a.taken+n, err
	}
}

// stop ends the reading ahead, after the read that is under way. It reports whether any has begun,
// in which case the body must be read through a.
func (a *readAhead) stop() bool {
	a.timer.Stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopped = true
	return a.filling != nil
}

// settle returns once the source is no longer being read, cutting off a client that has stalled.
func (a *readAhead) settle() {
	if !a.stop() {
		return
	}
	select {
	case <-a.filling:
		return
	case <-time.After(adapter.LastChance):
	}
	a.cutOff.Store(true)
	_ = http.NewResponseController(a.w).SetReadDeadline(longAgo)
	<-a.filling
}

// finish is called before the request goes back to net/http.
func (a *readAhead) finish() {
	if a.settle(); a.cutOff.Load() {
		closeAfterReply(a.w)
	}
	a.held.Add(-int64(a.taken))
}

func (a *readAhead) Read(p []byte) (int, error) {
	if n, err := a.readBuffered(p); n > 0 || err != nil || len(p) == 0 {
		return n, err
	}
	<-a.filling
	if n, err := a.readBuffered(p); n > 0 || err != nil {
		return n, err
	}
	return a.source.Read(p)
}

func (a *readAhead) readBuffered(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.read.Len() > 0 {
		return a.read.Read(p)
	}
	return 0, a.err
}

func (a *readAhead) Close() error {
	a.settle()
	a.mu.Lock()
	a.read, a.err = bytes.Buffer{}, nil // a later Read gets the source's own error
	a.mu.Unlock()
	return a.source.Close()
}
