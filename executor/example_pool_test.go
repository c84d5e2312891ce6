package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func ExampleNew() {
	e, err := executor.New(
		executor.WithName("search"),
		executor.WithWorkers(4, 32),
		executor.WithEagerGrowth(),
		executor.WithQueueCapacity(200),
		executor.WithKeepAlive(30*time.Second),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	fmt.Printf("%+v\n", e.Limits())
	// Output: {Core:4 Max:32 Queue:200 KeepAlive:30s CoreTimeout:false}
}

func ExampleExecutor_SetLimits() {
	e, err := executor.New(executor.Fixed(4))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	limits := e.Limits()
	limits.Core, limits.Max = 16, 16
	if err := e.SetLimits(limits); err != nil {
		log.Panic(err) // nothing has changed
	}
	fmt.Println(e.Limits().Max)
	// Output: 16
}

func ExamplePriority() {
	e, err := executor.New(executor.Single())
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	e.Pause() // so that all three are queued before one starts
	for priority, name := range []string{"report", "search", "checkout"} {
		err := e.Execute(context.Background(), func(context.Context) error {
			fmt.Println(name)
			return nil
		}, executor.Priority(priority))
		if err != nil {
			log.Panic(err)
		}
	}
	e.Resume()
	// Output:
	// checkout
	// search
	// report
}

func ExampleTenant() {
	e, err := executor.New(executor.Single())
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	e.Pause() // so that all four are queued before one starts
	for _, tenant := range []string{"busy", "busy", "busy", "quiet"} {
		err := e.Execute(context.Background(), func(context.Context) error {
			fmt.Println(tenant)
			return nil
		}, executor.Tenant(tenant))
		if err != nil {
			log.Panic(err)
		}
	}
	e.Resume()
	// Output:
	// busy
	// quiet
	// busy
	// busy
}

func ExampleSerialKey() {
	e, err := executor.New(executor.Fixed(8))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()

	balance := 0 // needs no lock: only the jobs of one key touch it
	for _, amount := range []int{100, -30, 5} {
		err := e.Execute(ctx, func(context.Context) error {
			balance += amount
			fmt.Println(balance)
			return nil
		}, executor.SerialKey("account-7"))
		if err != nil {
			log.Panic(err)
		}
	}
	// Output:
	// 100
	// 70
	// 75
}

func ExampleExecutor_Stop() {
	e, err := executor.New(executor.Single(), executor.WithErrorHandler(func(context.Context, executor.Job, error) {}))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	started := make(chan struct{})
	export := func(ctx context.Context) error {
		close(started)
		<-ctx.Done()
		fmt.Println("export interrupted:", context.Cause(ctx))
		return ctx.Err()
	}
	send := func(context.Context) error { return nil }
	if err := errors.Join(e.Execute(ctx, export), e.Execute(ctx, send, executor.Payload("order 7"))); err != nil {
		log.Fatal(err)
	}
	<-started
	const grace = 0 // a service would allow some seconds

	left, err := e.Stop(ctx, grace)
	for _, job := range left {
		fmt.Println("never started:", job.Payload)
	}
	fmt.Println(e.State(), err)
	// Output:
	// export interrupted: executor stopped
	// never started: order 7
	// terminated <nil>
}

func ExampleMiddleware() {
	members := executor.Middleware{
		Name: "members",
		Admit: func(ctx context.Context, job executor.Job) (context.Context, error) {
			if job.Tenant == "" {
				return ctx, errors.New("no tenant")
			}
			return ctx, nil
		},
		Around: func(next executor.Handler) executor.Handler {
			return func(ctx context.Context, job executor.Job) error {
				fmt.Println("running for", job.Tenant)
				return next(ctx, job)
			}
		},
		Done: func(_ context.Context, job executor.Job, result executor.Result) {
			fmt.Println(job.Tenant, result.Outcome)
		},
	}
	e, err := executor.New(executor.WithMiddleware(members))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	task := func(context.Context) error { return nil }

	fmt.Println(e.Do(ctx, task, executor.Tenant("acme")))
	fmt.Println(e.Do(ctx, task))
	// Output:
	// running for acme
	// acme succeeded
	// <nil>
	// executor "default": no tenant
}

// This policy lets an urgent job run on its submitter when the pool is full, and refuses the rest.
func ExampleRejectionPolicy() {
	urgentRunsAnyway := func(_ context.Context, r *executor.Rejection) error {
		if r.Job().Priority > 0 {
			return r.RunInCaller()
		}
		return executor.ErrSaturated
	}
	e, err := executor.New(executor.Cached(1), executor.WithRejection(urgentRunsAnyway))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()

	release := make(chan struct{})
	defer close(release)
	if err := e.Execute(ctx, func(context.Context) error { <-release; return nil }); err != nil {
		log.Panic(err)
	}

	task := func(context.Context) error { return nil }
	fmt.Println("routine:", e.Do(ctx, task))
	fmt.Println("urgent:", e.Do(ctx, task, executor.Priority(1)))
	// Output:
	// routine: executor "default": saturated: no free Worker and no room in the queue
	// urgent: <nil>
}

func ExampleExecutor_ConcurrencyLimits() {
	pool, err := executor.New(executor.WithCeiling(1))
	if err != nil {
		panic(err)
	}
	defer pool.Close()

	_ = pool.Do(context.Background(), func(context.Context) error {
		for _, limit := range pool.ConcurrencyLimits() {
			fmt.Println(limit.Job, limit.Value, limit.Reason)
		}
		return nil
	}, executor.Named("report"))
	// Output: report 1 ceiling
}
