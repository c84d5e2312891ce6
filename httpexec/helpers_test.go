package httpexec_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A protocol is a major version of HTTP.
type protocol int

const (
	http1 protocol = 1
	http2 protocol = 2
)

func overBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, http1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, http2) })
}

// A site is a loopback server and a client for it. Anything that the server logs fails the test.
type site struct {
	t         *testing.T
	url, addr string
	transport *http.Transport
	client    *http.Client
}

type failingLog struct{ t *testing.T }

func (l failingLog) Write(p []byte) (int, error) {
	l.t.Errorf("the server logged: %s", p)
	return len(p), nil
}

func (p protocol) serve(t *testing.T, h http.Handler) *site {
	server := httptest.NewUnstartedServer(nil)
	server.Config = p.server(t, h)
	server.Start()
	t.Cleanup(server.Close)
	return p.visit(t, server.Listener.Addr().String())
}

func (p protocol) only() *http.Protocols {
	var protocols http.Protocols
	protocols.SetHTTP1(p == http1)
	protocols.SetUnencryptedHTTP2(p == http2)
	return &protocols
}

func (p protocol) server(t *testing.T, h http.Handler) *http.Server {
	return &http.Server{Handler: h, Protocols: p.only(), ErrorLog: log.New(failingLog{t}, "", 0)}
}

func (p protocol) visit(t *testing.T, addr string) *site {
	transport := &http.Transport{Protocols: p.only()}
	t.Cleanup(transport.CloseIdleConnections)
	client := &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &site{t, "http://" + addr, addr, transport, client}
}

// A reply is a response, read to its end.
type reply struct {
	status          int
	header, trailer http.Header
	body            string
	err             error
}

// request makes a request from a line such as "POST /orders", with an optional body after the path.
func (s *site) request(ctx context.Context, line string) *http.Request {
	s.t.Helper()
	parts := append(strings.SplitN(line, " ", 3), "")
	r, err := http.NewRequestWithContext(ctx, parts[0], s.url+parts[1], strings.NewReader(parts[2]))
	check.Must(s.t, err)
	return r
}

func (s *site) try(r *http.Request) reply {
	response, err := s.client.Do(r)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, response.Trailer, string(body), err}
}

func (s *site) start(r *http.Request) <-chan reply {
	replies := make(chan reply, 1)
	go func() { replies <- s.try(r) }()
	return replies
}

func (s *site) send(r *http.Request, wantStatus int) reply {
	s.t.Helper()
	got := s.try(r)
	check.Must(s.t, got.err)
	check.Equal(s.t, "the status of "+r.Method+" "+r.URL.Path, got.status, wantStatus)
	return got
}

func (s *site) expect(line string, wantStatus int) reply {
	s.t.Helper()
	return s.send(s.request(s.t.Context(), line), wantStatus)
}

func replying(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func unreachable(t *testing.T) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") }
}

var untilCanceled = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_, _ = w.Write(body)
})

// handle returns h behind a wrapper.
func handle(wrap func(http.Handler) http.Handler, h http.HandlerFunc) http.Handler { return wrap(h) }
