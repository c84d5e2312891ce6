package adapter

import (
	"context"
	"net/url"
	"strconv"
	"sync/atomic"
	"unicode/utf8"

	"github.com/penstock-go/penstock/executor"
)

// The headers that carry a job's labels. gRPC's metadata has them in lower case.
const (
	PriorityHeader = "Penstock-Priority" // a decimal integer
	TenantHeader   = "Penstock-Tenant"   // percent-encoded UTF-8, at most executor.MaxLabelLength bytes as sent
)

// Propagate gives set each header for the job of task, with no value if there is nothing to send. So
// what a proxy copied from its own client is never passed on.
func Propagate(task context.Context, set func(header string, values ...string)) {
	job, _ := executor.JobOf(task)
	if job.Priority != 0 {
		set(PriorityHeader, strconv.Itoa(job.Priority))
	} else {
		set(PriorityHeader)
	}
	if tenant := url.PathEscape(job.Tenant); tenant != "" && len(tenant) <= executor.MaxLabelLength {
		set(TenantHeader, tenant)
	} else {
		set(TenantHeader)
	}
}

// Believe takes the priority and tenant that a client sent. It ignores a header that is malformed,
// oversized or repeated.
func (l *Labels) Believe(get func(header string) []string) {
	if priority, err := strconv.Atoi(Sole(get(PriorityHeader))); err == nil {
		l.Priority, l.HasPriority = priority, true
	}
	if tenant, err := url.PathUnescape(Sole(get(TenantHeader))); err == nil && utf8.ValidString(tenant) {
		l.Tenant = tenant
	}
}

// Sole returns a header's value, or "" unless it has exactly one, of a bearable length.
func Sole(values []string) string {
	if len(values) != 1 || len(values[0]) > executor.MaxLabelLength {
		return ""
	}
	return values[0]
}

type exhaustionKey struct{}

// WatchExhaustion returns the context of an incoming call for which [Exhausted] can be asked.
func WatchExhaustion(ctx context.Context) context.Context {
	return context.WithValue(ctx, exhaustionKey{}, new(atomic.Bool))
}

// NoteFailure is told that the job of an outgoing call has failed with err. The call has failed for
// good if it was refused, was retried in vain, or its server said not to retry.
func NoteFailure(ctx context.Context, err error, attempts int, discouraged bool) {
	if _, refused := executor.RetryAfter(err); !refused && attempts == 1 && !discouraged {
		return
	}
	if exhausted, ok := ctx.Value(exhaustionKey{}).(*atomic.Bool); ok {
		exhausted.Store(true)
	}
}

// Exhausted reports whether a call that the handler made has failed for good. If the handler then
// fails, its client should not retry: each service in a chain would multiply the attempts of the last.
func Exhausted(ctx context.Context) bool {
	exhausted, ok := ctx.Value(exhaustionKey{}).(*atomic.Bool)
	return ok && exhausted.Load()
}
