//go:build jaeger

package natsexec_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/natsexec"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

func TestProducerAndConsumerSpansJoinUpInJaeger(t *testing.T) {
	jaeger := jaegertest.Start(t)
	jaeger.SetEnv(t, jaegertest.HTTP)
	shop, mailer := must(otelsetup.Start(t.Context(), "shop")), must(otelsetup.Start(t.Context(), "mailer"))
	r := newRig(t, natsexec.WithTracerProvider(mailer.TracerProvider))

	ctx, checkout := shop.TracerProvider.Tracer("test").Start(t.Context(), "checkout")
	check(r.open(natsexec.WithTracerProvider(shop.TracerProvider)).Publish(ctx, natsexec.Message{Name: "job", ID: "order-7", Data: []byte("abc")}))
	checkout.End()
	e := r.executor(executor.WithMiddleware(otelexec.New(otelexec.WithTracerProvider(mailer.TracerProvider))))
	stop := r.consume(e, func(_ context.Context, m natsexec.Message) error {
		if m.Failures == 0 {
			return errBroken
		}
		return nil
	})
	r.drained(0)
	stop()
	check(shop.Close())
	check(mailer.Close())

	id := checkout.SpanContext().TraceID().String()
	root := jaeger.Trace(t, id)
	equal(r, "trace", strings.TrimSpace(root.Outline(
		"messaging.system.name", "messaging.operation.name", "messaging.operation.type", "messaging.destination.name",
		"messaging.consumer.group.name", "messaging.message.id", "messaging.message.body.size",
	)), strings.TrimSpace(`
shop: checkout
  shop: send penstock.test.jobs.job [nats] [send] [send] [penstock.test.jobs.job] [order-7] [3]
    mailer: process penstock.test.jobs.job [nats] [process] [process] [penstock.test.jobs.job] [penstock] [order-7] [3]
      mailer: job
    mailer: process penstock.test.jobs.job [nats] [process] [process] [penstock.test.jobs.job] [penstock] [order-7] [3]
      mailer: job
`))
	runs := root.Find("send penstock.test.jobs.job").Children
	for i, run := range runs {
		equal(r, "failed", run.Failed, i == 0)
		equal(r, "linked to the producer", slices.Equal(run.Links, []string{id}), true)
	}
}
