// Command play judges Penstock on seeded loads in virtual time, and prints a line for each draw.
//
//	go run ./internal/loadtest/play                                # every kind, three seeds
//	go run ./internal/loadtest/play -kinds ^protect -seeds 1-20 -misses
//	go run ./internal/loadtest/play -kinds /tenants -seeds 7 -timeline 250ms
//
// A figure is the share served or the goodput, then the p99 as a multiple of its reference, then in
// overload the p99 of refusals. One that misses its goal ends in "!", and the exit status is then 1.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/loadtest"
	"github.com/penstock-go/penstock/policies"
)

var (
	kinds    = flag.String("kinds", "", "a regular expression for group/name; the groups are harm, protect, more-harm and more-protect")
	seeds    = flag.String("seeds", "1-3", "such as 1-5,9; those from 1000 are held back for reports")
	driver   = flag.String("driver", "http", fmt.Sprint("one of ", loadtest.Drivers()))
	bare     = flag.Bool("bare", false, "use no executor")
	fixed    = flag.Int("fixed", 0, "give the executor this size")
	adaptive = flag.Int("adaptive", 0, "add AdaptiveLimit, from 4 up to this size")
	misses   = flag.Bool("misses", false, "print only the draws that miss a goal")
	timeline = flag.Duration("timeline", 0, "print each run in steps of this length")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	pattern, err := regexp.Compile(*kinds)
	if err != nil {
		log.Fatal(err)
	}
	chosen := loadtest.Kinds(pattern)
	seeds, err := loadtest.Seeds(*seeds)
	switch {
	case err != nil:
		log.Fatal(err)
	case len(chosen) == 0:
		log.Fatalf("no kind matches %q", *kinds)
	case !slices.Contains(loadtest.Drivers(), loadtest.Driver(*driver)):
		log.Fatalf("-driver is %q; it must be one of %v", *driver, loadtest.Drivers())
	}
	debug.SetGCPercent(800) // a run makes much garbage and keeps little
	loadtest.Main(func(t *testing.T) int { return play(t, chosen, seeds) })
}

func contender() loadtest.Contender {
	if *bare {
		return loadtest.Bare()
	}
	return loadtest.Penstock(loadtest.Driver(*driver), func() (opts []executor.Option) {
		if *fixed > 0 {
			opts = append(opts, executor.Fixed(*fixed))
		}
		if *adaptive > 0 {
			opts = append(opts, executor.WithMiddleware(policies.AdaptiveLimit(min(4, *adaptive), *adaptive)))
		}
		return opts
	})
}

func play(t *testing.T, kinds []loadtest.Kind, seeds []uint64) (status int) {
	c, played, met := contender(), 0, 0
	var missed []string
	for _, kind := range kinds {
		before := played - met
		for _, seed := range seeds {
			if d := kind.Draw(seed); d.Suits(c) {
				if played++; playDraw(t, d, c) {
					met++
				}
			}
		}
		if n := played - met - before; n > 0 {
			missed = append(missed, fmt.Sprintf("%s:%d", kind.Name, n))
		}
	}
	fmt.Printf("%d of %d draws met their goals; missed %v\n", met, played, missed)
	return min(1, played-met)
}

func playDraw(t *testing.T, d *loadtest.Draw, c loadtest.Contender) (met bool) {
	var result loadtest.Result
	if *timeline > 0 {
		result = d.Trace(t, c, *timeline, os.Stdout)
	} else {
		result = d.Play(t, c)
	}
	verdict := "MISS"
	if result.Met() {
		verdict = "ok"
	}
	if !result.Met() || !*misses {
		fmt.Printf("%-4s %-15s %-3d %-30v | %s\n", verdict, d.Name, d.Seed, result, d.Numbers())
	}
	return result.Met()
}
