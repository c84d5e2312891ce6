package grpcexec

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// An Option is a setting for an interceptor. A later one overrides an earlier one, and a nil
// function stands for the default. The functions may be called concurrently, and are given the
// call's context and its full method, such as "/shop.Orders/Get".
//
// A server or client interceptor panics if it is given an option that only the other can use.
type Option func(*interceptor)

type interceptor struct {
	usage         adapter.Usage
	executor      *executor.Executor
	route, tenant func(context.Context, string) string
	priority      func(context.Context, string) int
	bypass        func(context.Context, string) bool
	taskOptions   func(context.Context, string, any) []executor.TaskOption
	hedger        *adapter.Hedger
	propagation   bool
	believes      bool // it has propagation, and is a server
	poolHealth    bool
	failure       func(codes.Code) bool
	refusal       func(context.Context, string, *status.Status, error) error
	idempotent    map[string]bool
	retryCodes    []codes.Code
}

// WithRoute names each call's job, and with it the span, the metrics and the breaker. Return one of
// a fixed few names; "" becomes "unrouted". The default is the full method, or "unrouted" for a call
// to a grpc.UnknownServiceHandler, whose method is whatever the client sent.
func WithRoute(route func(ctx context.Context, method string) string) Option {
	return func(i *interceptor) { i.route = route }
}

// WithPriority gives each call's job a priority. Higher ones leave the queue first. Without it the job
// has the priority of the task that made the call, or the one that [WithPropagation] received.
func WithPriority(priority func(ctx context.Context, method string) int) Option {
	return func(i *interceptor) { i.priority = priority }
}

// WithTenant says whose call this is. Bytes that are not UTF-8 become U+FFFD, and a call whose
// tenant is longer than executor.MaxLabelLength is refused. For "" the tenant is inherited or
// received, as the priority is without [WithPriority].
func WithTenant(tenant func(ctx context.Context, method string) string) Option {
	return func(i *interceptor) { i.tenant = tenant }
}

// WithTaskOptions gives each call's job further options, which override the others. For example,
// executor.Payload(request) shows the request to the layers, executor.SerialKey runs calls one at a
// time, and executor.Unsheddable keeps one from being shed. For a stream the request is nil.
func WithTaskOptions(options func(ctx context.Context, method string, request any) []executor.TaskOption) Option {
	return func(i *interceptor) { i.taskOptions = options }
}

// WithPropagation makes a client send, and a server believe, a job's priority and tenant. gRPC itself
// carries the deadline. Use it only between your own services: a tenant's name should not reach a
// third party, nor a stranger choose a priority.
//
//	penstock-priority   a decimal integer
//	penstock-tenant     percent-encoded UTF-8, at most 4,096 bytes as sent
//
// Metadata that is malformed, oversized or repeated is ignored. [WithPriority] and [WithTenant]
// override what was received.
//
// It also keeps retries from multiplying along a chain of services. After a handler's own call was
// refused, or was retried in vain, the server sends a negative grpc-retry-pushback-ms.
func WithPropagation() Option {
	return func(i *interceptor) { i.propagation = true }
}

// WithBypass picks calls that go around the executor and its chain, as health checks do.
func WithBypass(bypass func(ctx context.Context, method string) bool) Option {
	return func(i *interceptor) { i.bypass = bypass }
}

// WithPooledHealthChecks makes the calls of grpc.health.v1.Health jobs like any other.
func WithPooledHealthChecks() Option {
	return func(i *interceptor) { i.poolHealth = true }
}

// WithFailure says which codes, other than OK, the chain sees as failures. The default is Unknown,
// DeadlineExceeded, Internal, Unavailable and DataLoss.
func WithFailure(failure func(codes.Code) bool) Option {
	return func(i *interceptor) { i.failure = failure }
}

// WithRefusal makes the error whenever a server interceptor answers in the handler's place. It is
// given the status that the default would send and the job's error, whose text is not meant for
// clients. Returning nil sends that status.
func WithRefusal(reply func(ctx context.Context, method string, st *status.Status, err error) error) Option {
	return func(i *interceptor) {
		i.usage.Only(adapter.Server, "WithRefusal")
		i.refusal = reply
	}
}

// WithIdempotent declares full methods that a client may send more than once. The
// leading slash is optional, and repeats of the option add to the list.
func WithIdempotent(methods ...string) Option {
	return func(i *interceptor) {
		i.usage.Only(adapter.Client, "WithIdempotent")
		for _, method := range methods {
			i.idempotent[strings.TrimPrefix(method, "/")] = true
		}
	}
}

// WithRetryCodes sets the codes after which a client may repeat an idempotent call.
// The chain sees them as failures of such a call. The default is Unavailable.
func WithRetryCodes(retry ...codes.Code) Option {
	return func(i *interceptor) {
		i.usage.Only(adapter.Client, "WithRetryCodes")
		i.retryCodes = retry
	}
}

// WithHedge makes a client send a second copy of a unary call that has had no answer for the given time,
// if it may be repeated (see [WithIdempotent]). The first answer that is no failure wins, and the
// other copy is cancelled. The two are one attempt to the layers, which never see the loser.
//
// A budget, for each job name and for all together, allows one hedge for every 12 calls. It starts
// with one and saves up at most ten. The interceptor panics unless after is positive.
//
// Streams, and calls whose reply is not a proto.Message, are not hedged.
func WithHedge(after time.Duration) Option {
	return func(i *interceptor) {
		i.usage.Only(adapter.Client, "WithHedge")
		i.hedger = adapter.NewHedger(after, "grpcexec")
	}
}

func newInterceptor(side adapter.Side, e *executor.Executor, opts []Option) *interceptor {
	i := &interceptor{executor: e, idempotent: map[string]bool{}, retryCodes: []codes.Code{codes.Unavailable}}
	for _, opt := range opts {
		opt(i)
	}
	i.usage.MustSuit(side, e, "grpcexec")
	i.believes = i.propagation && side == adapter.Server
	if i.failure == nil {
		i.failure = isServerFault
	}
	return i
}

func (i *interceptor) bypasses(ctx context.Context, method string) bool {
	return !i.poolHealth && isHealthCheck(method) || i.bypass != nil && i.bypass(ctx, method)
}

func isHealthCheck(method string) bool {
	return method == grpc_health_v1.Health_Check_FullMethodName ||
		method == grpc_health_v1.Health_Watch_FullMethodName ||
		method == grpc_health_v1.Health_List_FullMethodName
}

func (i *interceptor) labels(ctx context.Context, method, defaultRoute string, request any) adapter.Labels {
	labels := adapter.Labels{Route: defaultRoute}
	if i.route != nil {
		labels.Route = i.route(ctx, method)
	}
	if i.believes {
		labels.Believe(func(key string) []string { return metadata.ValueFromIncomingContext(ctx, key) })
	}
	if i.tenant != nil {
		labels.Tenant = cmp.Or(i.tenant(ctx, method), labels.Tenant)
	}
	if i.priority != nil {
		labels.Priority, labels.HasPriority = i.priority(ctx, method), true
	}
	if i.taskOptions != nil {
		labels.Options = i.taskOptions(ctx, method, request)
	}
	return labels
}
