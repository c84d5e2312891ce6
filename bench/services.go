package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/httpexec"
)

func httpBulkhead(w *workload) failsafe.Policy[*http.Response] {
	return bulkhead.NewBuilder[*http.Response](uint(w.workers)).WithMaxWaitTime(time.Minute).Build() //nolint:bodyclose // a type argument, not a response
}

// wrappers compares Penstock's wrapper of a T with failsafe-go's and with none, each driven alike.
func wrappers[T any](drive func(*workload, T) runner, penstock, failsafeGo func(*workload) T, bare T) []contender {
	return []contender{
		{"Penstock", ours, func(w *workload) runner { return drive(w, penstock(w)) }},
		{"failsafe-go", peer, func(w *workload) runner { return drive(w, failsafeGo(w)) }},
		{"unwrapped (floor)", floor, func(w *workload) runner { return drive(w, bare) }},
	}
}

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

// httpServers wraps one route's handler.
func httpServers(drive func(*workload, http.Handler) runner) []contender {
	return httpWrappers(noContent, func(w *workload, h http.Handler) runner { return drive(w, routed(h)) })
}

var httpMuxes = httpWrappers(routed(noContent), callHandler)

func httpWrappers(h http.Handler, drive func(*workload, http.Handler) runner) []contender {
	return wrappers(drive,
		func(w *workload) http.Handler { return httpexec.Middleware(w.unsized())(h) },
		func(w *workload) http.Handler { return failsafehttp.NewHandler(h, httpBulkhead(w)) }, //nolint:bodyclose // a policy's type, not a response
		h)
}

// saturated returns a pool with no size that refuses every job.
func saturated(w *workload) *executor.Executor {
	e := must(executor.New(executor.WithQueueCapacity(0)))
	e.Pause()
	w.onClose(func() { check(e.Close()) })
	return e
}

func fullBulkhead[T any]() failsafe.Policy[T] {
	full := bulkhead.New[T](1)
	full.TryAcquirePermit()
	return full
}

var httpRefusals = wrappers[http.Handler](callHandler,
	func(w *workload) http.Handler { return httpexec.Middleware(saturated(w))(noContent) },
	func(*workload) http.Handler {
		return failsafehttp.NewHandler(noContent, fullBulkhead[*http.Response]())
	},
	http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "service unavailable", http.StatusServiceUnavailable)
	}))

func routed(h http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /items", h)
	return mux
}

type nullWriter struct{ header http.Header }

func (w nullWriter) Header() http.Header       { return w.header }
func (nullWriter) Write(p []byte) (int, error) { return len(p), nil }
func (nullWriter) WriteHeader(int)             {}

func callHandler(w *workload, h http.Handler) runner {
	return w.batches(func(n int) {
		out, request := nullWriter{http.Header{}}, httptest.NewRequestWithContext(w.ctx, http.MethodGet, "/items", nil)
		for range n {
			h.ServeHTTP(out, request)
		}
	})
}

func serveHandler(w *workload, h http.Handler) runner {
	server := httptest.NewServer(h)
	transport := &http.Transport{MaxIdleConnsPerHost: w.callers}
	w.onClose(server.Close)
	return roundTrips(w, transport, server.URL)
}

func roundTrips(w *workload, transport http.RoundTripper, url string) runner {
	request := must(http.NewRequestWithContext(w.ctx, http.MethodGet, url+"/items", nil))
	return w.calls(func() error { return roundTrip(transport, request) })
}

func roundTrip(transport http.RoundTripper, request *http.Request) error {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return &httpexec.StatusError{Code: response.StatusCode}
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

func grpcServers(drive func(*workload, grpc.UnaryServerInterceptor) runner) []contender {
	return wrappers[grpc.UnaryServerInterceptor](drive,
		func(w *workload) grpc.UnaryServerInterceptor {
			return grpcexec.UnaryServerInterceptor(w.unsized(), grpcexec.WithPooledHealthChecks())
		},
		func(w *workload) grpc.UnaryServerInterceptor {
			return failsafegrpc.NewUnaryServerInterceptor(w.bulkhead())
		},
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			return handler(ctx, request)
		})
}

func callInterceptor(w *workload, intercept grpc.UnaryServerInterceptor) runner {
	return w.calls(interception(w, intercept))
}

func interception(w *workload, intercept grpc.UnaryServerInterceptor) func() error {
	info := &grpc.UnaryServerInfo{FullMethod: "/shop.Items/Get"}
	echo := func(_ context.Context, request any) (any, error) { return request, nil }
	return func() error {
		_, err := intercept(w.ctx, info, info, echo)
		return err
	}
}

// trailerSink stands in for a call's stream, to which a refusal adds its pushback.
type trailerSink struct{ grpc.ServerTransportStream }

func (trailerSink) SetTrailer(metadata.MD) error { return nil }

var grpcRefusals = wrappers(
	func(w *workload, intercept grpc.UnaryServerInterceptor) runner {
		w.ctx = grpc.NewContextWithServerTransportStream(w.ctx, trailerSink{})
		call := interception(w, intercept)
		return w.calls(func() error {
			if call() == nil {
				return errors.New("the call was not refused")
			}
			return nil
		})
	},
	func(w *workload) grpc.UnaryServerInterceptor { return grpcexec.UnaryServerInterceptor(saturated(w)) },
	func(*workload) grpc.UnaryServerInterceptor {
		return failsafegrpc.NewUnaryServerInterceptor(fullBulkhead[any]())
	},
	func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
		return nil, status.Error(codes.Unavailable, "service unavailable")
	})

func serveInterceptor(w *workload, intercept grpc.UnaryServerInterceptor) runner {
	server, listener := grpc.NewServer(grpc.UnaryInterceptor(intercept)), must(net.Listen("tcp", "127.0.0.1:0"))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go func() { check(server.Serve(listener)) }()
	w.onClose(server.Stop)
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	w.onClose(func() { check(conn.Close()) })
	client := grpc_health_v1.NewHealthClient(conn)
	return w.calls(func() error {
		_, err := client.Check(w.ctx, &grpc_health_v1.HealthCheckRequest{})
		return err
	})
}
