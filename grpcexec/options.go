package grpcexec

import (
	"context"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// An Option is a setting for an interceptor. A later one overrides an earlier one, and a nil
// function stands for the default. The functions may be called concurrently, and are given the
// call's context and its full method, such as "/shop.Orders/Get".
type Option func(*interceptor)

type interceptor struct {
	executor      *executor.Executor
	route, tenant func(context.Context, string) string
	priority      func(context.Context, string) int
	bypass        func(context.Context, string) bool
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

// WithPriority gives each call's job a priority. Higher ones leave the queue first.
func WithPriority(priority func(ctx context.Context, method string) int) Option {
	return func(i *interceptor) { i.priority = priority }
}

// WithTenant says whose call this is. Bytes that are not UTF-8 become U+FFFD, and a call whose
// tenant is longer than executor.MaxLabelLength is refused.
func WithTenant(tenant func(ctx context.Context, method string) string) Option {
	return func(i *interceptor) { i.tenant = tenant }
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
// clients. Returning nil sends that status. The client interceptor ignores this option.
func WithRefusal(reply func(ctx context.Context, method string, st *status.Status, err error) error) Option {
	return func(i *interceptor) { i.refusal = reply }
}

// WithIdempotent declares full methods that [UnaryClientInterceptor] may send more than once. The
// leading slash is optional, and repeats of the option add to the list.
func WithIdempotent(methods ...string) Option {
	return func(i *interceptor) {
		for _, method := range methods {
			i.idempotent[strings.TrimPrefix(method, "/")] = true
		}
	}
}

// WithRetryCodes sets the codes after which [UnaryClientInterceptor] may repeat an idempotent call.
// The chain sees them as failures of such a call. The default is Unavailable.
func WithRetryCodes(retry ...codes.Code) Option {
	return func(i *interceptor) { i.retryCodes = retry }
}

func newInterceptor(e *executor.Executor, opts []Option) *interceptor {
	adapter.MustHave(e, "grpcexec")
	i := &interceptor{executor: e, idempotent: map[string]bool{}, retryCodes: []codes.Code{codes.Unavailable}}
	for _, opt := range opts {
		opt(i)
	}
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

func (i *interceptor) labels(ctx context.Context, method, defaultRoute string) adapter.Labels {
	labels := adapter.Labels{Route: defaultRoute}
	if i.route != nil {
		labels.Route = i.route(ctx, method)
	}
	if i.tenant != nil {
		labels.Tenant = i.tenant(ctx, method)
	}
	if i.priority != nil {
		labels.Priority = i.priority(ctx, method)
	}
	return labels
}
