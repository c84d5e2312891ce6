package otelsetup

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"
)

const (
	grpcPort = "4317"
	httpPort = "4318"
)

// A signal is a kind of telemetry, as the variables spell it.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

func (s signal) exporterVariable() string { return "OTEL_" + string(s) + "_EXPORTER" }

// variable returns the name of the signal's own OTLP variable if that is set, or else the shared one's.
func (s signal) variable(suffix string) (name string, own bool) {
	if name := "OTEL_EXPORTER_OTLP_" + string(s) + "_" + suffix; env(name) != "" {
		return name, true
	}
	return "OTEL_EXPORTER_OTLP_" + suffix, false
}

// An endpoint is where OTLP takes a signal. The exporters read headers, certificates, compression
// and timeouts from the environment themselves.
type endpoint struct {
	variable string // where the exporter looks for the URL
	url      string
	grpc     bool
}

func (s signal) endpoint() (endpoint, error) {
	variable, own := s.variable("ENDPOINT")
	given := cmp.Or(env(variable), "localhost")
	bare := !strings.Contains(given, "://")
	if bare {
		given = "https://" + given
	}
	u, err := url.Parse(given)
	// The value is not quoted in the error, because it may hold a password.
	if err != nil || u.Hostname() == "" && strings.HasPrefix(u.Scheme, "http") {
		return endpoint{}, fmt.Errorf("%s is not a URL such as http://localhost:%s", variable, httpPort)
	}
	protocol, _ := s.variable("PROTOCOL")
	grpc := env(protocol) == "grpc" || env(protocol) == "" && u.Port() == grpcPort
	switch {
	case bare:
		given = s.complete(u, grpc, own)
	case !grpc && u.Scheme != "http" && u.Scheme != "https":
		return endpoint{}, fmt.Errorf("%s has the scheme %q: want http or https", variable, u.Scheme)
	}
	return endpoint{variable, given, grpc}, nil
}

// complete makes a URL of an endpoint that had no scheme. It gets TLS unless it is this machine or
// the environment says otherwise.
func (s signal) complete(u *url.URL, grpc, own bool) string {
	insecure, _ := s.variable("INSECURE")
	if env(insecure) == "true" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
		u.Scheme = "http"
		port := httpPort
		if grpc {
			port = grpcPort
		}
		u.Host = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	}
	if !grpc && own && u.Path == "" { // the exporter adds the path only to the shared endpoint
		u = u.JoinPath("v1", strings.ToLower(string(s)))
	}
	return u.String()
}
