// Fleet compares PublishBatch with a loop of Publish, and natsexec with a hand-written JetStream
// consumer. Then it measures how natsexec scales from one process to three. The server, on loopback
// and with its streams on disk, and each consumer are processes of their own.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"slices"
	"time"
)

// A workload is a backlog of like jobs, and how many of them a process runs at once.
type workload struct {
	jobs, workers int
	sleep         time.Duration
}

// noSize is the workers of a default pool, which runs GOMAXPROCS jobs at once.
const noSize = 0

func (w workload) String() string {
	if w.workers == noSize {
		return fmt.Sprintf("%d jobs that sleep %v, on a pool with no size", w.jobs, w.sleep)
	}
	return fmt.Sprintf("%d jobs that sleep %v, %d at once in a process", w.jobs, w.sleep, w.workers)
}

// A team is some processes that consume in one way.
type team struct {
	consumer  string
	processes int
}

func main() {
	rounds := flag.Int("rounds", 9, "how many times to measure each team")
	consumer := flag.String("consumer", "", "run as one of the benchmark's own consumer processes")
	url := flag.String("url", "", "with -consumer: the server")
	workers := flag.Int("workers", 1, "with -consumer: how many jobs to run at once")
	sleep := flag.Duration("sleep", 0, "with -consumer: how long a job sleeps")
	flag.Parse()

	var err error
	switch {
	case *consumer != "":
		err = serve(*consumer, *url, workload{workers: *workers, sleep: *sleep})
	case *rounds < 1:
		err = fmt.Errorf("-rounds is %d; it must be at least 1", *rounds)
	default:
		err = run(*rounds)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(rounds int) error {
	b, err := newBench()
	if err != nil {
		return err
	}
	defer b.close()
	if err := b.comparePublishing(20_000, rounds); err != nil {
		return err
	}
	rivals := []team{{byHand, 1}, {penstock, 1}}
	for _, contest := range []struct {
		workload
		teams []team
	}{
		{workload{jobs: 80_000, workers: 16}, rivals},
		{workload{jobs: 80_000, workers: noSize}, rivals},
		{workload{jobs: 6_000, workers: 16, sleep: time.Millisecond}, rivals},
		{workload{jobs: 960, workers: 16, sleep: 20 * time.Millisecond}, []team{{penstock, 1}, {penstock, 2}, {penstock, 3}}},
	} {
		if err := b.compare(contest.workload, contest.teams, rounds); err != nil {
			return err
		}
	}
	return nil
}

// compare interleaves the teams, and prints their medians and how each stands to the first.
func (b *bench) compare(w workload, teams []team, rounds int) error {
	samples := make([][]sample, len(teams))
	for round := range rounds {
		for turn := range teams {
			i := (round + turn) % len(teams)
			s, err := b.measure(w, teams[i])
			if err != nil {
				return err
			}
			samples[i] = append(samples[i], s)
		}
	}
	fmt.Printf("%v; medians of %d\n%-14s %9s %9s %6s %11s %11s\n", w, rounds, "consumer", "processes", "jobs/s", "ratio", "CPU µs/job", "allocs/job")
	rate := func(s sample) float64 { return float64(w.jobs) / s.wall.Seconds() }
	for i, t := range teams {
		fmt.Printf("%-14s %9d %9.0f %6.2f %11.1f %11.1f\n", t.consumer, t.processes,
			median(samples[i], rate), median(samples[i], rate)/median(samples[0], rate),
			median(samples[i], func(s sample) float64 { return float64(s.cpu.Microseconds()) / float64(w.jobs) }),
			median(samples[i], func(s sample) float64 { return float64(s.allocs) / float64(w.jobs) }))
	}
	fmt.Println()
	return nil
}

func median(samples []sample, of func(sample) float64) float64 {
	sorted := slices.SortedFunc(slices.Values(samples), func(a, b sample) int { return cmp.Compare(of(a), of(b)) })
	return (of(sorted[(len(sorted)-1)/2]) + of(sorted[len(sorted)/2])) / 2
}
