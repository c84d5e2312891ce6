package loadtest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

var httpLabels = []httpexec.Option{
	httpexec.WithTenant(func(r *http.Request) string { return tenantOf(r.Context()) }),
	httpexec.WithPriority(func(r *http.Request) int { return PriorityOf(r.Context()) }),
}

func middleware(pool *executor.Executor) func(http.Handler) http.Handler {
	return httpexec.Middleware(pool, httpLabels...)
}

func (f *flow) method() string {
	if f.style == upload {
		return http.MethodPost
	}
	return http.MethodGet
}

func routes(flows []*flow, h http.HandlerFunc) *http.ServeMux {
	mux, known := http.NewServeMux(), map[string]bool{}
	for _, f := range flows {
		if !known[f.route] {
			known[f.route] = true
			mux.Handle(f.method()+" /"+f.route, h)
		}
	}
	return mux
}

func newMux(flows []*flow, pool *executor.Executor) *http.ServeMux {
	return routes(flows, func(w http.ResponseWriter, r *http.Request) {
		reply(w, requestOf(r.Context()).handle(r.Context(), exchange{w, r}, pool) == nil)
	})
}

func newProxy(flows []*flow, pool *executor.Executor) *http.ServeMux {
	call := callTransport(pool)
	return routes(flows, func(w http.ResponseWriter, r *http.Request) { reply(w, call(r.Context(), requestOf(r.Context()))) })
}

var replyText = []byte("data: ok\n\n")

func reply(w http.ResponseWriter, ok bool) {
	if !ok {
		w.WriteHeader(http.StatusInternalServerError)
	}
	_, _ = w.Write(replyText) // the client may have left
}

type exchange struct {
	w http.ResponseWriter
	r *http.Request
}

func (x exchange) sendEvent() error {
	x.w.Header().Set("Content-Type", "text/event-stream")
	if _, err := x.w.Write(replyText); err != nil {
		return err
	}
	return http.NewResponseController(x.w).Flush()
}

func (x exchange) readUpload() error {
	_, err := io.Copy(io.Discard, x.r.Body)
	return err
}

func newHTTPRequest(ctx context.Context, r *request) *http.Request {
	request := http.Request{
		Method: r.flow.method(), URL: &url.URL{Scheme: "http", Host: r.flow.route, Path: "/" + r.flow.route}, Host: r.flow.route,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: http.Header{}, Body: http.NoBody,
	}
	if r.flow.style == upload {
		request.Body, request.ContentLength = slowBody{ctx, r}, -1
	}
	return request.WithContext(ctx)
}

func callHandler(h http.Handler) func(context.Context, *request) bool {
	return func(ctx context.Context, r *request) bool {
		w := &responseWriter{client: ctx, request: r, header: http.Header{}}
		h.ServeHTTP(w, newHTTPRequest(ctx, r))
		return w.status == http.StatusOK
	}
}

type slowBody struct {
	client context.Context
	*request
}

func (b slowBody) Read(p []byte) (int, error) {
	if err := b.nextChunk(b.client); err != nil {
		return 0, err
	}
	return min(len(p), 1024), nil
}

func (slowBody) Close() error { return nil }

type responseWriter struct {
	client  context.Context
	request *request
	header  http.Header
	status  int
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *responseWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if err := w.client.Err(); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *responseWriter) Flush() {
	if w.status == http.StatusOK && w.client.Err() == nil {
		w.request.heard = true
	}
}

func callTransport(pool *executor.Executor) func(context.Context, *request) bool {
	transport := httpexec.Transport(pool, remoteHost{}, httpLabels...)
	return func(ctx context.Context, r *request) bool {
		response, err := transport.RoundTrip(newHTTPRequest(ctx, r))
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
}

type remoteHost struct{}

func (remoteHost) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, status := r.Context(), http.StatusOK
	if requestOf(ctx).handle(ctx, nil, nil) != nil {
		status = http.StatusInternalServerError
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: http.NoBody, Request: r}, nil
}
