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

func printedSpans() (*sdktrace.TracerProvider, func()) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder), sdktrace.WithSampler(sdktrace.AlwaysSample()))
	return provider, func() {
		for _, span := range recorder.Ended() {
			fmt.Println(span.Name())
			for _, kv := range span.Attributes() {
				fmt.Printf("  %s=%s\n", kv.Key, kv.Value)
			}
		}
	}
}

func ExampleNew() {
	provider, printSpans := printedSpans()
	defer printSpans()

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
	// Output:
	// true
	// charge
	//   penstock.executor.name=payments
	//   penstock.job.outcome=failed
	//   penstock.job.name=charge
	//   error.type=deadline_exceeded
}

func ExampleWithSpanAttributes() {
	provider, printSpans := printedSpans()
	defer printSpans()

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
	// Output:
	// ship
	//   penstock.executor.name=default
	//   penstock.job.outcome=succeeded
	//   penstock.job.name=ship
	//   order.id=A-17
}
