package otelsetup

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
)

// A rule returns a variable's value as the SDK wants it spelt, or says what is wrong with it.
type rule func(value string) (string, error)

var (
	boolean     = oneOf("true", "false")
	protocol    = oneOf("grpc", "http/protobuf", "http/json")
	compression = oneOf("gzip", "none")
	positive    = number(1, math.MaxInt32)
	timeout     = number(0, math.MaxInt32)  // 0 is no limit
	limit       = number(-1, math.MaxInt32) // -1 is no limit
)

// rules are for the variables that the SDK would misread, or ignore in silence. The specification
// asks that case be ignored, and that a value that cannot be read be warned of and count as unset.
var rules = map[string]rule{
	"OTEL_SDK_DISABLED":             boolean,
	"OTEL_LOG_LEVEL":                oneOf("error", "warn", "info", "debug"),
	"OTEL_CONFIG_FILE":              unsupported,
	"OTEL_EXPERIMENTAL_CONFIG_FILE": unsupported,

	"OTEL_PROPAGATORS":      list,
	"OTEL_TRACES_EXPORTER":  list,
	"OTEL_METRICS_EXPORTER": list,

	"OTEL_TRACES_SAMPLER": oneOf("always_on", "always_off", "traceidratio",
		"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"),
	"OTEL_METRICS_EXEMPLAR_FILTER": oneOf("always_on", "always_off", "trace_based"),
	"OTEL_METRIC_EXPORT_INTERVAL":  positive,
	"OTEL_METRIC_EXPORT_TIMEOUT":   positive,

	"OTEL_BSP_SCHEDULE_DELAY":        positive, // the SDK's batcher would spin on 0
	"OTEL_BSP_EXPORT_TIMEOUT":        timeout,
	"OTEL_BSP_MAX_QUEUE_SIZE":        number(1, maxQueueSize),
	"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": positive,

	"OTEL_ATTRIBUTE_COUNT_LIMIT":             limit,
	"OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT":      limit,
	"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT":        limit,
	"OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": limit,
	"OTEL_SPAN_EVENT_COUNT_LIMIT":            limit,
	"OTEL_SPAN_LINK_COUNT_LIMIT":             limit,
	"OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT":       limit,
	"OTEL_LINK_ATTRIBUTE_COUNT_LIMIT":        limit,

	"OTEL_EXPORTER_OTLP_PROTOCOL":            protocol,
	"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL":     protocol,
	"OTEL_EXPORTER_OTLP_METRICS_PROTOCOL":    protocol,
	"OTEL_EXPORTER_OTLP_COMPRESSION":         compression,
	"OTEL_EXPORTER_OTLP_TRACES_COMPRESSION":  compression,
	"OTEL_EXPORTER_OTLP_METRICS_COMPRESSION": compression,
	"OTEL_EXPORTER_OTLP_INSECURE":            boolean,
	"OTEL_EXPORTER_OTLP_TRACES_INSECURE":     boolean,
	"OTEL_EXPORTER_OTLP_METRICS_INSECURE":    boolean,

	"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": oneOf("cumulative", "delta", "lowmemory"),
	"OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": oneOf(
		"explicit_bucket_histogram", "base2_exponential_bucket_histogram"),

	"OTEL_EXPORTER_PROMETHEUS_HOST": host,
	"OTEL_EXPORTER_PROMETHEUS_PORT": number(0, math.MaxUint16),
}

// tidyEnv applies the rules to the environment until restore is called. The SDK, autoexport and
// autoprop take these settings from nowhere else. A tidy environment is not written to.
func tidyEnv() (restore func()) {
	var undo []func()
	for name, rule := range rules {
		value := env(name)
		if value != "" {
			var err error
			if value, err = rule(value); err != nil {
				warn("ignoring %s=%q: %w", name, env(name), err)
			}
		}
		undo = append(undo, override(name, value))
	}
	return func() {
		for _, restore := range undo {
			restore()
		}
	}
}

// override gives a variable a value until restore is called. The SDK takes an empty one as unset.
func override(name, value string) (restore func()) {
	previous := os.Getenv(name)
	if value == previous {
		return func() {}
	}
	os.Setenv(name, value)
	return func() { os.Setenv(name, previous) }
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func warn(format string, args ...any) { otel.Handle(fmt.Errorf("otelsetup: "+format, args...)) }

func oneOf(names ...string) rule {
	return func(value string) (string, error) {
		if value = strings.ToLower(value); slices.Contains(names, value) {
			return value, nil
		}
		return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}
}

func number(least, most int) rule {
	return func(value string) (string, error) {
		if n, err := strconv.Atoi(value); err != nil || n < least || n > most {
			return "", fmt.Errorf("want a number from %d to %d", least, most)
		}
		return value, nil
	}
}

// list drops spaces, empty entries and repeats. Which names exist is up to autoexport and autoprop.
func list(value string) (string, error) {
	var names []string
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		if name = strings.TrimSpace(name); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ","), nil
}

// host brackets an IPv6 address, since autoexport only appends the port.
func host(value string) (string, error) {
	return strings.TrimSuffix(net.JoinHostPort(strings.Trim(value, "[]"), ""), ":"), nil
}

func unsupported(string) (string, error) {
	return "", fmt.Errorf("%w; only variables are read", errors.ErrUnsupported)
}

// numberOr returns a variable that has a rule for a number.
func numberOr(name string, unset int) int {
	if n, err := strconv.Atoi(env(name)); err == nil {
		return n
	}
	return unset
}
