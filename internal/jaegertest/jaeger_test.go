//go:build jaeger

package jaegertest_test

import (
	"testing"

	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

func TestATraceComesBackAsATree(t *testing.T) {
	jaeger := jaegertest.Start(t)
	jaeger.SetEnv(t, jaegertest.HTTP)
	telemetry, err := otelsetup.Start(t.Context(), "shop")
	if err != nil {
		t.Fatal(err)
	}
	tracer := telemetry.TracerProvider.Tracer("test")
	ctx, root := tracer.Start(t.Context(), "root")
	for _, name := range []string{"first", "second"} {
		_, child := tracer.Start(ctx, name)
		child.End()
	}
	root.End()
	if err := telemetry.Close(); err != nil {
		t.Fatal(err)
	}

	const want = "shop: root\n  shop: first\n  shop: second\n"
	if got := jaeger.Trace(t, root.SpanContext().TraceID().String()).Outline(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
