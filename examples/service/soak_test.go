//go:build jaeger

package main

import (
	"context"
	"flag"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

var soak = flag.Duration("soak", 0, "how long TestSoak keeps the service at ten times its capacity")

// Jaeger is up for one stage, and then killed and restarted this many times, a stage each.
const outages = 3

// TestSoak runs only on request:
//
//	go test -tags jaeger -run TestSoak -v ./examples/service -soak 5m -timeout 15m
func TestSoak(t *testing.T) {
	if *soak <= 0 {
		t.Skip("give a duration, such as -soak 5m")
	}
	collector := newRelay(t)
	kill := collector.startJaeger(t)
	jaegertest.ClearEnv(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	p := launch(t, "-serve")

	clients, begin := newCrowd(p.url), time.Now()
	ctx, disperse := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() { clients.arrive(ctx, 10*capacity) })

	t.Log("Jaeger   least heap goal   most resident   goroutines   files   batches delivered   spans lost so far")
	stage := func(state string) usage {
		before := collector.delivered.Load()
		end, u := time.Now().Add(*soak/(2*outages+1)), sample(t, p.url)
		// The exporter backs off during an outage, and its backlog takes a moment to clear.
		for giveUp := time.Now().Add(2 * patience); state == "up" && collector.delivered.Load() == before && time.Now().Before(giveUp); {
			u = u.merge(watch(t, p.url, time.Second))
		}
		u = u.merge(watch(t, p.url, max(time.Until(end), 2*time.Second)))
		delivered := collector.delivered.Load() - before
		t.Logf("%-6s %14.1f MB %12.1f MB %12.0f %7.0f %19d %19.0f", state, u.heapGoal, u.resident, u.goroutines, u.files, delivered, u.spansLost)
		if state == "up" && delivered == 0 {
			t.Error("no spans reached Jaeger while it was up")
		}
		return u
	}
	stage("up")
	var cycles []usage
	for range outages {
		kill()
		down := stage("killed")
		kill = collector.startJaeger(t)
		cycles = append(cycles, down.merge(stage("up")))
	}
	disperse()
	elapsed := time.Since(begin)
	load.Wait()

	checkLedger(t, clients, elapsed, awaitRest(t, p.url))
	checkFlat(t, cycles[0], cycles[outages-1])
	check(t, p.cmd.Process.Signal(syscall.SIGTERM))
	t.Log(find(t, `(?s)(It stopped.*)`, p.wait(t)))
	log := strings.Split(strings.TrimSpace(p.stderr.String()), "\n")
	t.Logf("the service logged %d lines, the last: %s", len(log), log[len(log)-1])
	if strings.Contains(p.stderr.String(), "panic") {
		t.Errorf("it panicked:\n%s", &p.stderr)
	}
}

func checkLedger(t *testing.T, c *crowd, elapsed time.Duration, m metrics) {
	served, perSecond := c.answered[http.StatusOK], func(n int) float64 { return float64(n) / elapsed.Seconds() }
	t.Logf("%d requests in %v, %.0f a second: answered %v, abandoned %d, unanswered %d",
		c.sent, elapsed.Round(time.Second), perSecond(c.sent), c.answered, c.abandoned, len(c.unanswered))
	t.Logf("served %.0f a second, of a capacity of %d", perSecond(served), capacity)

	if len(c.unanswered) > 0 {
		t.Errorf("%d requests got no answer; the first: %v", len(c.unanswered), c.unanswered[0])
	}
	timedOut := c.answered[http.StatusGatewayTimeout]
	if served+c.answered[http.StatusServiceUnavailable]+timedOut+c.abandoned+len(c.unanswered) != c.sent {
		t.Error("some answers were neither 200, 503 nor 504")
	}
	if timedOut > 2*10*capacity {
		t.Error("more requests timed out than came in the two seconds that finding a limit may take")
	}
	if perSecond(c.sent) < 9.5*float64(capacity) {
		t.Error("this machine could not generate the load")
	}
	if perSecond(served) < float64(capacity)/2 {
		t.Error("the service all but stopped serving")
	}
	// The service's own counts may differ from the clients' only by the requests that were abandoned.
	var submitted, succeeded int
	for route := range new(shop).routes() {
		n := int(m.sum(t, "penstock_job_run_duration_seconds", route, "succeeded"))
		submitted, succeeded = submitted+n+int(m.sum(t, "penstock_job_errors_total", route)), succeeded+n
	}
	if submitted > c.sent || submitted < c.sent-c.abandoned || succeeded < served || succeeded > served+c.abandoned {
		t.Errorf("the service counted %d jobs and %d successes", submitted, succeeded)
	}
}

// checkFlat compares whole cycles, since spans rightly pile up during an outage, to a fixed limit.
func checkFlat(t *testing.T, first, last usage) {
	if last.heapGoal > 1.25*first.heapGoal+4 || last.resident > 1.25*first.resident+16 {
		t.Errorf("memory grew from the first outage to the last: %+v, then %+v", first, last)
	}
}

// awaitRest returns the metrics once every job has ended and the clients' goroutines have gone.
func awaitRest(t *testing.T, service string) metrics {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		m := scrape(t, service)
		open, goroutines := m.sum(t, "penstock_job_submitted_total")-m.sum(t, "penstock_job_ended_total"), m.sum(t, "go_goroutines")
		if open == 0 && goroutines < 50 {
			t.Logf("at rest: every job has ended, and %.0f goroutines are left", goroutines)
			return m
		}
		if time.Now().After(deadline) {
			t.Fatalf("%.0f jobs never ended, and %.0f goroutines are left", open, goroutines)
		}
	}
}

// A usage holds the extremes of a stretch of time.
type usage struct {
	heapGoal                     float64 // the least, in MB; the collector sets it to twice the live heap
	resident                     float64 // the most, in MB
	goroutines, files, spansLost float64 // the most
}

func (u usage) merge(v usage) usage {
	return usage{
		min(u.heapGoal, v.heapGoal), max(u.resident, v.resident),
		max(u.goroutines, v.goroutines), max(u.files, v.files), max(u.spansLost, v.spansLost),
	}
}

func watch(t *testing.T, service string, d time.Duration) usage {
	u := sample(t, service)
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(250 * time.Millisecond)
		u = u.merge(sample(t, service))
	}
	return u
}

func sample(t *testing.T, service string) usage {
	m := scrape(t, service)
	return usage{
		m.sum(t, "go_memstats_next_gc_bytes") / 1e6, m.sum(t, "process_resident_memory_bytes") / 1e6,
		m.sum(t, "go_goroutines"), m.sum(t, "process_open_fds"), m.sum(t, "penstock_span_lost_total"),
	}
}

// A relay gives successive Jaegers one address, which another socket cannot take in between. While
// there is none, it cuts every connection.
type relay struct {
	*httptest.Server
	jaeger    atomic.Pointer[url.URL]
	delivered atomic.Int64
}

func newRelay(t *testing.T) *relay {
	r := new(relay)
	r.Server = httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			target := r.jaeger.Load()
			if target == nil {
				panic(http.ErrAbortHandler)
			}
			request.SetURL(target)
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusOK {
				r.delivered.Add(1)
			}
			return nil
		},
	})
	t.Cleanup(r.Close)
	return r
}

// startJaeger starts a Jaeger behind the relay. Its process is killed by kill, or when the test ends.
func (r *relay) startJaeger(t *testing.T) (kill func()) {
	life := &lifetime{T: t}
	jaegertest.Start(life).SetEnv(t, jaegertest.HTTP)
	target, err := url.Parse(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"))
	check(t, err)
	r.jaeger.Store(target)
	kill = sync.OnceFunc(func() {
		r.jaeger.Store(nil)
		for _, cleanup := range life.cleanups {
			cleanup()
		}
	})
	t.Cleanup(kill)
	return kill
}

// A lifetime is a test whose clean-ups can be run early.
type lifetime struct {
	*testing.T
	cleanups []func()
}

func (l *lifetime) Cleanup(f func()) { l.cleanups = append(l.cleanups, f) }
