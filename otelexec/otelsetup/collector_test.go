package otelsetup_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	collectormetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collectortrace "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// A collector is an OTLP server on loopback.
type collector struct {
	address string

	mu      sync.Mutex
	spans   int
	metrics bytes.Buffer // the requests, as text
}

func (c *collector) received() (spans int, metrics string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans, c.metrics.String()
}

type traceService struct {
	collectortrace.UnimplementedTraceServiceServer
	*collector
}

func (s traceService) Export(_ context.Context, req *collectortrace.ExportTraceServiceRequest) (*collectortrace.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			s.spans += len(scope.GetSpans())
		}
	}
	return &collectortrace.ExportTraceServiceResponse{}, nil
}

type metricsService struct {
	collectormetrics.UnimplementedMetricsServiceServer
	*collector
}

func (s metricsService) Export(_ context.Context, req *collectormetrics.ExportMetricsServiceRequest) (*collectormetrics.ExportMetricsServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metrics.WriteString(req.String())
	return &collectormetrics.ExportMetricsServiceResponse{}, nil
}

func startCollector(t *testing.T, protocol string, takesMetrics bool) *collector {
	c := &collector{}
	traces, metrics := traceService{collector: c}, metricsService{collector: c}
	if protocol == "grpc" {
		server := grpc.NewServer()
		collectortrace.RegisterTraceServiceServer(server, traces)
		if takesMetrics {
			collectormetrics.RegisterMetricsServiceServer(server, metrics)
		}
		listener := listen(t)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		c.address = listener.Addr().String()
		return c
	}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/traces", overHTTP(t, traces.Export))
	if takesMetrics {
		mux.Handle("POST /v1/metrics", overHTTP(t, metrics.Export))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	c.address = strings.TrimPrefix(server.URL, "http://")
	return c
}

func overHTTP[Req, Resp proto.Message](t *testing.T, export func(context.Context, Req) (Resp, error)) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		var req Req
		req = req.ProtoReflect().New().Interface().(Req)
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, req)
		}
		if err == nil {
			_, err = export(r.Context(), req)
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}
