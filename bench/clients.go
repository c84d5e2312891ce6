package main

import (
	"context"
	"io"
	"net/http"

	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"google.golang.org/grpc"

	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/httpexec"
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

func httpClients(base http.RoundTripper) []contender {
	return wrappers(
		func(w *workload, t http.RoundTripper) runner { return roundTrips(w, t, "http://127.0.0.1") },
		func(w *workload) http.RoundTripper { return httpexec.Transport(w.unsized(), base) },
		func(w *workload) http.RoundTripper { return failsafehttp.NewRoundTripper(base, httpBulkhead(w)) }, //nolint:bodyclose // a policy's type, not a response
		base)
}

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
