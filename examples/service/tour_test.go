package main

import (
	"context"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

// virtualTour runs the whole tour over connections in memory, on a clock that the machine's load
// cannot disturb.
func virtualTour(t *testing.T, interruptAfter time.Duration) (output string, took time.Duration) {
	jaegertest.ClearEnv(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), interruptAfter)
		defer cancel()
		listener := newPipeListener()
		transport := &http.Transport{MaxIdleConnsPerHost: 1024, DialContext: listener.dial}
		var out strings.Builder
		begin := time.Now()
		check(t, (&demo{path: "settings.yaml", listener: listener, transport: transport, out: &out}).tour(ctx))
		output, took = out.String(), time.Since(begin)
	})
	return output, took
}

// A pipeListener accepts the connections that its own dial makes.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newPipeListener() pipeListener {
	closed := make(chan struct{})
	return pipeListener{make(chan net.Conn), closed, sync.OnceFunc(func() { close(closed) })}
}

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l pipeListener) Close() error   { l.close(); return nil }
func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "shop"} }

type figures struct{ served, median, failed, gaveUp, refused int }

// A showing is what the tour printed for one scene.
type showing struct {
	text                      string
	products, orders, reports figures
	limits                    string
}

func readScene(t *testing.T, output string, s scene) showing {
	text := find(t, `(?s)\d\. `+s.title+`(.*?\n   limits [^\n]*)`, output)
	return showing{
		text, readFigures(t, text, "products"), readFigures(t, text, "orders"), readFigures(t, text, "reports"),
		find(t, `\n   limits +(.*)`, text),
	}
}

func TestTheTourShowsTheEffectOfEachScene(t *testing.T) {
	output, took := virtualTour(t, time.Hour)
	t.Log(output)
	if took > 15*time.Second {
		t.Errorf("the tour took %v", took)
	}
	unhindered := func(f figures) bool { return f.served >= 80 && f == figures{served: f.served, median: 40} }

	if s := readScene(t, output, hang); !unhindered(s.products) || s.orders != (figures{served: 10, median: 60}) || s.reports != (figures{gaveUp: 10}) {
		t.Error("beside a route that hangs, everyone else should be served without waiting")
	}
	if s := readScene(t, output, overload); s.products.refused < 1000 || s.products.median > 3*40 ||
		s.products.served+s.orders.served < capacity*int(overload.length/time.Second)*3/4 || s.reports.served != 300 ||
		!strings.Contains(s.text, "limit.imposed") || !strings.Contains(s.limits, "GET /products/{id}") {
		t.Error("in overload, the pool should find a limit, work near capacity, stay quick and refuse the rest")
	}
	if s := readScene(t, output, calm); !unhindered(s.products) || !strings.Contains(s.text, "limit.lifted") || s.limits != "none" {
		t.Error("after the rush, everyone should be served, and the limit lifted")
	}

	find(t, `(stopped gracefully)`, output)
	find(t, `(?ms)^trace ([0-9a-f]{32})\n  POST /orders .*\n    POST /orders .*\n      check stock .*\n`+
		`      charge card .*\n      send receipt .*\n        call mail server [^\n]*unavailable\n`, output)
}

func readFigures(t *testing.T, text, route string) figures {
	line := find(t, `\n   `+route+` +(.*)`, text)
	number := func(pattern string) (n int) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
		return n
	}
	return figures{number(`(\d+) served`), number(`median (\d+)`), number(`(\d+) failed`), number(`(\d+) gave up`), number(`(\d+) refused`)}
}

func TestAnInterruptedTourStopsGracefully(t *testing.T) {
	output, took := virtualTour(t, 500*time.Millisecond)
	if took > time.Second || strings.Contains(output, overload.title) {
		t.Errorf("it went on for %v:\n%s", took, output)
	}
	find(t, `(stopped gracefully)`, output)
}
