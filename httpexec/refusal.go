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
func (h *handler) refuse(w http.ResponseWriter, r *http.Request, err error) {
	verdict := adapter.Judge(r.Context(), err, executor.NotStarted(err))
	// The handler may have set headers for the answer that it never gave.
	w.Header().Del("Content-Length")
	w.Header().Set("Cache-Control", "no-store")
	if verdict.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatFloat(math.Ceil(verdict.RetryAfter.Seconds()), 'f', 0, 64))
	}
	if h.refusal != nil {
		h.refusal(w, r, statusFor(verdict.Reason), err)
		return
	}
	http.Error(w, verdict.Text, statusFor(verdict.Reason))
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
