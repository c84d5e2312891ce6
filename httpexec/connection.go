package httpexec

import (
	"io"
	"net/http"
	"strings"
	"time"
)

// longAgo is a deadline that has passed.
var longAgo = time.Unix(1, 0)

// find looks for a T among w and the writers that it wraps.
func find[T any](w http.ResponseWriter) (found T, ok bool) {
	for ; w != nil; w = unwrap(w) {
		if found, ok = w.(T); ok {
			break
		}
	}
	return found, ok
}

func unwrap(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return wrapper.Unwrap()
	}
	return nil
}

// closeAfterReply keeps an HTTP/1 connection from being used again, as it must after an interrupted
// read: that cancels the context of every later request. Exceeding a MaxBytesReader is the one way to
// ask for this that still works after the header is written.
func closeAfterReply(w http.ResponseWriter) {
	for inner := w; inner != nil; inner = unwrap(inner) {
		w = inner
	}
	_, _ = http.MaxBytesReader(w, io.NopCloser(strings.NewReader("x")), 0).Read(make([]byte, 1))
}
