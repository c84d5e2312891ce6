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
	tenantRate := policies.RateLimitFunc(func(job executor.Job) (rate.Limit, int) {
		r := p.ofTenant(job.Tenant)
		return r.rate, r.burst
	}, policies.WithKey(policies.ByTenant))
	tenantBulkhead := policies.BulkheadFunc(func(job executor.Job) int { return p.ofTenant(job.Tenant).bulkhead },
		policies.WithKey(policies.ByTenant))
	tenantRate.Name, tenantBulkhead.Name = "tenant_rate_limit", "tenant_bulkhead"

	nameRate := policies.RateLimitFunc(func(job executor.Job) (rate.Limit, int) {
		r := p.ofName(job.Name)
		return r.rate, r.burst
	}, policies.WithKey(policies.ByName))
	nameBulkhead := policies.BulkheadFunc(func(job executor.Job) int { return p.ofName(job.Name).bulkhead })

	breaker := policies.CircuitBreaker(breakerTimes,
		policies.WithFailureRateFunc(func(name string) (float64, int) {
			r := p.ofName(name)
			return r.failureRate, r.minCalls
		}),
		policies.WithForce(func(name string) policies.Force { return p.ofName(name).force }))

	// A tenant's limits come first, so that its excess uses up nothing that tenants share. Their
	// conditions ignore the job's tenant, which a layer further out may not have set yet.
	return []executor.Middleware{
		when(oncePerRequest(tenantRate), func(executor.Job) bool { return p.rules.Load().tenants.anyRate }),
		when(tenantBulkhead, func(executor.Job) bool { return p.rules.Load().tenants.anyBulkhead }),
		when(nameRate, func(job executor.Job) bool { return p.ofName(job.Name).rate != rate.Inf }),
		when(nameBulkhead, func(job executor.Job) bool { return p.ofName(job.Name).bulkhead > 0 }),
		policies.RetryFunc(func(job executor.Job) int { return p.ofName(job.Name).attempts }),
		when(breaker, func(job executor.Job) bool { return p.ofName(job.Name).failureRate > 0 }),
		policies.TimeoutFunc(func(job executor.Job) time.Duration { return p.ofName(job.Name).timeout }),
	}
}

func when(layer executor.Middleware, applies func(executor.Job) bool) executor.Middleware {
	layer.If = applies
	return layer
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
