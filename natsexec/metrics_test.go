package natsexec_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

// metered opens the queue, and returns a function that collects its gauges.
func (r *rig) metered(opts ...natsexec.Option) (read func() map[string]float64) {
	reader := sdkmetric.NewManualReader()
	r.q = r.open(append(opts, natsexec.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))...)
	return func() map[string]float64 {
		var data metricdata.ResourceMetrics
		check(reader.Collect(r.Context(), &data))
		values := map[string]float64{}
		for _, scope := range data.ScopeMetrics {
			for _, m := range scope.Metrics {
				switch gauge := m.Data.(type) {
				case metricdata.Gauge[int64]:
					values[m.Name] = float64(gauge.DataPoints[0].Value)
					queue, _ := gauge.DataPoints[0].Attributes.Value("penstock.nats.queue")
					equal(r, "queue", queue.AsString(), "test")
				case metricdata.Gauge[float64]:
					values[m.Name] = gauge.DataPoints[0].Value
				}
			}
		}
		return values
	}
}

func TestGaugesShowTheBacklogItsAgeAndTheDead(t *testing.T) {
	r := parallelRig(t)
	read := r.metered(natsexec.WithBackoff(time.Hour, time.Hour))
	reach := func(backlog, dead float64) (age time.Duration) {
		r.until(fmt.Sprint("the backlog is ", backlog), func() bool {
			v := read()
			age = time.Duration(v["penstock.nats.oldest.age"] * float64(time.Second))
			return len(v) == 3 && v["penstock.nats.backlog"] == backlog && v["penstock.nats.dead"] == dead
		})
		return age
	}
	equal(r, "age of none", reach(0, 0), 0)

	r.publish(5)
	published := time.Now()
	if least, age := time.Since(published), reach(5, 0); age < least { // with no consumer at all
		t.Errorf("the age is %v, want at least %v", age, least)
	}

	before := time.Now()
	r.send("job", nil, []byte("fails"))
	after := time.Now()
	r.consume(r.executor(), func(_ context.Context, m natsexec.Message) error {
		return map[string]error{"0": executor.Permanent(errBroken), "fails": errBroken}[string(m.Data)]
	})
	reach(1, 1)
	if least, age, most := time.Since(after), reach(1, 1), time.Since(before); age < least || age > most {
		t.Errorf("the age is %v, want %v to %v", age, least, most)
	}
}

func TestGaugesAreLeftOutWhenTheServerCannotBeAsked(t *testing.T) {
	r, producer := limitedRig(t, `publish: {deny: "$JS.API.CONSUMER.>"}`)
	read := producer.metered()
	r.until("the denial is logged", func() bool { return len(read()) == 0 && r.log.count("$JS.API.CONSUMER.INFO.") == 1 })

	read = r.metered()
	r.server.Stop()
	equal(r, "gauges", len(read()), 0)
}

func TestGaugesEndWithTheirQueue(t *testing.T) {
	r := parallelRig(t)
	read := r.metered()
	r.until("they are there", func() bool { return len(read()) == 3 })
	r.q = nil
	r.until("they are gone", func() bool {
		runtime.GC()
		return len(read()) == 0
	})
}
