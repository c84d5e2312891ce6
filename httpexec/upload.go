package httpexec

import (
	"context"
	"io"
	"net/http"
	"os"
	"sync/atomic"
)

// An upload is a request's body that may fail or stall, such as one that a proxy reads from its own
// client. net/http reports either as it would a fault of the host.
type upload struct {
	io.ReadCloser
	task                    context.Context
	waiting, failed, closed atomic.Bool
}

// watchUpload returns nil for a body in memory or in a file, which net/http sends faster if it can
// see its type.
func watchUpload(task context.Context, r *http.Request) *upload {
	_, inMemory := r.Body.(io.WriterTo)
	if _, inFile := r.Body.(*os.File); !hasBody(r) || inFile || inMemory && r.GetBody != nil {
		return nil
	}
	return &upload{ReadCloser: r.Body, task: task}
}

func (u *upload) Read(p []byte) (int, error) {
	u.waiting.Store(true)
	n, err := u.ReadCloser.Read(p)
	u.waiting.Store(u.task.Err() != nil) // net/http may wait for this Read before it gives up
	if err != nil && err != io.EOF && !u.closed.Load() {
		u.failed.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.closed.Store(true)
	return u.ReadCloser.Close()
}

// stalled reports whether the request was waiting for its own body when its task's context ended.
func (u *upload) stalled() bool { return u != nil && u.waiting.Load() }

func (u *upload) broken() bool { return u != nil && u.failed.Load() }
