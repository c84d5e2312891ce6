package grpcexec

import (
	"errors"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/penstock-go/penstock/internal/adapter"
)

// errPanicked is a call's result until it has returned one.
var errPanicked = errors.New("grpcexec: the call panicked")

// isServerFault leaves out Unimplemented, which any client can provoke.
func isServerFault(c codes.Code) bool {
	switch c {
	case codes.Unknown, codes.DeadlineExceeded, codes.Internal, codes.Unavailable, codes.DataLoss:
		return true
	}
	return false
}

// statusOf is the status that gRPC would send for a handler's err.
func statusOf(err error) *status.Status {
	if st, ok := status.FromError(err); ok {
		return st
	}
	return status.FromContextError(err)
}

// statusFor puts a verdict in gRPC's terms.
func statusFor(verdict adapter.Verdict) *status.Status {
	st := status.New([...]codes.Code{
		adapter.Internal:    codes.Internal,
		adapter.Unavailable: codes.Unavailable,
		adapter.OverQuota:   codes.ResourceExhausted,
		adapter.TimedOut:    codes.DeadlineExceeded,
		adapter.Canceled:    codes.Canceled,
		adapter.Invalid:     codes.InvalidArgument,
	}[verdict.Reason], verdict.Text)
	if verdict.RetryAfter > 0 {
		// WithDetails fails only for the code OK, or a message that cannot be marshalled.
		st, _ = st.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(verdict.RetryAfter)})
	}
	return st
}

// A statusError is an error together with the status that it stands for.
type statusError struct {
	error
	status *status.Status
}

func (e *statusError) Unwrap() error              { return e.error }
func (e *statusError) GRPCStatus() *status.Status { return e.status }

// ErrorType is the name that OpenTelemetry records as error.type, such as "UNAVAILABLE".
func (e *statusError) ErrorType() string { return code.Code(e.status.Code()).String() }
