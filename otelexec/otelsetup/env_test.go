package otelsetup

import (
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
	const endpoint, protocol = "EXPORTER_OTLP_ENDPOINT=", "EXPORTER_OTLP_PROTOCOL="
	const ownEndpoint = "EXPORTER_OTLP_TRACES_ENDPOINT="
	for env, want := range map[string]*destination{
		"":                nil,
		protocol + "grpc": nil,
		"EXPORTER_OTLP_METRICS_ENDPOINT=http://collector.test":  nil,
		endpoint + "http://collector.test TRACES_EXPORTER=none": nil,

		"TRACES_EXPORTER=otlp":                      {url: "http://localhost:4318/v1/traces", explicit: true},
		"TRACES_EXPORTER=otlp " + protocol + "grpc": {url: "http://localhost:4317", grpc: true, explicit: true},

		endpoint + "https://collector.test/otlp":                                                        {},
		endpoint + "http://collector.test:4317":                                                         {grpc: true},
		endpoint + "http://collector.test:4317 " + protocol + "http/protobuf":                           {},
		endpoint + "unix:///run/otel.sock " + protocol + "grpc":                                         {grpc: true},
		endpoint + "http://collector.test " + protocol + "grpc EXPORTER_OTLP_TRACES_PROTOCOL=http/json": {},

		endpoint + "localhost:4318":                                  {url: "http://localhost:4318/v1/traces"},
		endpoint + "[::1]:4317":                                      {url: "http://[::1]:4317", grpc: true},
		endpoint + "collector.test/otlp":                             {url: "https://collector.test/otlp/v1/traces"},
		endpoint + "collector.test:4317 EXPORTER_OTLP_INSECURE=true": {url: "http://collector.test:4317", grpc: true},
		ownEndpoint + "collector.test/spans":                         {url: "https://collector.test/spans", explicit: true},
	} {
		SetEnv(t, strings.Fields(env)...)
		got, err := traces.destination()
		if err != nil || (got == nil) != (want == nil) || got != nil && *got != *want {
			t.Errorf("%s: got %+v, %v; want %+v", env, got, err, want)
		}
	}
}
