package httpexec

import (
	"context"
	"io"
	"net/http"
	"time"
)

// A response that is given up on is read this far, so that its connection can be used again.
const (
	drainLimit = 64 << 10
	drainTime  = 100 * time.Millisecond
)

// releaseWithBody calls cancel once the response no longer needs its request's context.
func releaseWithBody(response *http.Response, cancel context.CancelCauseFunc) {
	if response.Body == nil {
		response.Body = http.NoBody
	}
	// After a 101 the body is the connection itself. It is writable, and heeds no context.
	if response.Body == http.NoBody || response.StatusCode == http.StatusSwitchingProtocols {
		cancel(nil)
		return
	}
	response.Body = &responseBody{response.Body, cancel}
}

type responseBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.cancel(nil)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *responseBody) drain() {
	defer time.AfterFunc(drainTime, func() { b.cancel(nil) }).Stop()
	_, _ = io.CopyN(io.Discard, b.ReadCloser, drainLimit)
}
