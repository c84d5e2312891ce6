// Package loadtest plays kinds of load against a wrapped service, in virtual time, and judges the
// outcome. A healthy service must lose nothing to its wrapper, and an overloaded one must stay busy
// with useful work, answer quickly and refuse promptly.
//
// A kind draws its rates, latencies and capacities from a seed. Every contender then meets the same
// requests, and is told only their route, tenant and priority.
package loadtest

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
)

// FirstHeldBackSeed is where the seeds for reports begin. Tune only on those below it.
const FirstHeldBackSeed = 1000

// A Group is a set of kinds that are reported together.
type Group string

// The groups.
const (
	DoNoHarm     Group = "harm"
	Protect      Group = "protect"
	MoreHealthy  Group = "more-harm"
	MoreOverload Group = "more-protect"
)

// A Kind is a family of loads, which differ in their numbers.
type Kind struct {
	Group Group
	Name  string // a few hyphenated words
	Title string
	build func(*scenario)
}

// Kinds returns the kinds whose "group/name" matches pattern.
func Kinds(pattern *regexp.Regexp) []Kind {
	return slices.DeleteFunc(slices.Concat(healthyKinds, overloadKinds, moreHealthyKinds, moreOverloadKinds), func(k Kind) bool {
		return !pattern.MatchString(k.String())
	})
}

func (k Kind) String() string { return string(k.Group) + "/" + k.Name }

// A Draw is one load of a kind.
type Draw struct {
	Kind
	Seed uint64
	bare []tally // for each check; played when first needed
}

// Draw returns the load that seed gives.
func (k Kind) Draw(seed uint64) *Draw { return &Draw{Kind: k, Seed: seed} }

// Numbers lists what the seed chose.
func (d *Draw) Numbers() string { return strings.Join(d.scenario().drawn, " ") }

// Requests is about how many the load has, which decides what a run costs.
func (d *Draw) Requests() int {
	s, requests := d.scenario(), 0.0
	for _, f := range s.flows {
		for i, step := range f.rates {
			requests += step.rate * (f.endOfStep(i, s.length) - step.from) * float64(f.branches)
		}
		requests += ratio(float64(f.clients)*s.length, f.pause)
	}
	return int(requests)
}

// Capacity is how many calls at once the overloaded dependency can serve for each replica, which no
// contender is told. It is 0 for a healthy kind.
func (d *Draw) Capacity() float64 {
	s := d.scenario()
	return s.checks[0].capacity / float64(len(s.replicas))
}

// Suits reports whether c can carry this load. A client has no handler to stream or fan out from.
func (d *Draw) Suits(c Contender) bool {
	return !c.clientSide || !slices.ContainsFunc(d.scenario().flows, func(f *flow) bool { return f.style != plain })
}

// Play runs the load against c, in a synctest bubble of its own, and judges it.
func (d *Draw) Play(t *testing.T, c Contender) Result { return d.judge(t, d.play(t, c, nil)) }

func (d *Draw) play(t *testing.T, c Contender, line *timeline) *scenario {
	s := d.scenario()
	synctest.Test(t, func(*testing.T) { newRun(s, c).play(line) })
	return s
}

// Seeds reads a list such as "1-5,9".
func Seeds(list string) (seeds []uint64, err error) {
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("seeds: %q is not a number up to 65535, or a range such as 1-5", part)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}

// Main gives a program the *testing.T that synctest needs, and exits with the status that f returns.
// The program must have parsed its flags.
func Main(f func(*testing.T) (status int)) {
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "load", F: func(t *testing.T) { os.Exit(f(t)) }}}, nil, nil)
}
