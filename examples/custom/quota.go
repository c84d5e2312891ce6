package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/penstock-go/penstock/executor"
)

// tenantQuota lets each tenant have at most limit jobs queued or running.
func tenantQuota(limit int) executor.Middleware {
	var mu sync.Mutex
	inFlight := make(map[string]int)
	return executor.Middleware{
		Name: "tenant_quota",
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			mu.Lock()
			defer mu.Unlock()
			if inFlight[job.Tenant] >= limit {
				return ctx, fmt.Errorf("tenant %q is %w", job.Tenant, executor.ErrOverQuota)
			}
			inFlight[job.Tenant]++
			return ctx, nil
		},
		// Done runs for exactly the jobs that Admit let in, however they end.
		Done: func(_ context.Context, job executor.Job, _ executor.Result) {
			mu.Lock()
			defer mu.Unlock()
			if inFlight[job.Tenant]--; inFlight[job.Tenant] == 0 {
				delete(inFlight, job.Tenant)
			}
		},
	}
}
