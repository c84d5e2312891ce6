package hooks_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/hooks"
)

func Example() {
	e, err := executor.New(executor.WithMiddleware(
		hooks.BeforeExecute(func(ctx context.Context, job executor.Job) (context.Context, error) {
			fmt.Println("starting", job.Name)
			return ctx, nil
		}),
		hooks.AfterExecute(func(_ context.Context, job executor.Job, err error) {
			fmt.Println("finished", job.Name, "with", err)
		}),
		hooks.Terminated(func(context.Context, *executor.Executor) error {
			fmt.Println("terminated")
			return nil
		}),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	_ = e.Do(context.Background(), func(context.Context) error { return errors.New("disk full") }, executor.Named("backup"))
	// Output:
	// starting backup
	// finished backup with disk full
	// terminated
}

func ExampleWhen() {
	isAdmin := func(job executor.Job) bool { return job.Tenant == "admin" }
	audit := hooks.AfterExecute(func(_ context.Context, job executor.Job, _ error) { fmt.Println("audit:", job.Name) })
	e, err := executor.New(executor.WithMiddleware(hooks.When(isAdmin, audit)))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	task := func(context.Context) error { return nil }
	_ = e.Do(context.Background(), task, executor.Named("browse"))
	_ = e.Do(context.Background(), task, executor.Named("delete-account"), executor.Tenant("admin"))
	// Output: audit: delete-account
}

func ExampleWatchdog() {
	noticed := make(chan struct{})
	e, err := executor.New(executor.WithMiddleware(
		hooks.Watchdog(10*time.Millisecond, func(_ context.Context, o hooks.Overdue) {
			fmt.Println(o.Job.Name, "is overdue") // o.Stack says where it is
			close(noticed)
		}),
	))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	_ = e.Do(context.Background(), func(context.Context) error { <-noticed; return nil }, executor.Named("export"))
	// Output: export is overdue
}
