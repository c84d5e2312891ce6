package httpexec_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

var showID = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("id")) })

func muxOf(pattern string, h http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle(pattern, h)
	return mux
}

const orderRoute = "GET /orders/{id}"

// arrangements are the places where the wrapper may stand.
var arrangements = map[string]func(*executor.Executor) http.Handler{
	"before the mux": func(e *executor.Executor) http.Handler { return httpexec.Middleware(e)(muxOf(orderRoute, showID)) },
	"behind the mux": func(e *executor.Executor) http.Handler { return muxOf(orderRoute, httpexec.Middleware(e)(showID)) },
	"between muxes": func(e *executor.Executor) http.Handler {
		return muxOf("/", httpexec.Middleware(e)(muxOf(orderRoute, showID)))
	},
	"apart from the mux": func(e *executor.Executor) http.Handler {
		mux := muxOf(orderRoute, showID)
		return httpexec.Middleware(e, httpexec.WithRoute(httpexec.MuxRoute(mux)))(http.MaxBytesHandler(mux, 1<<20))
	},
}

func TestJobAndOtelhttpSpanAreNamedForThePatternEvenIfRefused(t *testing.T) {
	for name, arrange := range arrangements {
		t.Run(name, func(t *testing.T) {
			pool, traces := check.NewPool(t), check.NewTraces(t)
			s := http1.serve(t, otelhttp.NewHandler(arrange(pool.Executor), "server", otelhttp.WithTracerProvider(traces)))
			check.Equal(t, "path value", s.expect("GET /orders/7", 200).body, "7")
			check.Equal(t, "job", pool.Next(executor.Succeeded).Name, orderRoute)
			check.Equal(t, "span", traces.Next().Name(), orderRoute)
			pool.Saturate()
			s.expect("GET /orders/8", 503)
			check.Equal(t, "refused job", pool.Next(executor.Rejected).Name, orderRoute)
			check.Equal(t, "its span", traces.Next().Name(), orderRoute)
		})
	}
}

func TestOtelhttpLearnsThePatternOfAMuxThatTheWrapperCannotSee(t *testing.T) {
	pool, traces := check.NewPool(t), check.NewTraces(t)
	hidden := handle(httpexec.Middleware(pool.Executor), muxOf(orderRoute, showID).ServeHTTP)
	http1.serve(t, otelhttp.NewHandler(hidden, "server", otelhttp.WithTracerProvider(traces))).expect("GET /orders/7", 200)
	check.Equal(t, "job", pool.Next(executor.Succeeded).Name, "unrouted")
	check.Equal(t, "span", traces.Next().Name(), orderRoute)
}

func TestClientsCannotInventNames(t *testing.T) {
	pool := check.NewPool(t)
	mux := muxOf(orderRoute, showID)
	mux.Handle("/files/{id}/", showID)
	s := http1.serve(t, httpexec.Middleware(pool.Executor)(mux))
	for _, c := range []struct {
		line   string
		status int
		name   string
	}{
		{"GET /invented", 404, "unrouted"},
		{"INVENTED /orders/7", 405, "unrouted"},
		{"INVENTED /files/7/", 200, "/files/{id}/"},
		{"GET /files/invented", 307, "/files/{id}/"},
		{"GET /invented/../orders/7", 307, orderRoute},
		{"GET /invented/../nowhere", 307, "unrouted"},
		{"CONNECT /files/invented", 307, "unrouted"},
		{"CONNECT /files/7/", 200, "/files/{id}/"},
	} {
		s.expect(c.line, c.status)
		check.Equal(t, "the job of "+c.line, pool.Next(executor.Succeeded).Name, c.name)
	}
}

func TestOneTraceRunsFromClientJobToBackgroundJob(t *testing.T) {
	traces := check.NewTraces(t)
	opts := []otelhttp.Option{otelhttp.WithTracerProvider(traces), otelhttp.WithPropagators(propagation.TraceContext{})}
	server, client := check.NewPool(t, traces.Layer()), check.NewPool(t, traces.Layer())
	answered := make(chan bool)
	mux := muxOf(orderRoute, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		err := server.Execute(r.Context(), func(ctx context.Context) error {
			<-answered
			<-r.Context().Done()
			return ctx.Err()
		}, executor.Named("background"))
		check.Equal(t, "Execute", err, nil)
	}))
	s := http2.serve(t, otelhttp.NewHandler(httpexec.Middleware(server.Executor)(mux), "server", opts...))
	s.client.Transport = httpexec.Transport(client.Executor, otelhttp.NewTransport(s.transport, opts...))
	s.expect("GET /orders/7", 200)
	server.Next(executor.Succeeded)
	close(answered)
	check.Equal(t, "the job that outlived the request", server.Next(executor.Succeeded).Name, "background")
	check.Equal(t, "trace", traces.Lineage(5),
		"internal "+s.addr+" > client HTTP GET > server "+orderRoute+" > internal "+orderRoute+" > internal background")
}

func TestLogSaysOnceHowToTellRoutesApart(t *testing.T) {
	mux := muxOf(orderRoute, showID)
	for name, c := range map[string]struct {
		arrange func(*executor.Executor) http.Handler
		lines   int
	}{
		"hidden":       {func(e *executor.Executor) http.Handler { return handle(httpexec.Middleware(e), mux.ServeHTTP) }, 1},
		"given a copy": {func(e *executor.Executor) http.Handler { return httpexec.Middleware(e)(http.MaxBytesHandler(mux, 1)) }, 1},
		"in a mux, hidden": {func(e *executor.Executor) http.Handler {
			return muxOf("/", handle(httpexec.Middleware(e), mux.ServeHTTP))
		}, 1},
		"before the mux": {arrangements["before the mux"], 0},
		"behind the mux": {arrangements["behind the mux"], 0},
		"with MuxRoute":  {arrangements["apart from the mux"], 0},
	} {
		var logged strings.Builder
		defer log.SetOutput(log.Writer())
		log.SetOutput(&logged)
		h := c.arrange(check.NewPool(t).Executor)
		for _, path := range []string{"/orders/7", "/nowhere", "/orders/8", "/orders/9"} {
			h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
		}
		check.Equal(t, "hints when "+name, strings.Count(logged.String(), "MuxRoute"), c.lines)
	}
}
