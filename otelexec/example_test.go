package otelexec_test

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
)

func ExampleNew() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample()))

	e, err := executor.New(
		executor.WithName("payments"),
		executor.WithMiddleware(otelexec.New(otelexec.WithTracerProvider(provider))),
	)
	if err != nil {
		panic(err)
	}
	defer e.Close()

	err = e.Do(context.Background(), func(context.Context) error {
		return fmt.Errorf("calling the bank: %w", context.DeadlineExceeded)
	}, executor.Named("charge"))
	fmt.Println(errors.Is(err, context.DeadlineExceeded))
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
		for _, kv := range span.Attributes() {
			fmt.Printf("  %s=%s\n", kv.Key, kv.Value)
		}
	}
	// Output:
	// true
	// charge
	//   penstock.executor.name=payments
	//   penstock.job.outcome=failed
	//   penstock.job.name=charge
	//   error.type=deadline_exceeded
	//   penstock.job.blamed=dependency
}

func ExampleWithSpanAttributes() {
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans), sdktrace.WithSampler(sdktrace.AlwaysSample()))

	layer := otelexec.New(
		otelexec.WithTracerProvider(provider),
		otelexec.WithFilter(func(job executor.Job) bool { return job.Name != "heartbeat" }),
		otelexec.WithSpanAttributes(func(_ context.Context, job executor.Job) []attribute.KeyValue {
			return []attribute.KeyValue{attribute.String("order.id", job.SerialKey)}
		}),
	)
	e, err := executor.New(executor.WithMiddleware(layer))
	if err != nil {
		panic(err)
	}
	defer e.Close()

	for _, name := range []string{"heartbeat", "ship"} {
		err := e.Do(context.Background(), func(context.Context) error { return nil }, executor.Named(name), executor.SerialKey("A-17"))
		if err != nil {
			panic(err)
		}
	}
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
		for _, kv := range span.Attributes() {
			fmt.Printf("  %s=%s\n", kv.Key, kv.Value)
		}
	}
	// Output:
	// ship
	//   penstock.executor.name=default
	//   penstock.job.outcome=succeeded
	//   penstock.job.name=ship
	//   order.id=A-17
}

func ExampleWithTenantCounters() {
	layer := otelexec.New(otelexec.WithTenantCounters(100))
	e, err := executor.New(executor.WithMiddleware(layer))
	if err != nil {
		panic(err)
	}
	defer e.Close()

	fmt.Println(e.Do(context.Background(), func(context.Context) error { return nil }, executor.Tenant("acme")))
	// Output: <nil>
}
