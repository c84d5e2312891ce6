package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/jaegertest"
)

// startOnLoopback serves the shop, with the routes of -serve, until the test ends.
func startOnLoopback(t *testing.T) *demo {
	t.Helper()
	jaegertest.ClearEnv(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	d := &demo{path: "settings.yaml", listener: listener, transport: new(http.Transport), out: io.Discard}
	opened, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		stopped <- d.open(t.Context(), func() error {
			d.offerIncidents(t.Context())
			close(opened)
			return d.serve(t.Context(), listener)
		})
	}()
	select {
	case <-opened:
	case err := <-stopped:
		t.Fatal(err)
	}
	t.Cleanup(func() { check(t, <-stopped) })
	return d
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
		{"/orders", "product=7&card=expired", 402, "declined"},
		{"/report", "", 200, "1 orders so far"},
		{"/debug/executors", "", 200, "<!doctype html>"},
		{"/debug/executors/?format=json", "", 200, `"api"`},
		{"/", "", 200, "/cause/overload"},
	} {
		if status, body := request(t, s.url()+c.path, c.form); status != c.status || !strings.Contains(body, c.body) {
			t.Errorf("%s: got %d %.80q, want %d %q", c.path, status, body, c.status, c.body)
		}
	}
}

func TestOneCustomersBadCardStopsNobodyElse(t *testing.T) {
	s := startOnLoopback(t)
	for range 10 {
		request(t, s.url()+"/orders", "product=7&card=expired")
	}
	if status, body := request(t, s.url()+"/orders", orderForm); status != http.StatusOK {
		t.Errorf("got %d %s", status, body)
	}
}

func TestAVisitorCanCauseEachIncident(t *testing.T) {
	for incident, happened := range map[string]func(*demo) bool{
		"overload": func(d *demo) bool { return len(d.pool.ConcurrencyLimits()) > 0 },
		"outage":   func(d *demo) bool { return d.pool.Stats().Rejected > 0 },
		"hang":     func(d *demo) bool { return d.shop.reportsHang.Load() && d.pool.Stats().Active > 0 },
	} {
		t.Run(incident, func(t *testing.T) {
			d := startOnLoopback(t)
			for _, want := range []int{http.StatusAccepted, http.StatusConflict} {
				if status, body := request(t, d.url()+"/cause/"+incident, "now"); status != want {
					t.Fatalf("got %d %s, want %d", status, body, want)
				}
			}
			for giveUp := time.Now().Add(incidentLength); !happened(d); time.Sleep(10 * time.Millisecond) {
				if time.Now().After(giveUp) {
					t.Fatal("nothing came of it")
				}
			}
		})
	}
}

func TestSIGHUPAppliesAGoodFileAndRefusesABadOne(t *testing.T) {
	jaegertest.ClearEnv(t)
	path := filepath.Join(t.TempDir(), "settings.yaml")
	check(t, os.WriteFile(path, builtInSettings, 0o600))
	p := launch(t, "-serve", "-settings", path)

	for _, step := range []struct {
		file, event string
		status      int
	}{
		{"jobs: {charge card: {breaker: {force: open}}}", `breaker.force: set to open`, http.StatusServiceUnavailable},
		{"jobs:\n  charge card: {timeout: 5}", `line 2: jobs."charge card".timeout`, http.StatusServiceUnavailable},
		{string(builtInSettings), `breaker.force: open removed`, http.StatusOK},
	} {
		check(t, os.WriteFile(path, []byte(step.file), 0o600))
		check(t, p.cmd.Process.Signal(syscall.SIGHUP))
		var line string
		for !strings.Contains(line, "> settings.") {
			var err error
			line, err = p.stdout.ReadString('\n')
			check(t, err)
		}
		if status, _ := request(t, p.url+"/orders", orderForm); status != step.status || !strings.Contains(line, step.event) {
			t.Errorf("%s\ngave %d after %s", step.file, status, line)
		}
	}
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.wait(t)
}

func TestMetricsAgreeWithStats(t *testing.T) {
	s := startOnLoopback(t)
	request(t, s.url()+"/products/1", "")
	request(t, s.url()+"/products/2", "")
	s.shop.paymentsDown.Store(true)
	for s.pool.Stats().Rejected == 0 { // until the breaker has opened
		request(t, s.url()+"/orders", "product=1")
	}
	s.pool.Pause()
	for range 3 {
		check(t, s.pool.Execute(t.Context(), func(context.Context) error { return nil }))
	}

	stats, m := s.pool.Stats(), scrape(t, s.url())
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
		"penstock_worker_limit":             s.pool.Limits().Max,
		"penstock_queue_limit":              s.pool.Limits().Queue,
	} {
		if got := m.sum(t, name, "api"); got != float64(want) {
			t.Errorf("%s is %v; Stats says %d", name, got, want)
		}
	}
	if m.sum(t, "penstock_middleware_gauge", "breaker.state", "charge card") == 0 {
		t.Error("the breaker for payments reads as closed")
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
	find(t, `(stopped gracefully after 3 jobs: 3 succeeded)`, output) // the order, its payment and its receipt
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
