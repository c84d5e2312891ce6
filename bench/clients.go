package main

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/timeout"
	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/httpexec"
	"github.com/penstock-go/penstock/policies"
)

// answerAtOnce stands in for the network, so that only the wrapper is timed.
type answerAtOnce struct{}

func (answerAtOnce) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
}

// answerWithBody also does to the request's context what http.Transport does, and has a body.
type answerWithBody struct{}

func (answerWithBody) RoundTrip(r *http.Request) (*http.Response, error) {
	_, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	return &http.Response{StatusCode: http.StatusNoContent, Body: io.NopCloser(http.NoBody)}, nil
}

func callTransport(w *workload, t http.RoundTripper) runner {
	return roundTrips(w, t, "http://127.0.0.1")
}

func httpClients(base http.RoundTripper) []contender {
	return wrappers(callTransport,
		func(w *workload) http.RoundTripper { return httpexec.Transport(w.unsized(), base) },
		func(w *workload) http.RoundTripper { return failsafehttp.NewRoundTripper(base, httpBulkhead(w)) }, //nolint:bodyclose // a policy's type, not a response
		base)
}

// timedHTTPClients can both cancel a request, for which each must give it a context of its own.
var timedHTTPClients = wrappers[http.RoundTripper](callTransport,
	func(w *workload) http.RoundTripper {
		return httpexec.Transport(w.unsized(executor.WithMiddleware(policies.Timeout(time.Minute))), answerWithBody{})
	},
	func(w *workload) http.RoundTripper {
		return failsafehttp.NewRoundTripper(answerWithBody{}, httpBulkhead(w), timeout.New[*http.Response](time.Minute))
	},
	answerWithBody{})

func invokeAtOnce(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
	return nil
}

var grpcClients = wrappers[grpc.UnaryClientInterceptor](
	func(w *workload, intercept grpc.UnaryClientInterceptor) runner {
		return w.calls(func() error { return intercept(w.ctx, "/shop.Items/Get", nil, nil, nil, invokeAtOnce) })
	},
	func(w *workload) grpc.UnaryClientInterceptor { return grpcexec.UnaryClientInterceptor(w.unsized()) },
	func(w *workload) grpc.UnaryClientInterceptor {
		return failsafegrpc.NewUnaryClientInterceptor(w.bulkhead())
	},
	func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		return invoke(ctx, method, request, reply, conn)
	})
