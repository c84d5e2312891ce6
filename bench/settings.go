package main

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// settingsRows show that the cost of a job does not grow with the entries of a settings file. Every
// entry is in use, and each job has a tenant's rate, a retry, a breaker and a timeout.
func settingsRows() section {
	of := func(callers int) shape { return shape{callers: callers, workers: 8 * callers, queue: 1024} }
	return section{"Settings from a file, through Do", false, []row{
		{"settings, an empty file", "", of(1), []contender{viaSettings(config.Settings{}, 1, 1), failsafeBulkhead}},
		{"settings, 10 names, 100 tenants", "", of(1), fromSettings(10, 100)},
		{"settings, 100 names, 1,000 tenants", "flat", of(1), fromSettings(100, 1000)},
		{"settings, 10 names, 100 tenants, 10 callers", "", of(10), fromSettings(10, 100)},
		{"settings, 100 names, 1,000 tenants, 100 callers", "flat", of(100), fromSettings(100, 1000)},
	}}
}

func fromSettings(names, tenants int) []contender {
	s := config.Settings{Jobs: map[string]config.Job{}, Tenants: map[string]config.Tenant{}}
	for i := range names {
		s.Jobs[jobName(i)] = config.Job{Timeout: new(time.Minute), Retry: &config.Retry{}, Breaker: &config.Breaker{}}
	}
	for i := range tenants {
		s.Tenants[tenantName(i)] = config.Tenant{Rate: new(1e9)}
	}
	return []contender{viaSettings(s, names, tenants), failsafeByKey(names, tenants)}
}

func jobName(i int) string    { return fmt.Sprint("GET /route/", i) }
func tenantName(i int) string { return fmt.Sprint("tenant-", i) }

// inTurn gives each call the next of n things.
func inTurn[T any](n int, build func(i int) T) func() T {
	all := make([]T, n)
	for i := range all {
		all[i] = build(i)
	}
	var calls atomic.Uint64
	return func() T { return all[calls.Add(1)%uint64(n)] }
}

func viaSettings(s config.Settings, names, tenants int) contender {
	return contender{"Penstock", ours, func(w *workload) runner {
		pool := must(config.New(s, executor.Fixed(w.workers), executor.WithRejection(policies.Block())))
		w.onClose(func() { check(pool.Close()) })
		task, next := executor.Task(w.task), inTurn(tenants, func(i int) []executor.TaskOption {
			return []executor.TaskOption{executor.Named(jobName(i % names)), executor.Tenant(tenantName(i))}
		})
		return w.calls(func() error { return pool.Do(w.ctx, task, next()...) })
	}}
}

// failsafeByKey has its policies composed beforehand for each tenant and name, and looks nothing up.
func failsafeByKey(names, tenants int) contender {
	return contender{"failsafe-go", peer, func(w *workload) runner {
		theirs := func(p policy) failsafe.Policy[any] { _, theirs := p(); return theirs }
		workers, task := w.bulkhead(), w.fallible
		nextName := inTurn(names, func(int) []failsafe.Policy[any] {
			return []failsafe.Policy[any]{theirs(retry), theirs(breaker), theirs(timeLimit), workers}
		})
		next := inTurn(tenants, func(int) failsafe.Executor[any] {
			return failsafe.With(append([]failsafe.Policy[any]{theirs(rateLimit)}, nextName()...)...)
		})
		return w.calls(func() error { return next().WithContext(w.ctx).Run(task) })
	}}
}
