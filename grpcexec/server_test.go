package grpcexec_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel/propagation"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestHandlerRunsAsASheddableJobNamedForItsMethod(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t)
		messages, err := m.call(t.Context(), serve(t, pool, func(ctx context.Context, respond func()) error {
			check.Equal(t, "active jobs", pool.Stats().Active, 1)
			respond()
			return grpc.SetTrailer(ctx, metadata.Pairs("sum", "42")) // the job's context still leads to the call
		}))
		check.Must(t, err)
		check.Equal(t, "messages", messages, 1)
		job := pool.Next(executor.Succeeded)
		check.Equal(t, "name", job.Name, m.name)
		check.Equal(t, "sheddable and once", job.Sheddable() && job.Once(), true)
	})
}

func TestOnlyServerFaultsAreFailuresAndEveryStatusReachesTheClient(t *testing.T) {
	faults := map[codes.Code]string{
		codes.Unknown: "UNKNOWN", codes.DeadlineExceeded: "DEADLINE_EXCEEDED", codes.Internal: "INTERNAL",
		codes.Unavailable: "UNAVAILABLE", codes.DataLoss: "DATA_LOSS",
	}
	forBothMethods(t, func(t *testing.T, m method) {
		pool, replies := check.NewPool(t, policies.Retry(3)), make(chan error, 1)
		conn := serve(t, pool, func(context.Context, func()) error { return <-replies })
		for code := codes.Canceled; code <= codes.Unauthenticated; code++ {
			replies <- status.Error(code, "mine")
			check.Equal(t, "message", status.Convert(m.expect(t, conn, code)).Message(), "mine")
			if want, fault := faults[code]; fault {
				check.Equal(t, "error type", pool.Next(executor.Failed).Err.(interface{ ErrorType() string }).ErrorType(), want)
			} else {
				pool.Next(executor.Succeeded)
			}
		}
		plain := errors.New("plain")
		replies <- plain
		check.Equal(t, "message", status.Convert(m.expect(t, conn, codes.Unknown)).Message(), "plain")
		check.Equal(t, "the chain sees the handler's error", errors.Is(pool.Next(executor.Failed).Err, plain), true)
	})
}

func TestOnlyServerFaultsTripTheBreaker(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t, policies.CircuitBreaker(gobreaker.Settings{
			Timeout:     time.Hour,
			ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= 3 },
		}))
		next := make(chan behaviour, 1)
		conn := serve(t, pool, func(ctx context.Context, respond func()) error { return (<-next)(ctx, respond) })
		repeat := func(n int, err error, code codes.Code, outcome executor.Outcome) {
			for range n {
				next <- returning(err)
				_ = m.expect(t, conn, code)
				pool.Next(outcome)
			}
		}
		fault := status.Error(codes.Internal, "fault")
		repeat(100, status.Error(codes.NotFound, "no such order"), codes.NotFound, executor.Succeeded)
		repeat(2, fault, codes.Internal, executor.Failed)
		repeat(100, executor.ErrSaturated, codes.Unavailable, executor.Failed)
		for i := range 100 {
			ctx, leave := context.WithCancel(t.Context())
			next <- func(ctx context.Context, _ func()) error {
				leave()
				<-ctx.Done()
				return []error{nil, fault, ctx.Err(), status.Error(codes.Canceled, "gone")}[i%4]
			}
			check.Equal(t, "code", status.Code(check.Receive(t, m.start(ctx, conn))), codes.Canceled)
			pool.Next(executor.Failed)
		}
		repeat(1, fault, codes.Internal, executor.Failed) // still closed, and the two earlier faults still count
		check.Equal(t, "asked to wait most of an hour", retryDelay(m.expect(t, conn, codes.Unavailable)) > 50*time.Minute, true)
	})
}

func TestClientThatLeavesWhileQueuedIsNeverServed(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t)
		pool.Pause()
		ctx, leave := context.WithCancel(t.Context())
		m.start(ctx, serve(t, pool, unreachable(t)))
		pool.AwaitQueued(1)
		leave()
		pool.Next(executor.Canceled)
	})
}

func TestHealthChecksAnswerWhileStreamsHoldEveryWorker(t *testing.T) {
	pool, open := check.NewPool(t).Resize(2, 0), make(chan bool)
	conn := serve(t, pool, func(ctx context.Context, _ func()) error {
		open <- true
		return untilCanceled(ctx, nil)
	}, grpcexec.WithBypass(func(_ context.Context, method string) bool { return method == pb.TestService_EmptyCall_FullMethodName }))
	for range 2 {
		streaming.start(t.Context(), conn)
		check.Receive(t, open)
	}
	_ = unary.expect(t, conn, codes.Unavailable)

	check.Equal(t, "Check", checkHealth(t, conn), codes.OK)
	health := grpc_health_v1.NewHealthClient(conn)
	_, err := health.List(t.Context(), &grpc_health_v1.HealthListRequest{})
	check.Must(t, err)
	watch, err := health.Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	check.Must(t, err)
	_, err = watch.Recv()
	check.Must(t, err)
	_, err = pb.NewTestServiceClient(conn).EmptyCall(t.Context(), &pb.Empty{})
	check.Equal(t, "the bypassed method's own code", status.Code(err), codes.Unimplemented)

	check.Equal(t, "a pooled Check", checkHealth(t, serve(t, pool, nil, grpcexec.WithPooledHealthChecks())), codes.Unavailable)
}

func TestClientsCannotInventNames(t *testing.T) {
	pool := check.NewPool(t)
	proxy := grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return status.Error(codes.NotFound, "no backend") })
	plain, proxying := serve(t, pool, nil), dial(t, listen(t, nil, append(interceptors(pool), proxy)...))
	for _, invented := range []string{"/invented.Service/Get", "/grpc.testing.TestService/Invented", "/grpc.health.v1.Health/Invented"} {
		check.Equal(t, "code", status.Code(plain.Invoke(t.Context(), invented, &pb.Empty{}, &pb.Empty{})), codes.Unimplemented)
		check.Equal(t, "code", status.Code(proxying.Invoke(t.Context(), invented, &pb.Empty{}, &pb.Empty{})), codes.NotFound)
		check.Equal(t, "name", pool.Next(executor.Succeeded).Name, "unrouted")
	}
	check.Equal(t, "jobs", pool.Stats().Submitted, 3)
}

func TestOptionsLabelTheJob(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		pool := check.NewPool(t)
		conn := serve(t, pool, returning(status.Error(codes.Aborted, "conflict")),
			grpcexec.WithRoute(func(_ context.Context, method string) string { return strings.ToUpper(method) }),
			grpcexec.WithPriority(func(context.Context, string) int { return 7 }),
			grpcexec.WithFailure(func(c codes.Code) bool { return c == codes.Aborted }),
			grpcexec.WithTenant(func(ctx context.Context, _ string) string {
				return metadata.ValueFromIncomingContext(ctx, "tenant-bin")[0]
			}))
		as := func(tenant string) string {
			_, err := m.call(metadata.AppendToOutgoingContext(t.Context(), "tenant-bin", tenant), conn)
			return status.Code(err).String() + ": " + status.Convert(err).Message()
		}
		check.Equal(t, "status", as("caf\xe9"), "Aborted: conflict")
		job := pool.Next(executor.Failed)
		check.Equal(t, "name", job.Name, strings.ToUpper(m.name))
		check.Equal(t, "priority", job.Priority, 7)
		check.Equal(t, "tenant", job.Tenant, "caf\uFFFD")
		check.Equal(t, "status", as(strings.Repeat("x", executor.MaxLabelLength+1)), "InvalidArgument: the tenant is longer than 4096 bytes")
	})
}

func TestOneTraceRunsFromClientJobToBackgroundJob(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		traces := check.NewTraces(t)
		opts := []otelgrpc.Option{otelgrpc.WithTracerProvider(traces), otelgrpc.WithPropagators(propagation.TraceContext{})}
		server, client := check.NewPool(t, traces.Layer()), check.NewPool(t, traces.Layer())
		var outlived atomic.Bool
		address := listen(t, func(call context.Context, _ func()) error {
			return server.Execute(call, func(ctx context.Context) error {
				<-call.Done()
				outlived.Store(ctx.Err() == nil)
				return nil
			}, executor.Named("background"))
		}, append(interceptors(server), grpc.StatsHandler(otelgrpc.NewServerHandler(opts...)))...)
		_ = m.expect(t, dial(t, address, grpc.WithStatsHandler(otelgrpc.NewClientHandler(opts...)),
			grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(client.Executor))), codes.OK)

		want := []string{"client " + m.name[1:], "server " + m.name[1:], "internal " + m.name, "internal background"}
		if m.name == unary.name {
			want = append([]string{"internal " + m.name}, want...)
		}
		check.Equal(t, "trace", traces.Lineage(len(want)), strings.Join(want, " > "))
		check.Equal(t, "the background job outlived the call", outlived.Load(), true)
	})
}

func TestConcurrentCallsEachGetTheirOwnAnswer(t *testing.T) {
	conn := serve(t, check.NewPool(t), func(ctx context.Context, _ func()) error {
		return status.Error(codes.NotFound, metadata.ValueFromIncomingContext(ctx, "order")[0])
	})
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			order := strconv.Itoa(i)
			_, err := unary.call(metadata.AppendToOutgoingContext(t.Context(), "order", order), conn)
			check.Equal(t, "message", status.Convert(err).Message(), order)
		})
	}
	callers.Wait()
}

func TestAUnaryCallAllocatesOnlyItsJob(t *testing.T) {
	e, err := executor.New()
	check.Must(t, err)
	defer e.Close()
	intercept, info, message := grpcexec.UnaryServerInterceptor(e), &grpc.UnaryServerInfo{FullMethod: unary.name}, &pb.Empty{}
	handler := func(_ context.Context, request any) (any, error) { return request, nil }
	if got := check.ExtraAllocations(t, e, func() { _, _ = intercept(t.Context(), message, info, handler) }); got > 0 {
		t.Errorf("%v allocations", got)
	}
}
