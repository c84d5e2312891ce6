package otelsetup_test

import (
	"bytes"
	"context"
	"errors"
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
	address, protocol string

	mu                  sync.Mutex
	spans, largestBatch int
	metrics             bytes.Buffer // the requests, as text
	warning             string       // sent with every answer
	rejects             int64        // how many spans of each batch it says that it rejected
}

func (c *collector) received() (spans int, metrics string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans, c.metrics.String()
}

func (c *collector) answerWith(warning string, rejects int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warning, c.rejects = warning, rejects
}

// env returns the variables that lead to c, and then more.
func (c *collector) env(more ...string) []string {
	return append([]string{"EXPORTER_OTLP_PROTOCOL=" + c.protocol, "EXPORTER_OTLP_ENDPOINT=http://" + c.address}, more...)
}

type traceService struct {
	collectortrace.UnimplementedTraceServiceServer
	*collector
}

func (s traceService) Export(_ context.Context, req *collectortrace.ExportTraceServiceRequest) (*collectortrace.ExportTraceServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.spans
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			s.spans += len(scope.GetSpans())
		}
	}
	s.largestBatch = max(s.largestBatch, s.spans-before)
	return &collectortrace.ExportTraceServiceResponse{
		PartialSuccess: &collectortrace.ExportTracePartialSuccess{ErrorMessage: s.warning, RejectedSpans: s.rejects},
	}, nil
}

type metricsService struct {
	collectormetrics.UnimplementedMetricsServiceServer
	*collector
}

func (s metricsService) Export(_ context.Context, req *collectormetrics.ExportMetricsServiceRequest) (*collectormetrics.ExportMetricsServiceResponse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.metrics.WriteString(req.String())
	return &collectormetrics.ExportMetricsServiceResponse{
		PartialSuccess: &collectormetrics.ExportMetricsPartialSuccess{ErrorMessage: s.warning},
	}, nil
}

func startCollector(t *testing.T, protocol string, takesMetrics bool) *collector {
	c := &collector{protocol: protocol}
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
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if len(body) > 4<<20 { // as for gRPC
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		var req Req
		req = req.ProtoReflect().New().Interface().(Req)
		decodeErr := proto.Unmarshal(body, req)
		resp, exportErr := export(r.Context(), req)
		answer, encodeErr := proto.Marshal(resp)
		if err := errors.Join(err, decodeErr, exportErr, encodeErr); err != nil {
			t.Error(err)
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
		_, _ = w.Write(answer)
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}
