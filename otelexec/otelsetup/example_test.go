package otelsetup_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/prometheus"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// TestMain keeps the examples from reaching a collector of the developer's.
func TestMain(m *testing.M) {
	for _, name := range jaegertest.Variables() {
		os.Unsetenv(name)
	}
	m.Run()
}

func ExampleStart() {
	ctx := context.Background()
	telemetry, err := otelsetup.Start(ctx, "checkout")
	if err != nil {
		panic(err)
	}
	defer telemetry.Close() // deferred first, so that it runs after the executor's Close

	e, err := executor.New(executor.WithName("orders"), executor.WithMiddleware(otelexec.New()))
	if err != nil {
		panic(err)
	}
	defer e.Close()

	fmt.Println(e.Do(ctx, func(context.Context) error { return nil }, executor.Named("charge")))
	// Output: <nil>
}

func ExampleWithMetricReader() {
	ctx, mux := context.Background(), http.NewServeMux()

	reader, err := prometheus.New()
	if err != nil {
		panic(err)
	}
	telemetry, err := otelsetup.Start(ctx, "checkout", otelsetup.WithMetricReader(reader))
	if err != nil {
		panic(err)
	}
	defer telemetry.Close()
	mux.Handle("GET /metrics", promhttp.Handler())

	e, err := executor.New(executor.WithMiddleware(otelexec.New()))
	if err != nil {
		panic(err)
	}
	defer e.Close()

	page := httptest.NewRecorder()
	mux.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(page.Body.String()) {
		if name, rest, _ := strings.Cut(line, "{"); name == "penstock_job_queued" {
			_, value, _ := strings.Cut(rest, "} ")
			fmt.Print(name, " ", value)
		}
	}
	// Output: penstock_job_queued 0
}
