package otelexec

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// claimed holds the identities of the executors that have not terminated. It belongs to the
// process, since layers that know nothing of each other share a provider.
var claimed sync.Map

// An identity is all that tells an executor's series from another's.
type identity struct {
	provider   metric.MeterProvider // nil for the global one, whichever that is by now
	attributes attribute.Distinct
	name       string
}

// claimName returns the name for an executor's metrics: its own, or "name#2" and so on while that
// is taken. Otherwise two executors' counts would be added up, and their gauges overwritten.
func claimName(name string, provider metric.MeterProvider, attrs []attribute.KeyValue) (unique string, release func()) {
	if !reflect.ValueOf(provider).Comparable() || provider == otel.GetMeterProvider() {
		provider = nil
	}
	set := attribute.NewSet(slices.Clone(attrs)...)
	id := identity{provider, set.Equivalent(), name}
	for n := 2; ; n++ {
		if _, taken := claimed.LoadOrStore(id, nil); !taken {
			return id.name, func() { claimed.Delete(id) }
		}
		id.name = fmt.Sprint(name, "#", n)
	}
}
