package httpexec_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestHandlerRunsAsASheddableJobThatIsNeverRepeated(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t, policies.Retry(3))
		var runs atomic.Int32
		s := p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			runs.Add(1)
			http.Error(w, fmt.Sprint(r.ProtoMajor, pool.Stats().Active), http.StatusBadGateway)
		}))
		check.Equal(t, "protocol and active jobs", s.expect("GET /", 502).body, fmt.Sprintln(p, 1))
		job := pool.Next(executor.Failed)
		check.Equal(t, "sheddable and once", job.Sheddable() && job.Once(), true)
		check.Equal(t, "runs", runs.Load(), 1)
		status, _ := errors.AsType[*httpexec.StatusError](job.Err)
		check.Equal(t, "error", status.Error(), "HTTP 502 Bad Gateway")
		check.Equal(t, "error type", status.ErrorType(), "502")
	})
}

func TestOnlyAFinal5xxIsAFailure(t *testing.T) {
	for _, c := range []struct {
		statuses []int
		want     executor.Outcome
	}{
		{[]int{204}, executor.Succeeded},
		{[]int{404}, executor.Succeeded},
		{[]int{429}, executor.Succeeded},
		{[]int{500}, executor.Failed},
		{[]int{103, 200}, executor.Succeeded},
		{[]int{103, 102, 503}, executor.Failed},
	} {
		t.Run(fmt.Sprint(c.statuses), func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				pool := check.NewPool(t)
				p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, _ *http.Request) {
					for _, status := range c.statuses {
						w.WriteHeader(status)
					}
				})).expect("GET /", c.statuses[len(c.statuses)-1])
				pool.Next(c.want)
			})
		})
	}
}

func TestWithFailureChoosesTheFailures(t *testing.T) {
	pool := check.NewPool(t)
	wrap := httpexec.Middleware(pool.Executor, httpexec.WithFailure(func(status int) bool { return status == 409 }))
	http1.serve(t, wrap(replying(409))).expect("GET /", 409)
	pool.Next(executor.Failed)
	http1.serve(t, wrap(replying(500))).expect("GET /", 500)
	pool.Next(executor.Succeeded)
}

func TestBypassedRequestsAnswerWhileThePoolIsFull(t *testing.T) {
	pool := check.NewPool(t).Saturate()
	health := httpexec.WithBypass(func(r *http.Request) bool { return r.URL.Path == "/healthz" })
	s := http1.serve(t, httpexec.Middleware(pool.Executor, health)(replying(204)))
	s.expect("GET /healthz", 204)
	s.expect("GET /orders", 503)
	check.Equal(t, "jobs", pool.Stats().Submitted, 1)
}

func TestHigherPrioritiesLeaveTheQueueFirst(t *testing.T) {
	pool := check.NewPool(t).Resize(1, 10)
	pool.Pause()
	s := http2.serve(t, httpexec.Middleware(pool.Executor, httpexec.WithPriority(func(r *http.Request) int {
		priority, _ := strconv.Atoi(r.URL.Path[1:])
		return priority
	}))(echo))
	for i, line := range []string{"GET /1", "GET /3", "GET /2"} {
		defer check.Receive(t, s.start(s.request(t.Context(), line))) // started now, awaited at the end
		pool.AwaitQueued(i + 1)
	}
	pool.Resume()
	for _, want := range []int{3, 2, 1} {
		check.Equal(t, "priority", pool.Next(executor.Succeeded).Priority, want)
	}
}

func TestTenantsFromAHeaderAreValidAndBounded(t *testing.T) {
	pool := check.NewPool(t)
	byHeader := httpexec.WithTenant(func(r *http.Request) string { return r.Header.Get("Tenant") })
	s := http1.serve(t, httpexec.Middleware(pool.Executor, byHeader)(echo))
	as := func(tenant string) *http.Request {
		r := s.request(t.Context(), "GET /")
		r.Header.Set("Tenant", tenant)
		return r
	}
	longest := strings.Repeat("x", executor.MaxLabelLength)
	for sent, want := range map[string]string{"": "", "café": "café", "caf\xe9": "caf\uFFFD", longest: longest} {
		s.send(as(sent), 200)
		check.Equal(t, "tenant", pool.Next(executor.Succeeded).Tenant, want)
	}
	for _, sent := range []string{longest + "x", longest[1:] + "\xe9"} {
		check.Equal(t, "body", s.send(as(sent), 400).body, "the tenant is longer than 4096 bytes\n")
	}
	check.Equal(t, "jobs", pool.Stats().Submitted, 4)
}

func TestNilFunctionsStandForTheDefaults(t *testing.T) {
	pool := check.NewPool(t)
	http1.serve(t, httpexec.Middleware(pool.Executor, httpexec.WithRoute(nil), httpexec.WithTenant(nil),
		httpexec.WithPriority(nil), httpexec.WithBypass(nil), httpexec.WithFailure(nil), httpexec.WithRefusal(nil),
	)(replying(500))).expect("GET /", 500)
	pool.Next(executor.Failed)
}

func TestMissingPartsPanicAtOnceByName(t *testing.T) {
	for want, build := range map[string]func(){
		"httpexec: the executor is nil": func() { httpexec.Middleware(nil) },
		"httpexec: the handler is nil":  func() { httpexec.Middleware(check.NewPool(t).Executor)(nil) },
	} {
		func() {
			defer func() { check.Equal[any](t, "panic", recover(), want) }()
			build()
		}()
	}
}

type unhashable struct{ reasons []string }

func explode(http.ResponseWriter, *http.Request) {
	panic(unhashable{[]string{"boom"}})
}

func TestPanicIsReportedOnceAndReachesOuterMiddlewareAsItsValue(t *testing.T) {
	for _, layers := range [][]executor.Middleware{{policies.Retry(3), policies.Timeout(time.Hour)}, {check.Forgiving()}} {
		pool := check.NewPool(t, layers...)
		inner := handle(httpexec.Middleware(pool.Executor), explode)
		s := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() { http.Error(w, recover().(unhashable).reasons[0], http.StatusTeapot) }()
			inner.ServeHTTP(w, r)
		}))
		check.Equal(t, "body", s.expect("GET /", 418).body, "boom\n")
		pool.Next(executor.Panicked)
		check.Equal(t, "reports", len(pool.Reports), 1)
		report, _ := errors.AsType[*executor.PanicError](<-pool.Reports)
		if stack := string(report.Stack); !strings.Contains(stack, "httpexec_test.explode(") {
			t.Errorf("the stack does not name the handler:\n%s", stack)
		}
	}
}

func TestErrAbortHandlerAbortsQuietly(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t)
		s := p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}))
		if got := s.try(s.request(t.Context(), "GET /")); got.err == nil {
			t.Errorf("the client took %q for a whole response", got.body)
		}
		pool.Next(executor.Failed)
		check.Equal(t, "reports", len(pool.Reports), 0)
	})
}

func TestGoexitEndsTheJobAndFreesItsWorker(t *testing.T) {
	pool := check.NewPool(t).Resize(1, 1)
	wrap := httpexec.Middleware(pool.Executor)
	s := http1.serve(t, handle(wrap, func(http.ResponseWriter, *http.Request) { runtime.Goexit() }))
	if got := s.try(s.request(t.Context(), "GET /")); got.err == nil {
		t.Errorf("the client got a %d", got.status)
	}
	pool.Next(executor.Panicked)
	http1.serve(t, wrap(echo)).expect("GET /", 200)
}

type discardingWriter struct{ http.ResponseWriter }

func (discardingWriter) WriteHeader(int) {}

func TestARequestCostsOneAllocationMoreThanItsJob(t *testing.T) {
	e, err := executor.New()
	check.Must(t, err)
	defer e.Close()
	h := httpexec.Middleware(e)(replying(200))
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	var w http.ResponseWriter = discardingWriter{}
	if got := check.ExtraAllocations(t, e, func() { h.ServeHTTP(w, r) }); got > 1 {
		t.Errorf("%v allocations", got)
	}
}
