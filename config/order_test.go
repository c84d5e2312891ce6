package config_test

import (
	"context"
	"errors"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

type store map[string]string

func (s store) Get(key string) (string, bool) { value, ok := s[key]; return value, ok }
func (s store) Set(key, value string)         { s[key] = value }

func TestLayersInTheOptionsStandOutsideThePolicies(t *testing.T) {
	var priority, runs int
	tracing := executor.Middleware{
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			priority = job.Priority
			job.SetTenant("acme")
			return ctx, nil
		},
		Around: func(next executor.Handler) executor.Handler {
			return func(ctx context.Context, job executor.Job) error { runs++; return next(ctx, job) }
		},
	}
	fallback := policies.Fallback(func(_ context.Context, _ executor.Job, err error) (string, error) {
		if errors.Is(err, policies.ErrRateLimited) {
			return "stale", nil
		}
		return "", err
	})
	cache := policies.Cache(store{}, func(job executor.Job) string { return job.Payload.(string) })

	inBubble(t, "jobs: {price: {priority: 7, retry: {attempts: 2}}}\ntenants: {acme: {rate: 0.01}}", func(r rig) {
		attempts := 0
		price := func(product string) string {
			got, err := executor.Call(r.Context(), r.Executor, func(context.Context) (string, error) {
				if attempts++; attempts == 1 {
					return "", errDown
				}
				return "fresh", nil
			}, executor.Named("price"), executor.Payload(product))
			check(r.T, err)
			return got
		}
		equal(r, "after a retry", price("tea"), "fresh")
		equal(r, "from the cache, with no token left", price("tea"), "fresh")
		equal(r, "refused by the tenant's rate", price("milk"), "stale")
		equal(r, "runs that the outer layer saw", runs, 1)
		equal(r, "the priority that it saw", priority, 7)
	}, executor.WithMiddleware(tracing, fallback, cache))
}

func TestTheBreakerCountsEachAttemptAndItsTimeout(t *testing.T) {
	inBubble(t, "jobs: {a: {timeout: 1s, retry: {attempts: 9}, breaker: {min_calls: 3}}}", func(r rig) {
		attempts := 0
		r.want(policies.ErrCircuitOpen, "a", func(ctx context.Context) error {
			attempts++
			<-ctx.Done()
			return ctx.Err()
		})
		equal(r, "attempts", attempts, 3)
	})
}

func TestATenantsExcessUsesNoneOfTheSharedRate(t *testing.T) {
	inBubble(t, "jobs: {a: {rate: 10}}\ntenants: {greedy: {rate: 2}}", func(r rig) {
		equal(r, "greedy", r.passing(executor.Named("a"), executor.Tenant("greedy")), 2)
		equal(r, "others", r.passing(executor.Named("a"), executor.Tenant("modest")), 8)
	})
}
