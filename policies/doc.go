// Package policies decides what an executor does under stress.
//
// # Rejection policies
//
// [Abort], [CallerRuns], [Discard], [DiscardOldest], [Block] and [BlockFor] say what becomes of a
// job that finds the executor saturated, and [FirstOf] tries several. Give one to
// [executor.WithRejection].
//
// # Layers
//
// The rest are [executor.Middleware]. In the recommended order, outermost first and after tracing:
//
//	Fallback        answers a job that has failed or been refused
//	Cache           answers from a store, and shares one run among concurrent misses
//	RateLimit       refuses or delays jobs beyond a rate
//	Bulkhead        caps the jobs in flight for each name or tenant
//	Retry           runs a failed task again
//	Throttle        sends an overloaded dependency little more than it accepts
//	CircuitBreaker  refuses jobs while their dependency is failing
//	AdaptiveLimit   finds the number of Workers from measured latency
//	Timeout         limits the running time of each attempt
//
// Each marks what it does as an event on the current span, and publishes its state through
// [executor.Executor.Gauges]. A bad argument is reported by [executor.New].
//
// [TimeoutFunc], [RetryFunc], [BulkheadFunc], [RateLimitFunc], [WithFailureRateFunc] and [WithForce]
// take their settings from a function, so that these can differ by job and change while jobs run.
//
// A layer given to several executors shares its state among them, so that they keep one rate or
// trip one breaker. AdaptiveLimit alone belongs to a single executor.
package policies
