// Command adaptive puts policies.AdaptiveLimit and failsafe-go's adaptive limiter in front of a
// simulated dependency whose capacity falls to a quarter and returns, and prints how much each gets
// through and how fast. It runs on the real clock, one limiter after another.
//
//	go run ./adaptive [-shape queue] [-length 30s]
//
// The tests of this package run on a simulated clock. One compares the limiters on every shape of
// dependency, and the other is the search that chose failsafe-go's settings:
//
//	go test ./adaptive -v -run Shapes -simulate
//	go test ./adaptive -v -run Search -simulate
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/penstock-go/penstock/internal/simload"
)

const (
	capacity      = 40
	latency       = 20 * time.Millisecond
	defaultLength = 30 * time.Second
)

func main() {
	log.SetFlags(0)
	shape := flag.String("shape", "queue", "the kind of dependency")
	length := flag.Duration("length", defaultLength, "how long each limiter runs")
	flag.Parse()
	if *length < time.Second {
		log.Fatalf("-length is %v; it must be at least 1s", *length)
	}
	scenarios := simload.Scenarios(capacity, latency, *length)
	var shapes []string
	for _, s := range scenarios {
		shapes = append(shapes, s.Name)
	}
	chosen := slices.Index(shapes, *shape)
	if chosen < 0 {
		log.Fatalf("-shape is %q; it must be one of %q", *shape, shapes)
	}

	fmt.Printf("Dependency %q: capacity %d, latency %v, offered 1.5x its full capacity for %v.\n\n", *shape, capacity, latency, *length)
	fmt.Println("| Limiter | Goodput, of the possible | p99, of the unloaded |\n| --- | --- | --- |")
	for _, c := range contenders() {
		r, err := c.run(scenarios[chosen], 1)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("| %s | %.1f%% | %.1fx |\n", c.name, 100*r.Goodput, r.P99)
	}
}
