package httpexec

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/adapter"
)

const (
	timeoutHeader = "Penstock-Timeout" // of a request: the milliseconds that are left, as clocks may differ
	retryHeader   = "Penstock-Retry"   // of a response: "no"
)

// propagate gives r, which is the attempt's own copy, the labels and deadline of task.
func propagate(task context.Context, r *http.Request) {
	if r.Header == nil { // base has the error for that
		return
	}
	r.Header = r.Header.Clone()
	trusted := !leftItsHost(r)
	set := func(header string, values ...string) {
		delete(r.Header, header)
		if trusted && len(values) > 0 {
			r.Header[header] = values
		}
	}
	adapter.Propagate(task, set)
	if deadline, ok := task.Deadline(); ok {
		set(timeoutHeader, strconv.FormatInt(max(time.Until(deadline).Milliseconds(), 0)+1, 10))
	} else {
		set(timeoutHeader)
	}
}

// leftItsHost reports whether redirects have led r to another host than its caller chose.
func leftItsHost(r *http.Request) bool {
	for from := r; from.Response != nil; {
		if from = from.Response.Request; from == nil || !strings.EqualFold(from.URL.Host, r.URL.Host) {
			return true
		}
	}
	return false
}

// propagated returns the context for r's job, which ends when r's client will give up.
func propagated(r *http.Request) (context.Context, context.CancelFunc) {
	ctx := adapter.WatchExhaustion(r.Context())
	left, err := strconv.ParseInt(adapter.Sole(r.Header[timeoutHeader]), 10, 64)
	if err != nil || left <= 0 || left > math.MaxInt32 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, time.Duration(left)*time.Millisecond)
}

// discourageRetry marks the handler's failure, before its header is sent, if it comes of a call
// that has failed for good.
func discourageRetry(task context.Context, w http.ResponseWriter, status int) {
	if isRetryable(status) && adapter.Exhausted(task) {
		w.Header().Set(retryHeader, "no")
	}
}

func isRetryable(status int) bool {
	return isServerError(status) || status == http.StatusTooManyRequests
}

func discouraged(response *http.Response) bool { return response.Header.Get(retryHeader) == "no" }
