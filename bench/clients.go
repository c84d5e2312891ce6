package main

import (
	"context"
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

var httpClients = wrappers[http.RoundTripper](
	func(w *workload, t http.RoundTripper) runner { return roundTrips(w, t, "http://127.0.0.1") },
	func(w *workload) http.RoundTripper { return httpexec.Transport(w.executor(), answerAtOnce{}) },
	func(w *workload) http.RoundTripper {
		return failsafehttp.NewRoundTripper(answerAtOnce{}, httpBulkhead(w))
	},
	answerAtOnce{})

func invokeAtOnce(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
	return nil
}

var grpcClients = wrappers[grpc.UnaryClientInterceptor](
	func(w *workload, intercept grpc.UnaryClientInterceptor) runner {
		return w.calls(func() error { return intercept(w.ctx, "/shop.Items/Get", nil, nil, nil, invokeAtOnce) })
	},
	func(w *workload) grpc.UnaryClientInterceptor { return grpcexec.UnaryClientInterceptor(w.executor()) },
	func(w *workload) grpc.UnaryClientInterceptor {
		return failsafegrpc.NewUnaryClientInterceptor(w.bulkhead())
	},
	func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, _ ...grpc.CallOption) error {
		return invoke(ctx, method, request, reply, conn)
	})
