package httpexec

import (
	"io"
	"math"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/adapter"
)

// A requestBody parks its handler while it waits for the client.
type requestBody struct {
	source io.ReadCloser
	link   *adapter.Link
	ended  atomic.Bool
	broken atomic.Bool // by the client

	// atLimit says that the latest read filled a buffer which its caller had cut short. Nothing else
	// shows that an http.MaxBytesReader further in has met its limit: it tells only net/http's own
	// ResponseWriter, through a method that no wrapper can have.
	atLimit atomic.Bool
}

var maxBytesReader = reflect.TypeOf(http.MaxBytesReader(nil, nil, 0))

// inPlaceOf keeps the type by which ParseForm knows that outer middleware has set its own limit.
func (b *requestBody) inPlaceOf(outer io.ReadCloser) io.ReadCloser {
	if reflect.TypeOf(outer) == maxBytesReader {
		return http.MaxBytesReader(nil, b, math.MaxInt64)
	}
	return b
}

func (b *requestBody) Read(p []byte) (n int, err error) {
	b.await(func() { n, err = b.source.Read(p) })
	b.atLimit.Store(n > 0 && n == len(p) && n < cap(p))
	if err == io.EOF {
		b.ended.Store(true)
	} else if isClientsError(err) {
		b.broken.Store(true)
	}
	return n, err
}

// Close can wait too: on HTTP/1 it reads the rest of the body.
func (b *requestBody) Close() (err error) {
	b.await(func() { err = b.source.Close() })
	return err
}

func (b *requestBody) await(call func()) {
	if b.ended.Load() {
		call()
	} else {
		b.link.Wait(adapter.Read, call)
	}
}
