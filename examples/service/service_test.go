package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
)

func startOnLoopback(t *testing.T) *service {
	t.Helper()
	jaegertest.ClearEnv(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s, err := start(t.Context(), listener, io.Discard)
	check(t, err)
	t.Cleanup(func() { check(t, s.stop()) })
	return s
}

func TestEachRouteAnswers(t *testing.T) {
	s := startOnLoopback(t)
	for _, c := range []struct {
		path, form string
		status     int
		body       string
	}{
		{"/products/7", "", 200, "product 7 is in stock"},
		{"/products/seven", "", 404, "not found"},
		{"/orders", "product=7", 200, "order 1 placed for product 7"},
		{"/orders", "product=seven", 400, "must be a number"},
		{"/orders", "product=" + strings.Repeat("7", 5000), 400, "too large"},
		{"/debug/executors", "", 200, "<!doctype html>"},
		{"/debug/executors/?format=json", "", 200, `"name": "mail"`},
	} {
		if status, body := request(t, s.url+c.path, c.form); status != c.status || !strings.Contains(body, c.body) {
			t.Errorf("%s: got %d %.80q, want %d %q", c.path, status, body, c.status, c.body)
		}
	}
}

func TestMetricsAgreeWithStats(t *testing.T) {
	s := startOnLoopback(t)
	request(t, s.url+"/products/1", "")
	request(t, s.url+"/products/2", "")
	s.shop.paymentsDown.Store(true)
	for s.api.Stats().Rejected == 0 { // until the breaker has opened
		request(t, s.url+"/orders", "product=1")
	}
	s.api.Pause()
	for range 3 {
		check(t, s.api.Execute(t.Context(), func(context.Context) error { return nil }))
	}

	stats, m := s.api.Stats(), scrape(t, s.url)
	if stats.Succeeded != 2 || stats.Failed < 6 || stats.Queued != 3 {
		t.Fatalf("the test did not set up what it meant to: %+v", stats)
	}
	for outcome, want := range map[executor.Outcome]uint64{
		executor.Succeeded: stats.Succeeded, executor.Failed: stats.Failed, executor.Panicked: stats.Panicked,
		executor.Rejected: stats.Rejected, executor.Dropped: stats.Dropped, executor.Canceled: stats.Canceled,
	} {
		if got := m.sum(t, "penstock_job_ended_total", "api", outcome.String()); got != float64(want) {
			t.Errorf("%v jobs %s; Stats says %d", got, outcome, want)
		}
	}
	for name, want := range map[string]int{
		"penstock_job_submitted_total":      int(stats.Submitted),
		"penstock_job_run_duration_seconds": int(stats.Succeeded + stats.Failed),
		"penstock_job_active":               stats.Active,
		"penstock_job_queued":               stats.Queued,
		"penstock_job_blocked":              stats.Blocked,
		"penstock_worker_count":             stats.Workers,
		"penstock_worker_largest":           stats.LargestWorkers,
		"penstock_worker_limit":             s.api.Limits().Max,
		"penstock_queue_limit":              s.api.Limits().Queue,
	} {
		if got := m.sum(t, name, "api"); got != float64(want) {
			t.Errorf("%s is %v; Stats says %d", name, got, want)
		}
	}
	if m.sum(t, "penstock_middleware_gauge", "breaker.state", "POST /orders") == 0 {
		t.Error("the breaker for orders reads as closed")
	}
}

func TestServeFinishesItsRequestsOnSIGTERM(t *testing.T) {
	jaegertest.ClearEnv(t)
	p := launch(t, "-serve", "-addr", "127.0.0.1:0")

	// The server asks for the body only once it has begun on the request. Then the signal is sent,
	// and the body follows when the server has stopped listening.
	address := strings.TrimPrefix(p.url, "http://")
	conn, err := net.Dial("tcp", address)
	check(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	fmt.Fprint(conn, "POST /orders HTTP/1.1\r\nHost: shop\r\nExpect: 100-continue\r\n"+formHeaders)
	awaitStatus(t, replies, http.StatusContinue)
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	for {
		probe, err := net.Dial("tcp", address)
		if err != nil {
			break
		}
		probe.Close()
	}
	fmt.Fprint(conn, orderForm)
	awaitStatus(t, replies, http.StatusOK)

	output := p.wait(t)
	find(t, `(api +stopped after 1 jobs: 1 succeeded)`, output)
	find(t, `(mail stopped after 1 jobs: 1 succeeded)`, output)
	if p.stderr.Len() > 0 {
		t.Errorf("it logged: %s", &p.stderr)
	}
}

func awaitStatus(t *testing.T, replies *bufio.Reader, want int) {
	t.Helper()
	if status, err := readStatus(replies); err != nil || status != want {
		t.Fatalf("got %d, %v; want %d", status, err, want)
	}
}
