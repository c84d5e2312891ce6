package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"
)

const (
	callerDeadline = 250 * time.Millisecond
	overloadWarmUp = time.Second
	overloadWindow = 3 * time.Second
)

// A service is a pool of Workers whose jobs take a known time.
type service struct {
	name     string
	workers  int
	mean     time.Duration
	varies   bool // exponentially, around the mean
	overHTTP bool
}

func (s service) capacity() float64 { return float64(s.workers) / s.mean.Seconds() }

var services = []service{
	{name: "in process: 16 Workers, 10 ms a job", workers: 16, mean: 10 * time.Millisecond},
	{name: "in process: 16 Workers, 10 ms on average, exponential", workers: 16, mean: 10 * time.Millisecond, varies: true},
	{name: "over HTTP: 8 Workers, 20 ms a job", workers: 8, mean: 20 * time.Millisecond, overHTTP: true},
}

// A request is served by sleeping for its work. It returns an error if it was refused or came late.
type request func(ctx context.Context, work time.Duration) error

// An outcome sums up the requests that began and ended inside the window.
type outcome struct {
	goodput      float64 // the share of the Workers' time that went to requests answered in time
	served       float64 // the share of requests answered in time
	p99, waitP99 time.Duration
}

type overloadResult struct {
	name               string
	at3x, at10x, burst outcome
}

// measureOverload prints a table for each service, and returns the first.
func measureOverload(out io.Writer, rows, who *regexp.Regexp) (first []overloadResult) {
	for _, s := range services {
		if !rows.MatchString("Overload " + s.name) {
			continue
		}
		fmt.Fprintf(out, "\n### Overload %s\n\n", s.name)
		fmt.Fprintln(out, "| | Goodput at 3x | p99 / p99 wait, ms | Goodput at 10x | p99 / p99 wait, ms | Served under bursts |")
		fmt.Fprintln(out, "| --- | --- | --- | --- | --- | --- |")
		var results []overloadResult
		for _, l := range limiters {
			if !who.MatchString(l.name) {
				continue
			}
			r := overloadResult{l.name, s.load(l, 3, false), s.load(l, 10, false), s.load(l, 0.25, true)}
			fmt.Fprintf(out, "| %s | %s | %s | %.1f%% |\n", r.name, r.at3x.cells(), r.at10x.cells(), 100*r.burst.served)
			results = append(results, r)
		}
		if first == nil {
			first = results
		}
	}
	return first
}

func (o outcome) cells() string {
	if o.goodput == 0 {
		return "0% | "
	}
	return fmt.Sprintf("%.0f%% | %.0f / %.0f", 100*o.goodput, o.p99.Seconds()*1000, o.waitP99.Seconds()*1000)
}

// arrivals is an open-loop Poisson process at a multiple of capacity. A burst, once a second, is an
// eighth of a second's capacity at one moment.
func (s service) arrivals(random *rand.Rand, multiple float64, bursts bool) (times []time.Duration) {
	end := overloadWarmUp + overloadWindow
	for at := time.Duration(0); at < end; at += time.Duration(random.ExpFloat64() / (multiple * s.capacity()) * 1e9) {
		times = append(times, at)
	}
	for at := time.Second / 2; bursts && at < end; at += time.Second {
		times = append(times, slices.Repeat([]time.Duration{at}, int(s.capacity()/8))...)
	}
	slices.Sort(times)
	return times
}

type attempt struct {
	began, work, took time.Duration
	ok                bool
}

func (s service) load(l limiter, multiple float64, bursts bool) outcome {
	w := newWorkload(shape{workers: s.workers})
	defer w.close()
	send := l.open(w, s.overHTTP)
	random := rand.New(rand.NewPCG(1, 2))
	arrivals := s.arrivals(random, multiple, bursts)
	attempts := make([]attempt, len(arrivals))

	var callers sync.WaitGroup
	start := time.Now()
	for i, at := range arrivals {
		a := &attempts[i]
		if a.began, a.work = at, s.mean; s.varies {
			a.work = time.Duration(random.ExpFloat64() * float64(s.mean))
		}
		time.Sleep(at - time.Since(start))
		callers.Go(func() {
			// Latency counts from when the request was due, so a late generator cannot flatter it.
			ctx, cancel := context.WithDeadline(w.ctx, start.Add(at+callerDeadline))
			defer cancel()
			err := send(ctx, a.work)
			a.took = time.Since(start) - at
			a.ok = err == nil && a.took <= callerDeadline
		})
	}
	callers.Wait()
	return s.summarize(attempts)
}

func (s service) summarize(attempts []attempt) outcome {
	var latencies, waits []time.Duration
	var useful time.Duration
	sent := 0
	for _, a := range attempts {
		if a.began < overloadWarmUp || a.began+a.took > overloadWarmUp+overloadWindow {
			continue
		}
		if sent++; a.ok {
			latencies, waits, useful = append(latencies, a.took), append(waits, a.took-a.work), useful+a.work
		}
	}
	if len(latencies) == 0 {
		return outcome{}
	}
	return outcome{
		goodput: useful.Seconds() / (overloadWindow.Seconds() * float64(s.workers)),
		served:  float64(len(latencies)) / float64(sent),
		p99:     p99(latencies), waitP99: p99(waits),
	}
}

func p99(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)*99/100]
}
