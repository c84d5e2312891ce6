package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

// A trial is an overload in real time: a calm at half of the measured capacity, and then a multiple of it.
type trial struct {
	title string
	workload
	clients int // enough to keep the bare server busy, and too few to crowd it

	// The goals, which hold once the contender has had time to settle.
	settle       time.Duration
	goodput      float64
	p99, refusal time.Duration
}

// pacing is the flags that trials share.
type pacing struct {
	multiple             float64
	calm, settle, window time.Duration
}

// smoothing is how long go-zero and aegis are given. They average processor use, and take 11 to 16 s to act.
const smoothing = 20 * time.Second

func pacingFlags() *pacing {
	p := new(pacing)
	flag.Float64Var(&p.multiple, "multiple", 2.5, "the load, as a multiple of the measured capacity")
	flag.DurationVar(&p.calm, "calm", 3*time.Second, "how long the load is half of the capacity at first")
	flag.DurationVar(&p.settle, "settle", 0, fmt.Sprintf("how long every contender has to act (default: as the goal says, and %v for go-zero and aegis)", smoothing))
	flag.DurationVar(&p.window, "window", 4*time.Second, "how long to measure after that")
	return p
}

func (t trial) run(ctx context.Context, p *pacing, chosen *selection) error {
	if !(p.multiple > 0 && p.multiple <= 20) || p.calm < 0 || p.settle < 0 || p.window <= 0 {
		return errors.New("-multiple must be above 0 and at most 20, -window positive, and -calm and -settle not negative")
	}
	var capacity float64
	if err := bareServer.withClient(ctx, t.workload, func(c client) { capacity = c.closedLoop(ctx, t.clients).rate }); err != nil {
		return err
	}
	if capacity == 0 {
		return fmt.Errorf("%s: the bare server served nothing", t.title)
	}
	fmt.Printf("\n### %s\n\nCapacity %.0f a second, offered %.1f times that. Goal from %v after the onset: %s goodput, and a p99 within %s.\n\n",
		t.title, capacity, p.multiple, t.settle, percent(t.goodput), milliseconds(t.p99))
	printHeader(os.Stdout, "Contender", "Measured from", "Goodput", "p99", "Refused", "Left waiting", "p99 of refusals", "Goal")
	for _, s := range servers(t.size) {
		if chosen.who.MatchString(s.name) {
			if err := t.runServer(ctx, p, s, capacity); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t trial) runServer(ctx context.Context, p *pacing, s server, capacity float64) error {
	settle := t.settle
	if s.program != "" {
		settle = smoothing
	}
	settle = cmp.Or(p.settle, settle)
	var m measurement
	err := s.withClient(ctx, t.workload, func(c client) {
		// The load outlasts the window, so that the last requests in it do not have the server to themselves.
		attempts := c.openLoop(ctx, phase{capacity / 2, p.calm}, phase{p.multiple * capacity, settle + p.window + patience})
		m = measure(attempts, p.calm+settle, p.window)
	})
	if err != nil {
		return err
	}
	goodput := m.rate / capacity
	met := goodput >= t.goodput && m.p99 <= t.p99 && m.refusal <= t.refusal
	printRow(os.Stdout, s.name, settle.String(), percent(goodput), milliseconds(m.p99), percent(m.refused), percent(m.gone), milliseconds(m.refusal), verdict(met))
	return nil
}

func milliseconds(d time.Duration) string {
	if d == 0 {
		return "none"
	}
	return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
}

func verdict(met bool) string {
	if met {
		return "**met**"
	}
	return "missed"
}
