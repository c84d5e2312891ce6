package httpexec

import (
	"net/http"

	"github.com/penstock-go/penstock/internal/adapter"
)

// An Option is a setting for [Middleware] or [Transport]. A later one overrides an earlier one, and
// a nil function stands for the default. The functions may be called concurrently.
type Option func(*settings)

type settings struct {
	route, tenant      func(*http.Request) string
	priority           func(*http.Request) int
	bypass, idempotent func(*http.Request) bool
	failure            func(status int) bool
	refusal            func(http.ResponseWriter, *http.Request, int, error)
}

// WithRoute names each request's job, and with it the span, the metrics and the breaker. Return one
// of a fixed few names, never text that a client chose; "" becomes "unrouted". The default is the
// ServeMux pattern for [Middleware], and the URL's host for [Transport].
func WithRoute(route func(*http.Request) string) Option {
	return func(s *settings) { s.route = route }
}

// WithPriority gives each request's job a priority. Higher ones leave the queue first.
func WithPriority(priority func(*http.Request) int) Option {
	return func(s *settings) { s.priority = priority }
}

// WithTenant says whose request this is. Bytes that are not UTF-8 become U+FFFD, and a request whose
// tenant is longer than executor.MaxLabelLength is refused.
func WithTenant(tenant func(*http.Request) string) Option {
	return func(s *settings) { s.tenant = tenant }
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
// Retry-After is already set where it applies. [Transport] ignores this option.
func WithRefusal(reply func(w http.ResponseWriter, r *http.Request, status int, err error)) Option {
	return func(s *settings) { s.refusal = reply }
}

// WithIdempotent says which requests [Transport] may send more than once, if their body can be
// replayed. The default is GET, HEAD, OPTIONS, TRACE, PUT, DELETE, and any request with an
// Idempotency-Key or X-Idempotency-Key header. [Middleware] ignores this option.
func WithIdempotent(idempotent func(*http.Request) bool) Option {
	return func(s *settings) { s.idempotent = idempotent }
}

func newSettings(opts []Option) settings {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	return s
}

func (s *settings) bypasses(r *http.Request) bool { return s.bypass != nil && s.bypass(r) }

func (s *settings) labels(r *http.Request) adapter.Labels {
	labels := adapter.Labels{Route: s.route(r)}
	if s.tenant != nil {
		labels.Tenant = s.tenant(r)
	}
	if s.priority != nil {
		labels.Priority = s.priority(r)
	}
	return labels
}
