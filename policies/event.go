package policies

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
)

func keyAttr(key string) attribute.KeyValue { return attribute.String("key", key) }

func secondsAttr(name string, d time.Duration) attribute.KeyValue {
	return attribute.Float64(name, d.Seconds())
}
