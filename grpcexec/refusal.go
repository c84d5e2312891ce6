package grpcexec

import (
	"context"
	"math"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A refusal is the status and trailer that a server sends in a handler's place.
type refusal struct {
	verdict adapter.Verdict
	status  *status.Status
	trailer metadata.MD
}

func newRefusal(verdict adapter.Verdict) refusal {
	r := refusal{verdict: verdict, status: statusFor(verdict)}
	if verdict.RetryAfter > 0 {
		// Clients read it as a 32-bit number.
		wait := min(math.Ceil(float64(verdict.RetryAfter)/float64(time.Millisecond)), math.MaxInt32)
		r.trailer = metadata.Pairs(pushbackKey, strconv.Itoa(int(wait)))
	}
	return r
}

var (
	// overloaded is made once, since an overloaded server sends little else.
	overloaded = newRefusal(adapter.Judge(context.Background(), executor.ErrSaturated, true))
	noRetry    = metadata.Pairs(pushbackKey, "-1")
)

// refuse returns the error that the client gets for err, and tells it whether and when to retry.
func (i *interceptor) refuse(ctx context.Context, method string, err error, notStarted, ran bool) error {
	r := overloaded
	if verdict := adapter.Judge(ctx, err, notStarted); verdict != r.verdict {
		r = newRefusal(verdict)
	}
	if ran {
		r.trailer = noRetry
	}
	_ = grpc.SetTrailer(ctx, r.trailer) // fails only if the call is over
	if i.refusal != nil {
		if reply := i.refusal(ctx, method, r.status, err); reply != nil {
			return reply
		}
	}
	return r.status.Err()
}
