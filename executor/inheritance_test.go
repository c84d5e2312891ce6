package executor_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// rank is a task that notes its own priority and tenant.
func rank(seen *record[string]) executor.Task {
	return func(ctx context.Context) error {
		job, _ := executor.JobOf(ctx)
		seen.add(fmt.Sprint(job.Priority, "/", job.Tenant))
		return nil
	}
}

func TestAJobInheritsPriorityAndTenantUnlessItHasItsOwn(t *testing.T) {
	everyWayIn(t, func(t *testing.T, _ string, submit wayIn) {
		p := newPool(t, executor.Fixed(4))
		for _, target := range []*pool{p, newPool(t)} {
			seen := new(record[string])
			must(t, p.Do(background, func(ctx context.Context) error {
				for _, opts := range [][]executor.TaskOption{nil, {executor.Priority(0)}, {executor.Tenant("")}, {executor.Priority(-1), executor.Tenant("own")}} {
					must(t, submit(ctx, target.Executor, rank(seen), opts...))
					synctest.Wait()
				}
				must(t, submit(context.WithoutCancel(ctx), target.Executor, func(ctx context.Context) error { return p.Do(ctx, rank(seen)) }))
				synctest.Wait()
				return nil
			}, executor.Priority(7), executor.Tenant("acme"), executor.SerialKey("not inherited")))
			sequence(t, "ranks", seen.all(), "7/acme", "0/acme", "7/", "-1/own", "7/acme")
		}
	})
}

func TestOnlyTheCallsOfASheddableTaskAreSheddable(t *testing.T) {
	everyWayIn(t, func(t *testing.T, way string, submit wayIn) {
		outbound, seen := newPool(t), new(record[bool])
		note := func(ctx context.Context) error {
			job, _ := executor.JobOf(ctx)
			seen.add(job.Sheddable())
			return nil
		}
		must(t, newPool(t).Do(background, func(ctx context.Context) error {
			must(t, submit(ctx, outbound.Executor, note))
			return submit(ctx, outbound.Executor, note, executor.Unsheddable())
		}, executor.Sheddable()))
		must(t, outbound.Close())
		sequence(t, "Sheddable", seen.all(), way == "Do" || way == "Call", false)
	})
}

func TestACallMadeThroughASheddableTasksSubtaskIsSheddable(t *testing.T) {
	p, outbound := newPool(t), newPool(t)
	must(t, p.Do(background, func(ctx context.Context) error {
		return plainWaysIn["Go"](ctx, p.Executor, func(ctx context.Context) error {
			return outbound.Do(ctx, func(ctx context.Context) error {
				job, _ := executor.JobOf(ctx)
				equal(t, "Sheddable", job.Sheddable(), true)
				return nil
			})
		})
	}, executor.Sheddable()))
}

func TestJobOfReturnsTheInnermostJob(t *testing.T) {
	everyWayIn(t, func(t *testing.T, way string, submit wayIn) {
		inner := newPool(t)
		must(t, newPool(t).Do(background, func(ctx context.Context) error {
			return submit(ctx, inner.Executor, func(ctx context.Context) error {
				job, ok := executor.JobOf(context.WithValue(ctx, key("user"), "ada"))
				equal(t, "job", fmt.Sprintln(ok, job.ID, job.Name, job.Payload, job.Attempt), "true 1 inner data 1\n")
				equal(t, "executor", job.Executor(), inner.Executor)
				equal(t, "awaited", job.Awaited(), way != "Execute" && way != "After")
				return nil
			}, executor.Named("inner"), executor.Payload("data"))
		}, executor.Named("outer")))
		must(t, inner.Close())
		equal(t, "succeeded", inner.Stats().Succeeded, 1)
	})
	_, ok := executor.JobOf(background)
	equal(t, "a job outside any task", ok, false)
}

func TestALayerCanSetPriorityAndTenant(t *testing.T) {
	promote := func(job executor.Job) error {
		if job.ID == 2 {
			job.SetPriority(5)
			job.SetTenant("vip")
		}
		return nil
	}
	tooLate := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		job.SetPriority(-9)
		job.SetTenant("late")
		return next(ctx, job)
	})
	everyWayIn(t, func(t *testing.T, _ string, submit wayIn) {
		admitted, ran := new(record[int]), new(record[string])
		p := newPool(t, executor.Single(), executor.WithMiddleware(onAdmit(promote), tooLate, onAdmit(func(job executor.Job) error {
			admitted.add(job.Priority)
			return nil
		})))
		p.Pause()
		for range 3 {
			spawn(func() error { return submit(background, p.Executor, rank(ran)) })
			time.Sleep(time.Second)
		}
		must(t, p.Close())
		sequence(t, "a later layer saw", admitted.all(), 0, 5, 0)
		sequence(t, "ran", ran.all(), "5/vip", "0/", "0/")
	})
	t.Run("but not an oversized tenant", func(t *testing.T) {
		p := newPool(t, executor.WithMiddleware(onAdmit(func(job executor.Job) error {
			job.SetTenant(strings.Repeat("x", executor.MaxLabelLength+1))
			return nil
		})))
		is(t, p.Do(background, nop), executor.ErrRejected)
	})
}
