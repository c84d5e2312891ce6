package otelsetup

import (
	"slices"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

// SetEnv leaves the given variables, each "NAME=value" after OTEL_, as the only ones.
func SetEnv(t *testing.T, variables ...string) {
	jaegertest.ClearEnv(t)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv("OTEL_"+name, value)
	}
}

// This test is internal so that it can name ports and hosts without making an exporter for them.
func TestWhereTracesGo(t *testing.T) {
	const url, protocol = "EXPORTER_OTLP_ENDPOINT=", "EXPORTER_OTLP_PROTOCOL="
	const ownURL = "EXPORTER_OTLP_TRACES_ENDPOINT="
	const shared, own = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
	for env, want := range map[string]endpoint{
		"":                {},
		protocol + "grpc": {},
		"EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.test": {},
		url + "http://collector.test TRACES_EXPORTER=none":     {},
		url + "http://collector.test TRACES_EXPORTER=console":  {},

		"TRACES_EXPORTER=otlp":                      {shared, "http://localhost:4318", false},
		"TRACES_EXPORTER=otlp " + protocol + "grpc": {shared, "http://localhost:4317", true},

		url + "https://collector.test/otlp":                              {shared, "https://collector.test/otlp", false},
		url + "http://collector.test:4317":                               {shared, "http://collector.test:4317", true},
		url + "http://collector.test:4317 " + protocol + "http/protobuf": {shared, "http://collector.test:4317", false},
		url + "unix:///run/otel.sock " + protocol + "grpc":               {shared, "unix:///run/otel.sock", true},

		url + "http://collector.test " + protocol + "grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/json": {shared, "http://collector.test", false},

		url + "localhost:4318":                                  {shared, "http://localhost:4318", false},
		url + "[::1]:4317":                                      {shared, "http://[::1]:4317", true},
		url + "collector.test/otlp":                             {shared, "https://collector.test/otlp", false},
		url + "collector.test:4317 EXPORTER_OTLP_INSECURE=true": {shared, "http://collector.test:4317", true},
		ownURL + "collector.test/spans":                         {own, "https://collector.test/spans", false},
		ownURL + "collector.test":                               {own, "https://collector.test/v1/traces", false},
	} {
		SetEnv(t, strings.Fields(env)...)
		var got endpoint
		var err error
		if slices.Contains(traces.exporterNames(), "otlp") {
			got, err = traces.endpoint()
		}
		if err != nil || got != want {
			t.Errorf("%s: got %+v, %v; want %+v", env, got, err, want)
		}
	}
}
