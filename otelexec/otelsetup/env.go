package otelsetup

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

const (
	grpcPort = "4317"
	httpPort = "4318"

	// The SDK's 2,048 would lose most of a burst.
	defaultQueueSize = 32768
	maxQueueSize     = 1 << 24
)

// A signal is a kind of telemetry, as the variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

// A destination is where a signal goes. The exporters read headers, certificates, compression and
// timeouts from the environment themselves.
type destination struct {
	grpc     bool
	url      string // empty if the exporter can use the variable as it stands
	explicit bool   // the signal was asked for by name, not just through the shared endpoint
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func isTrue(name string) bool { return strings.EqualFold(env(name), "true") }

// variable returns the name of the signal's own OTLP variable if that is set, or else the shared one's.
func (s signal) variable(suffix string) (name string, own bool) {
	if name := "OTEL_EXPORTER_OTLP_" + string(s) + "_" + suffix; env(name) != "" {
		return name, true
	}
	return "OTEL_EXPORTER_OTLP_" + suffix, false
}

// destination returns nil if the signal is not to be exported.
func (s signal) destination() (*destination, error) {
	exporterVar := "OTEL_" + string(s) + "_EXPORTER"
	endpointVar, own := s.variable("ENDPOINT")
	exporter, endpoint := strings.ToLower(env(exporterVar)), env(endpointVar)
	switch {
	case exporter == "none", exporter == "" && endpoint == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("%s is %q: want otlp or none", exporterVar, env(exporterVar))
	}

	u, complete, err := s.parseEndpoint(cmp.Or(endpoint, "localhost"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", endpointVar, err)
	}
	d := &destination{explicit: own || exporter != ""}
	if d.grpc, err = s.usesGRPC(u); err != nil {
		return nil, err
	}
	if !complete {
		d.url = s.completeEndpoint(u, d.grpc, own)
	} else if !d.grpc && u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%s has the scheme %q: want http or https", endpointVar, u.Scheme)
	}
	return d, nil
}

// parseEndpoint also takes a bare host and port, which is not complete. It gets TLS unless it is
// this machine or the environment says otherwise.
func (s signal) parseEndpoint(endpoint string) (u *url.URL, complete bool, err error) {
	if complete = strings.Contains(endpoint, "://"); !complete {
		endpoint = "https://" + endpoint
	}
	// The value is not quoted in the error, because it may hold a password.
	if u, err = url.Parse(endpoint); err != nil || u.Hostname() == "" && strings.HasPrefix(u.Scheme, "http") {
		return nil, false, fmt.Errorf("want a URL such as http://localhost:%s", httpPort)
	}
	insecureVar, _ := s.variable("INSECURE")
	if !complete && (isTrue(insecureVar) || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		u.Scheme = "http"
	}
	return u, complete, nil
}

func (s signal) completeEndpoint(u *url.URL, grpc, own bool) string {
	if u.Port() == "" && u.Scheme == "http" {
		port := httpPort
		if grpc {
			port = grpcPort
		}
		u.Host = net.JoinHostPort(u.Hostname(), port)
	}
	if !grpc && (!own || u.Path == "") {
		u = u.JoinPath("v1", strings.ToLower(string(s)))
	}
	return u.String()
}

func (s signal) usesGRPC(endpoint *url.URL) (bool, error) {
	name, _ := s.variable("PROTOCOL")
	switch strings.ToLower(env(name)) {
	case "":
		return endpoint.Port() == grpcPort, nil
	case "grpc":
		return true, nil
	case "http/protobuf", "http/json":
		return false, nil
	}
	return false, fmt.Errorf("%s is %q: want grpc, http/protobuf or http/json", name, env(name))
}

func queueSizeFromEnv() (int, error) {
	const name = "OTEL_BSP_MAX_QUEUE_SIZE"
	if env(name) == "" {
		return defaultQueueSize, nil
	}
	size, err := strconv.Atoi(env(name))
	if err != nil || size < 1 || size > maxQueueSize {
		return 0, fmt.Errorf("%s is %q: want a number from 1 to %d", name, env(name), maxQueueSize)
	}
	return size, nil
}

// propagatorFromEnv only warns of a propagator that it lacks: platforms set one list for services
// in every language.
func propagatorFromEnv() propagation.TextMapPropagator {
	var all []propagation.TextMapPropagator
	for name := range strings.SplitSeq(cmp.Or(env("OTEL_PROPAGATORS"), "tracecontext,baggage"), ",") {
		switch name = strings.ToLower(strings.TrimSpace(name)); name {
		case "tracecontext":
			all = append(all, propagation.TraceContext{})
		case "baggage":
			all = append(all, propagation.Baggage{})
		case "none", "":
		default:
			otel.Handle(fmt.Errorf("otelsetup: ignoring %q in OTEL_PROPAGATORS: want tracecontext, baggage or none", name))
		}
	}
	return propagation.NewCompositeTextMapPropagator(all...)
}
