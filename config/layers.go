package config

import (
	"context"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// breakerTimes are short, so that an outage is noticed, and its end too, within seconds.
var breakerTimes = gobreaker.Settings{Interval: 10 * time.Second, BucketPeriod: time.Second, Timeout: 5 * time.Second}

func (p *Pool) ofName(name string) *rule     { return p.rules.Load().jobs.of(name) }
func (p *Pool) ofTenant(tenant string) *rule { return p.rules.Load().tenants.of(tenant) }

// priorities is the outermost layer, so that all others see a job's true priority.
func (p *Pool) priorities() executor.Middleware {
	return executor.Middleware{Name: "priority", Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
		if priority := p.ofName(job.Name).priority; priority != nil {
			job.SetPriority(*priority)
		}
		return ctx, nil
	}}
}

// policies returns one layer of each kind, in the recommended order. They last as long as the pool
// and look up their numbers for each job, which is why a change of settings keeps their state.
func (p *Pool) policies() []executor.Middleware {
	ofTenant := func(job executor.Job) *rule { return p.ofTenant(job.Tenant) }
	ofName := func(job executor.Job) *rule { return p.ofName(job.Name) }
	tenantRate, tenantBulkhead := quotas("tenant_", policies.ByTenant, ofTenant)
	nameRate, nameBulkhead := quotas("", policies.ByName, ofName)

	breaker := policies.CircuitBreaker(breakerTimes,
		policies.WithFailureRateFunc(func(name string) (float64, int) {
			r := p.ofName(name)
			return r.failureRate, r.minCalls
		}),
		policies.WithForce(func(name string) policies.Force { return p.ofName(name).force }))
	breaker.If = func(job executor.Job) bool { return ofName(job).failureRate > 0 }

	return []executor.Middleware{
		oncePerRequest(tenantRate), tenantBulkhead, // first, so that one tenant's excess uses up nothing shared
		nameRate, nameBulkhead,
		policies.RetryFunc(func(job executor.Job) int { return ofName(job).attempts }),
		breaker,
		policies.TimeoutFunc(func(job executor.Job) time.Duration { return ofName(job).timeout }),
	}
}

// quotas returns a rate limit and a bulkhead for each key, whose names start with prefix.
func quotas(prefix string, key func(executor.Job) string, ruleOf func(executor.Job) *rule) (rateLimit, bulkhead executor.Middleware) {
	rateLimit = policies.RateLimitFunc(func(job executor.Job) (rate.Limit, int) {
		r := ruleOf(job)
		return r.rate, r.burst
	}, policies.WithKey(key))
	rateLimit.If = func(job executor.Job) bool { return ruleOf(job).rate != rate.Inf }

	bulkhead = policies.BulkheadFunc(func(job executor.Job) int { return ruleOf(job).bulkhead }, policies.WithKey(key))
	bulkhead.If = func(job executor.Job) bool { return ruleOf(job).bulkhead > 0 }

	rateLimit.Name, bulkhead.Name = prefix+rateLimit.Name, prefix+bulkhead.Name
	return rateLimit, bulkhead
}

// oncePerRequest makes a rate limit let past the jobs that a task submits to its own pool. They
// inherit its tenant, and to refuse them would fail a request that is already half done.
func oncePerRequest(layer executor.Middleware) executor.Middleware {
	admit := layer.Admit
	layer.Around = nil // which would count their starts
	layer.Admit = func(ctx context.Context, job executor.Job) (context.Context, error) {
		if parent, ok := executor.JobOf(ctx); ok && parent.Executor() == job.Executor() && parent.Tenant == job.Tenant {
			return ctx, nil
		}
		return admit(ctx, job)
	}
	return layer
}
