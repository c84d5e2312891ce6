package main

import (
	"context"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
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
		listener := make(pipeListener)
		transport := &http.Transport{MaxIdleConnsPerHost: 256, DialContext: listener.dial}
		var out strings.Builder
		begin := time.Now()
		check(t, tour(ctx, listener, transport, &out))
		output, took = out.String(), time.Since(begin)
	})
	return output, took
}

// A pipeListener accepts the connections that its own dial makes.
type pipeListener chan net.Conn

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "shop"} }

type figures struct{ served, median, failed, refused int }

func TestTheTourShowsTheEffectOfEachPhase(t *testing.T) {
	output, took := virtualTour(t, time.Hour)
	t.Log(output)
	if took > 10*time.Second {
		t.Errorf("the tour took %v", took)
	}
	phase := func(title string) (products, orders figures, breaker string) {
		text := find(t, `(?s)\d\. `+title+`(.*?\n   breaker +\S+)`, output)
		return readFigures(t, text, "products"), readFigures(t, text, "orders"), find(t, `\n   breaker +(\S+)`, text)
	}
	browsing := figures{served: 180, median: 40}

	if products, orders, breaker := phase("Normal load"); products != browsing || orders != (figures{served: 20, median: 40}) || breaker != "closed" {
		t.Error("under normal load, everyone should be served without waiting")
	}
	if products, orders, breaker := phase("Overload"); products.refused < 600 || products.served+orders.served < 2*capacity ||
		products.median > 80 || orders.served != 120 || breaker != "closed" {
		t.Error("in overload, the shop should serve every order, work at capacity, stay quick and shed the rest")
	}
	if products, orders, breaker := phase("Payments are down"); products != browsing ||
		orders.served != 0 || orders.failed < 6 || orders.refused <= orders.failed || breaker != "open" {
		t.Error("with payments down, the breaker should refuse most orders and leave browsing alone")
	}
	if _, orders, breaker := phase("Recovery"); orders.served < 10 || orders.failed != 0 || breaker != "closed" {
		t.Error("in recovery, the breaker should close")
	}

	find(t, `api +stopped after (1800) jobs`, output)
	if find(t, `mail stopped after (\d+) jobs`, output) != find(t, `mail stopped .*: (\d+) succeeded`, output) {
		t.Error("a receipt was lost")
	}
	find(t, `(?m)^trace ([0-9a-f]{32})\n  POST /orders .*\n    POST /orders .*\n      queued .*\n      check stock .*\n`+
		`      charge card .*\n      send receipt .*\n        call mail server .*unavailable\n`, output)
}

func readFigures(t *testing.T, text, route string) figures {
	line := find(t, `\n   `+route+` +(.*)`, text)
	number := func(pattern string) (n int) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
		return n
	}
	return figures{number(`(\d+) served`), number(`median (\d+)`), number(`(\d+) failed`), number(`(\d+) refused`)}
}

func TestAnInterruptedTourStopsGracefully(t *testing.T) {
	output, took := virtualTour(t, 500*time.Millisecond)
	if took > time.Second || strings.Contains(output, "Overload") {
		t.Errorf("it went on for %v:\n%s", took, output)
	}
	find(t, `(api +stopped .* 0 canceled)`, output)
}
