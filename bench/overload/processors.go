package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/penstock-go/penstock/bench/overload/service"
)

func processorsCommand() func(context.Context, *selection) error {
	pace := pacingFlags()
	return func(ctx context.Context, chosen *selection) error {
		trials := slices.DeleteFunc(processorTrials(), func(t trial) bool { return !chosen.only.MatchString(t.title) })
		if len(trials) == 0 {
			return errors.New(`-only matches no handler; a title is like "HTTP: computes 3ms"`)
		}
		fmt.Printf("%s, GOMAXPROCS %d, which the clients share\n", runtime.Version(), runtime.GOMAXPROCS(0))
		for _, t := range trials {
			if err := t.run(ctx, pace, chosen); err != nil {
				return err
			}
		}
		return nil
	}
}

func processorTrials() (trials []trial) {
	const ms = time.Millisecond
	speed := roundsEachSecond()
	for _, protocol := range []string{"HTTP", "gRPC"} {
		for _, h := range []struct{ computes, waits time.Duration }{{3 * ms, 0}, {25 * ms, 0}, {4 * ms, 40 * ms}} {
			title, own := fmt.Sprintf("%s: computes %v", protocol, h.computes), h.computes+h.waits
			if h.waits > 0 {
				title += fmt.Sprintf(" and waits %v", h.waits)
			}
			spec := service.Spec{GRPC: protocol == "gRPC", Rounds: int(speed * h.computes.Seconds()), Sleep: h.waits}
			size := runtime.GOMAXPROCS(0) * int(own/h.computes)
			trials = append(trials, trial{
				title: title, workload: workload{spec, size}, clients: 3 * size,
				settle: 2 * time.Second, goodput: 0.75, p99: 4*own + 50*ms, refusal: patience,
			})
		}
	}
	return trials
}

// roundsEachSecond takes the best of many short timings, since whatever else runs can only slow one.
func roundsEachSecond() (speed float64) {
	const rounds = 500_000
	for range 50 {
		start := time.Now()
		service.Compute(rounds)
		speed = max(speed, rounds/time.Since(start).Seconds())
	}
	return speed
}
