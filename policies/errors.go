package policies

import (
	"context"
	"errors"

	"github.com/penstock-go/penstock/executor"
)

// Refusals. Each also matches [executor.ErrRejected].
var (
	// ErrCircuitOpen means that a [CircuitBreaker] is open. [executor.RetryAfter] says for how long.
	ErrCircuitOpen error = &sentinel{"circuit_open", "circuit breaker is open", executor.ErrRejected}
	// ErrRateLimited means that a [RateLimit] had no token. It matches [executor.ErrOverQuota], and
	// [executor.RetryAfter] says when the next token is due.
	ErrRateLimited error = &sentinel{"rate_limited", "rate limit exceeded", executor.ErrOverQuota}
	// ErrThrottled means that a [Throttle] did not send a job that would probably be turned away.
	ErrThrottled error = &sentinel{"throttled", "throttled: the dependency is overloaded", executor.ErrRejected}
	// ErrBulkheadFull means that a [Bulkhead] had no room for the job's key. If the key depends on
	// the job's tenant, the refusal also matches [executor.ErrOverQuota].
	ErrBulkheadFull error = &sentinel{"bulkhead_full", "bulkhead is full", executor.ErrRejected}
)

// ErrTimeout means that a task outlasted its [Timeout]. It matches [context.DeadlineExceeded], but
// the expiry of the caller's own deadline never matches ErrTimeout.
var ErrTimeout error = &sentinel{"timeout", "timed out", context.DeadlineExceeded}

var errTenantBulkheadFull error = &sentinel{"bulkhead_full", "bulkhead is full", errors.Join(ErrBulkheadFull, executor.ErrOverQuota)}

type sentinel struct {
	code, text string
	kind       error // the wider error that this one also matches
}

func (s *sentinel) Error() string        { return s.text }
func (s *sentinel) Is(target error) bool { return errors.Is(s.kind, target) }

// ErrorType is the name that OpenTelemetry records as error.type.
func (s *sentinel) ErrorType() string { return s.code }

func isPanic(err error) bool {
	_, ok := errors.AsType[*executor.PanicError](err)
	return ok
}
