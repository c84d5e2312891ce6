package httpexec

import (
	"cmp"
	"net/http"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// An Option is a setting for [Middleware] or [Transport]. A later one overrides an earlier one, and
// a nil function stands for the default. The functions may be called concurrently.
//
// Middleware and Transport panic if they are given an option that only the other can use.
type Option func(*settings)

type settings struct {
	usage              adapter.Usage
	route, tenant      func(*http.Request) string
	priority           func(*http.Request) int
	bypass, idempotent func(*http.Request) bool
	taskOptions        func(*http.Request) []executor.TaskOption
	hedger             *adapter.Hedger
	propagation        bool
	believes           bool // it has propagation, and is a server
	failure            func(status int) bool
	refusal            func(http.ResponseWriter, *http.Request, int, error)
}

// WithRoute names each request's job, and with it the span, the metrics and the breaker. Return one
// of a fixed few names, never text that a client chose; "" becomes "unrouted". The default is the
// ServeMux pattern for [Middleware], and the URL's host for [Transport].
func WithRoute(route func(*http.Request) string) Option {
	return func(s *settings) { s.route = route }
}

// WithPriority gives each request's job a priority. Higher ones leave the queue first. Without it the
// job has the priority of the task that made the request, or the one that [WithPropagation] received.
func WithPriority(priority func(*http.Request) int) Option {
	return func(s *settings) { s.priority = priority }
}

// WithTenant says whose request this is. Bytes that are not UTF-8 become U+FFFD, and a request whose
// tenant is longer than executor.MaxLabelLength is refused. For "" the tenant is inherited or
// received, as the priority is without [WithPriority].
func WithTenant(tenant func(*http.Request) string) Option {
	return func(s *settings) { s.tenant = tenant }
}

// WithTaskOptions gives each request's job further options, which override the others. For example,
// executor.Payload(r) shows the request to the layers, executor.SerialKey runs requests one at a
// time, and executor.Unsheddable keeps one from being shed.
func WithTaskOptions(options func(*http.Request) []executor.TaskOption) Option {
	return func(s *settings) { s.taskOptions = options }
}

// WithPropagation makes [Transport] send, and [Middleware] believe, a job's priority, tenant and
// deadline. Use it only between your own services: a tenant's name should not reach a third party,
// nor a stranger choose a priority. Nothing is sent after a redirect to another host.
//
//	Penstock-Priority   a decimal integer
//	Penstock-Tenant     percent-encoded UTF-8, at most 4,096 bytes as sent
//	Penstock-Timeout    the milliseconds that the attempt has left, which then limit the whole handler
//
// A header that is malformed, oversized or repeated is ignored. [WithPriority] and [WithTenant]
// override what was received.
//
// It also keeps retries from multiplying along a chain of services. If a handler answers 5xx or 429
// after a call of its own was refused, or was retried in vain, Middleware adds "Penstock-Retry: no".
// No Transport retries such a response.
func WithPropagation() Option {
	return func(s *settings) { s.propagation = true }
}

// WithBypass picks requests, such as health checks, that go around the executor and its chain.
func WithBypass(bypass func(*http.Request) bool) Option {
	return func(s *settings) { s.bypass = bypass }
}

// WithFailure says which statuses the chain sees as failures. The default is 5xx, and for
// [Transport] also 429.
func WithFailure(failure func(status int) bool) Option {
	return func(s *settings) { s.failure = failure }
}

// WithRefusal writes the reply whenever [Middleware] answers in the handler's place. It is given the
// status that the default would send and the job's error, whose text is not meant for clients.
// Retry-After is already set where it applies.
func WithRefusal(reply func(w http.ResponseWriter, r *http.Request, status int, err error)) Option {
	return func(s *settings) {
		s.usage.Only(adapter.Server, "WithRefusal")
		s.refusal = reply
	}
}

// WithIdempotent says which requests [Transport] may send more than once, if their body can be
// replayed. The default is GET, HEAD, OPTIONS, TRACE, PUT, DELETE, and any request with an
// Idempotency-Key or X-Idempotency-Key header.
func WithIdempotent(idempotent func(*http.Request) bool) Option {
	return func(s *settings) {
		s.usage.Only(adapter.Client, "WithIdempotent")
		s.idempotent = idempotent
	}
}

// WithHedge makes [Transport] send a second copy of a request that has had no answer for the given time,
// if it may be repeated (see [WithIdempotent]). The first answer that is no failure wins, and the
// other copy is cancelled. The two are one attempt to the layers, which never see the loser.
//
// A budget, for each job name and for all together, allows one hedge for every 12 calls. It starts
// with one and saves up at most ten. Transport panics unless after is positive.
func WithHedge(after time.Duration) Option {
	return func(s *settings) {
		s.usage.Only(adapter.Client, "WithHedge")
		s.hedger = adapter.NewHedger(after, "httpexec")
	}
}

func newSettings(side adapter.Side, e *executor.Executor, opts []Option) settings {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	s.usage.MustSuit(side, e, "httpexec")
	s.believes = s.propagation && side == adapter.Server
	return s
}

func (s *settings) bypasses(r *http.Request) bool { return s.bypass != nil && s.bypass(r) }

func (s *settings) labels(r *http.Request) adapter.Labels {
	labels := adapter.Labels{Route: s.route(r)}
	if s.believes {
		labels.Believe(r.Header.Values)
	}
	if s.tenant != nil {
		labels.Tenant = cmp.Or(s.tenant(r), labels.Tenant)
	}
	if s.priority != nil {
		labels.Priority, labels.HasPriority = s.priority(r), true
	}
	if s.taskOptions != nil {
		labels.Options = s.taskOptions(r)
	}
	return labels
}
