package httpexec_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

// tellingDeadline answers with the minutes that its context has left.
var tellingDeadline = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if deadline, ok := r.Context().Deadline(); ok {
		fmt.Fprint(w, time.Until(deadline).Round(time.Minute))
	}
})

func TestLabelsAndDeadlineCrossOnlyIfBothSidesPropagate(t *testing.T) {
	const tenant = "Zoë & Co\r\nPenstock-Priority: 9 %41"
	on := []httpexec.Option{httpexec.WithPropagation()}
	for name, c := range map[string]struct {
		client, server []httpexec.Option
		want           string
	}{
		"both":        {on, on, "-3 " + tenant + " 1h0m0s"},
		"client only": {on, nil, "0  "},
		"server only": {nil, on, "0  "},
		"the server's own": {on, append(on, httpexec.WithPriority(func(*http.Request) int { return 0 }),
			httpexec.WithTenant(func(*http.Request) string { return "known" })), "0 known 1h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			server := check.NewPool(t)
			s := http1.serve(t, httpexec.Middleware(server.Executor, c.server...)(tellingDeadline)).through(check.NewPool(t), c.client...)
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			check.Must(t, check.NewPool(t).Do(ctx, func(ctx context.Context) error {
				r := s.request(ctx, "GET /")
				left, job := s.send(r, 200).body, server.Next(executor.Succeeded)
				check.Equal(t, "received", fmt.Sprintf("%d %s %s", job.Priority, job.Tenant, left), c.want)
				check.Equal(t, "headers on the caller's request", len(r.Header), 0)
				return nil
			}, executor.Priority(-3), executor.Tenant(tenant)))
		})
	}
}

func TestMalformedHeadersAreIgnored(t *testing.T) {
	pool := check.NewPool(t)
	s := http1.serve(t, httpexec.Middleware(pool.Executor, httpexec.WithPropagation())(tellingDeadline))
	for header, malformed := range map[string][][]string{
		"Penstock-Priority": {{"high"}, {"1.5"}, {strings.Repeat("9", 30)}, {"1", "2"}},
		"Penstock-Tenant":   {{"%"}, {"%ff"}, {strings.Repeat("a", executor.MaxLabelLength+1)}, {"a", "b"}},
		"Penstock-Timeout":  {{"1s"}, {"0"}, {"-1"}, {strings.Repeat("9", 18)}, {"1", "2"}},
	} {
		for _, values := range malformed {
			r := s.request(t.Context(), "GET /")
			r.Header[header] = values
			left, job := s.send(r, 200).body, pool.Next(executor.Succeeded)
			check.Equal(t, header, fmt.Sprintf("%d%s%s", job.Priority, job.Tenant, left), "0")
		}
	}
}

func TestReceivedDeadlineEndsTheHandler(t *testing.T) {
	s := http1.serve(t, httpexec.Middleware(check.NewPool(t).Executor, httpexec.WithPropagation())(untilCanceled))
	r := s.request(t.Context(), "GET /")
	r.Header.Set("Penstock-Timeout", "20")
	s.send(r, 504)
}

func TestOnlyTheJobsOwnLabelsAreSentAndOnlyToTheChosenHost(t *testing.T) {
	telling := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		fmt.Fprint(w, r.Header["Penstock-Tenant"], r.Header["Penstock-Priority"], r.Header["Penstock-Timeout"])
	})
	other := http1.serve(t, telling)
	s := http1.serve(t, telling).through(check.NewPool(t), httpexec.WithPropagation(), httpexec.WithTenant(func(*http.Request) string { return "acme" }))
	s.client.CheckRedirect = nil
	for path, want := range map[string]string{
		"/":                            "[acme] [] []",
		"/?to=/":                       "[acme] [] []",
		"/?to=" + other.url:            "[] [] []",
		"/?to=" + other.url + "/?to=/": "[] [] []",
	} {
		r := s.request(t.Context(), "GET "+path)
		r.Header = http.Header{"Penstock-Tenant": {"forged"}, "Penstock-Priority": {"9"}, "Penstock-Timeout": {"1"}}
		check.Equal(t, path, s.send(r, 200).body, want)
	}
}

func TestRetriesDoNotMultiplyAlongAChain(t *testing.T) {
	for name, c := range map[string]struct {
		opts []httpexec.Option
		want int32
	}{"with propagation": {[]httpexec.Option{httpexec.WithPropagation()}, 3}, "without": {nil, 27}} {
		var received atomic.Int32
		s := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			received.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		})).through(check.NewPool(t, retryAtOnce(3)), c.opts...)
		for range 2 {
			next := s
			s = http1.serve(t, handle(httpexec.Middleware(check.NewPool(t).Executor, c.opts...), func(w http.ResponseWriter, r *http.Request) {
				if next.try(next.request(r.Context(), "GET /")).status != http.StatusOK {
					w.WriteHeader(http.StatusBadGateway)
				}
			})).through(check.NewPool(t, retryAtOnce(3)), c.opts...)
		}
		s.expect("GET /", 502)
		check.Equal(t, "requests to the last service, "+name, received.Load(), c.want)
	}
}
