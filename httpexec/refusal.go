package httpexec

import (
	"math"
	"net/http"
	"strconv"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// statusClientClosedRequest is nginx's. It keeps logs from showing a 200, or blaming the server.
const statusClientClosedRequest = 499

// refuse answers for a handler that did not.
func (s *service) refuse(w http.ResponseWriter, r *http.Request, err error) {
	verdict := adapter.Judge(r.Context(), err, executor.NotStarted(err))
	if verdict.RetryAfter > 0 {
		w.Header()["Retry-After"] = []string{strconv.Itoa(int(math.Ceil(verdict.RetryAfter.Seconds())))}
	}
	if s.refusal == nil {
		writeText(w, statusFor(verdict.Reason), verdict.Text)
		return
	}
	w.Header().Del("Content-Length")
	w.Header().Set("Cache-Control", "no-store")
	s.refusal(w, r, statusFor(verdict.Reason), err)
}

// writeText is http.Error with no caching and fewer allocations: an overloaded server does little else.
func writeText(w http.ResponseWriter, status int, text string) {
	header, values := w.Header(), []string{"text/plain; charset=utf-8", "nosniff", "no-store"}
	header["Content-Type"], header["X-Content-Type-Options"], header["Cache-Control"] = values[:1:1], values[1:2:2], values[2:]
	delete(header, "Content-Length")
	w.WriteHeader(status)
	_, _ = w.Write(append(append(make([]byte, 0, len(text)+1), text...), '\n'))
}

func statusFor(reason adapter.Reason) int {
	return [...]int{
		adapter.Internal:    http.StatusInternalServerError,
		adapter.Unavailable: http.StatusServiceUnavailable,
		adapter.OverQuota:   http.StatusTooManyRequests,
		adapter.TimedOut:    http.StatusGatewayTimeout,
		adapter.Canceled:    statusClientClosedRequest,
		adapter.Invalid:     http.StatusBadRequest,
	}[reason]
}
