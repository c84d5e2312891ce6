package main

import (
	"runtime"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/penstock-go/penstock/executor"
)

// sections lists every row. Unless its name says otherwise a row has one caller, 8 Workers, a
// queue of 1024 and empty tasks, and submitters block when the queue is full.
func sections() []section {
	of := func(callers, workers int) shape { return shape{callers: callers, workers: workers, queue: 1024} }
	working := func(callers, workers int, work func()) shape {
		return shape{callers: callers, workers: workers, queue: 1024, work: work}
	}
	queued := func(callers, queue int) shape { return shape{callers: callers, workers: 8, queue: queue} }
	usual := of(1, 8)
	idle := shape{callers: 1, workers: 8, queue: 1024, rest: time.Millisecond}
	executeWith := func(opt executor.TaskOption) []contender { return []contender{viaExecute(opt), pondGo} }
	doWith := func(opts ...executor.TaskOption) []contender {
		return []contender{viaDo(noLayers, opts...), failsafeBulkhead}
	}
	microsecond := compute(time.Microsecond)

	return []section{
		{"Waiting for a result", true, []row{
			{"Do, 1 caller", "4x", usual, callAndWait},
			{"Do, 64 callers, 64 Workers", "2x", of(64, 64), callAndWait},
			{"Do, 64 callers, 8 Workers", "2x", of(64, 8), callAndWait},
			{"Submit and Wait, 1 caller", "3x", usual, futures(1)},
			{"Submit and Wait, 64 callers", "3x", of(64, 8), futures(1)},
			{"Do through retry, breaker and timeout", "2x", usual, stack(retry, breaker, timeLimit)},
		}},
		{"Execute", true, []row{
			{"Execute, 1 submitter, 8 Workers", "2x in the mean", usual, fireAndForget},
			{"Execute, 1 submitter, 256 Workers", "2x in the mean", of(1, 256), fireAndForget},
			{"Execute, 100 submitters, 8 Workers", "2x in the mean", of(100, 8), fireAndForget},
			{"Execute, 100 submitters, 256 Workers", "2x in the mean", of(100, 256), fireAndForget},
		}},
		{"Execute with work to do", false, []row{
			{"1 µs of work", "within 5% of the floor", working(1, 8, microsecond), fireAndForget},
			{"20 µs of work, 10 submitters", "", working(10, 8, compute(20*time.Microsecond)), fireAndForget},
			{"1 ms sleep, 10,000 Workers", "the fastest", working(1, 10_000, sleep(time.Millisecond)), fireAndForget},
			{"10 ms sleep, 100,000 Workers", "", working(1, 100_000, sleep(10*time.Millisecond)), fireAndForget},
		}},
		{"Other shapes", false, []row{
			{"Execute, 1 Worker", "", of(1, 1), fireAndForget},
			{"Execute, 100,000 Workers", "flat", of(1, 100_000), fireAndForget},
			{"Execute, 1,000 submitters", "", of(1000, 8), fireAndForget},
			{"Execute, 3 submitters, 3 Workers", "", of(3, 3), fireAndForget},
			{"Execute, hand-off", "", queued(1, 0), fireAndForget},
			{"Execute, queue of 16, 10 submitters", "", queued(10, 16), fireAndForget},
			{"Execute, queue of 1,000,000, 10 submitters", "flat", queued(10, 1_000_000), fireAndForget},
			{"Do, 1,000 callers", "", of(1000, 8), callAndWait},
			{"Do, 16 callers, 1 Worker", "", of(16, 1), callAndWait},
			{"Do, 64 callers, tasks that yield", "", working(64, 8, runtime.Gosched), callAndWait},
			{"Submit 500, then Wait", "", usual, futures(500)},
		}},
		{"One job on an idle pool", false, []row{
			{"Execute", "", idle, fireAndForget},
			{"Submit and Wait", "", idle, futures(1)},
			{"Do", "", idle, callAndWait},
		}},
		{"Groups", false, []row{
			{"one large group", "", usual, groups(1 << 30)},
			{"groups of 10", "", usual, groups(10)},
			{"groups of 10, 64 callers", "", of(64, 8), groups(10)},
			{"Map", "", usual, orderedStreams},
			{"Map, 1 µs of work", "", working(1, 8, microsecond), orderedStreams},
		}},
		{"Task options, beside peers that have none", false, []row{
			{"Do, Named, Sheddable and Once", "", usual, doWith(executor.Named("job"), executor.Sheddable(), executor.Once())},
			{"Do, Priority and Tenant", "", usual, doWith(executor.Priority(1), executor.Tenant("a"))},
			{"Do, SerialKey", "", usual, doWith(executor.SerialKey("k"))},
			{"Execute, Named", "", of(10, 8), executeWith(executor.Named("job"))},
			{"Execute, Payload", "", of(10, 8), executeWith(executor.Payload(1))},
			{"Execute, Priority", "", of(10, 8), executeWith(executor.Priority(1))},
			{"Execute, Tenant", "", of(10, 8), executeWith(executor.Tenant("a"))},
			{"Execute, SerialKey", "", of(10, 8), executeWith(executor.SerialKey("k"))},
		}},
		{"Middleware, through Do", false, []row{
			{"1 hook", "", usual, stack(hook)},
			{"5 hooks", "", usual, stack(hook, hook, hook, hook, hook)},
			{"an empty Admit and Done", "", usual, stack(emptyAdmission)},
			{"Retry", "", usual, stack(retry)},
			{"CircuitBreaker", "", usual, stack(breaker)},
			{"Timeout", "", usual, stack(timeLimit)},
			{"RateLimit", "", usual, stack(rateLimit)},
			{"Bulkhead", "", usual, stack(namedLimit)},
			{"CircuitBreaker by failure rate", "2x", usual, stack(breakerByRate)},
			{"Throttle", "2x", usual, stack(throttle)},
			{"Fallback, not needed", "2x", usual, stack(fallBack)},
			{"Cache, a hit", "2x", usual, stack(cache(false))},
			{"Cache, a miss", "2x", usual, stack(cache(true))},
			{"AdaptiveLimit", "", usual, adaptiveLimits},
			{"retry, breaker and timeout, 64 callers", "", of(64, 8), stack(retry, breaker, timeLimit)},
			{"breaker and bulkhead, 10 names", "", usual, stackForNames(10, breaker, namedLimit)},
			{"breaker and bulkhead, 5,000 names", "flat", usual, stackForNames(5000, breaker, namedLimit)},
		}},
		settingsRows(),
		{"Middleware, when jobs fail", false, failingRows(usual)},
		{"Telemetry, through Do", false, []row{
			{"no-op providers", "", usual, traced(nil)},
			{"unsampled and metered", "", usual, traced(sdktrace.NeverSample())},
			{"traced and metered", "2x; 1.1x the floor", usual, traced(sdktrace.AlwaysSample())},
		}},
		pageSection(),
		{"Services", false, []row{
			{"HTTP middleware", "2x", usual, httpServers(callHandler)},
			{"HTTP middleware, around the mux", "2x", usual, httpMuxes},
			{"HTTP middleware, refusing", "2x", usual, httpRefusals},
			{"HTTP transport", "1.5x", usual, httpClients(answerAtOnce{})},
			{"HTTP transport, cancellable and with a body", "", usual, httpClients(answerWithBody{})},
			{"HTTP transport, the same under a timeout", "", usual, timedHTTPClients},
			{"gRPC server interceptor", "2x", usual, grpcServers(callInterceptor)},
			{"gRPC server interceptor, refusing", "2x", usual, grpcRefusals},
			{"gRPC client interceptor", "2x", usual, grpcClients},
			{"HTTP on loopback, 16 clients", "within 3% of the floor", of(16, 16), httpServers(serveHandler)},
			{"gRPC on loopback, 16 clients", "within 3% of the floor", of(16, 16), grpcServers(serveInterceptor)},
		}},
	}
}
