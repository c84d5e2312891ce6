package executor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/executor"
)

func Example() {
	e, err := executor.New(executor.WithName("mail"))
	if err != nil {
		log.Fatal(err)
	}

	err = e.Execute(context.Background(), func(context.Context) error {
		fmt.Println("sent")
		return nil
	})
	if err != nil {
		log.Fatal(err) // the job was refused
	}

	if err := e.Close(); err != nil { // waits for the accepted jobs
		log.Fatal(err)
	}
	fmt.Println(e.State(), e.Stats().Succeeded)
	// Output:
	// sent
	// terminated 1
}

func ExampleExecutor_Execute() {
	report := executor.WithErrorHandler(func(_ context.Context, job executor.Job, err error) {
		fmt.Println(job.Name, "failed:", err)
	})
	e, err := executor.New(report)
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	sendReceipt := func(context.Context) error { return errors.New("mailbox full") }

	if err := e.Execute(ctx, sendReceipt, executor.Named("receipt")); err != nil {
		fmt.Println("not accepted:", err)
	}
	// Output: receipt failed: mailbox full
}

func ExampleExecutor_Do() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	err = e.Do(context.Background(), func(context.Context) error {
		fmt.Println("running on the caller's goroutine")
		return errors.New("out of stock")
	})
	fmt.Println(err)
	// Output:
	// running on the caller's goroutine
	// out of stock
}

func ExampleCall() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()

	price, err := executor.Call(ctx, e, func(context.Context) (int, error) {
		return 42, nil
	}, executor.Named("price"))
	fmt.Println(price, err)
	// Output: 42 <nil>
}

// A task that waits with its own context lends its Worker, so one Worker is enough for both jobs.
func ExampleCall_nested() {
	e, err := executor.New(executor.Single())
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	price := func(context.Context) (int, error) { return 42, nil }

	total, err := executor.Call(ctx, e, func(ctx context.Context) (int, error) {
		each, err := executor.Call(ctx, e, price) // the task's ctx, not the outer one
		return 3 * each, err
	})
	fmt.Println(total, err)
	// Output: 126 <nil>
}

// Three jobs wait at once on two Workers, and a fourth still gets one.
func ExamplePark() {
	e, err := executor.New(executor.Fixed(2))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()

	approved := make(chan struct{})
	ship := func(ctx context.Context) error {
		executor.Park(ctx, func() { <-approved })
		return nil
	}
	approve := func(context.Context) error {
		close(approved)
		return nil
	}
	g := executor.NewGroup(ctx, e)
	for _, task := range []executor.Task{ship, ship, ship, approve} {
		if g.Go(task) != nil {
			break
		}
	}
	fmt.Println(g.Wait())
	// Output: <nil>
}

func ExampleSubmit() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()

	future, err := executor.Submit(ctx, e, func(context.Context) (string, error) {
		return "invoice.pdf", nil
	})
	if err != nil {
		log.Panic(err) // the job was refused, and there is no future
	}
	file, err := future.Wait(ctx)
	fmt.Println(file, err)
	// Output: invoice.pdf <nil>
}

func ExampleNotStarted() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	if err := e.Close(); err != nil {
		log.Fatal(err)
	}

	err = e.Do(context.Background(), func(context.Context) error { return nil })
	if executor.NotStarted(err) {
		fmt.Println("safe to send elsewhere:", err)
	}
	// Output: safe to send elsewhere: executor "default": shut down
}

func ExampleGroup() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	files := []string{"a.png", "b.txt", "c.png"}
	resize := func(_ context.Context, file string) error {
		if !strings.HasSuffix(file, ".png") {
			return fmt.Errorf("%s is not an image", file)
		}
		return nil
	}

	g := executor.NewGroup(ctx, e)
	for _, file := range files {
		if g.Go(func(ctx context.Context) error { return resize(ctx, file) }) != nil {
			break // the group has failed, and Wait says why
		}
	}
	fmt.Println(g.Wait())
	// Output: b.txt is not an image
}

func ExampleAll() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	stock, err := executor.All(context.Background(), e, []func(context.Context) (int, error){
		func(context.Context) (int, error) { return 12, nil },
		func(context.Context) (int, error) { return 30, nil },
	})
	fmt.Println(stock, err)
	// Output: [12 30] <nil>
}

// The replica is asked when the primary has failed, or has been silent for 50 ms.
func ExampleAny() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	primary := func(context.Context) (string, error) { return "", errors.New("connection refused") }
	replica := func(context.Context) (string, error) { return "from the replica", nil }

	sources := []func(context.Context) (string, error){primary, replica}
	row, err := executor.Any(ctx, e, 50*time.Millisecond, sources)
	fmt.Println(row, err)
	// Output: from the replica <nil>
}

func ExampleMap() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	lines := slices.Values([]string{"1", "two", "3"})
	parse := func(_ context.Context, line string) (int, error) { return strconv.Atoi(line) }

	for n, err := range executor.Map(ctx, e, lines, parse) {
		if err != nil {
			fmt.Println("skipped:", err)
			continue
		}
		fmt.Println(n)
	}
	// Output:
	// 1
	// skipped: strconv.Atoi: parsing "two": invalid syntax
	// 3
}

func ExampleExecutor_After() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	ctx := context.Background()
	remind := func(context.Context) error {
		fmt.Println("your basket is waiting")
		return nil
	}

	reminder, err := e.After(context.WithoutCancel(ctx), time.Hour, remind)
	if err != nil {
		log.Panic(err)
	}
	reminder.Cancel() // the customer has paid
	<-reminder.Done()
	fmt.Println("reminders sent:", e.Stats().Succeeded)
	// Output: reminders sent: 0
}

func ExampleExecutor_AtFixedRate() {
	e, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()
	refreshed := make(chan string, 1)

	_, err = e.AtFixedRate(context.Background(), 0, time.Hour, func(context.Context) error {
		refreshed <- "refreshed now, and then hourly until Close"
		return nil
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(<-refreshed)
	// Output: refreshed now, and then hourly until Close
}
