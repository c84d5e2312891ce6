package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/penstock-go/penstock/internal/loadtest"
)

// A score sums up one entry's draws of one kind.
type score struct {
	met, draws    int
	miss          float64
	median, worst figures // of each figure by itself
}

// figures are the worst among a draw's checks.
type figures struct{ share, p99, refusal float64 }

func scoreOf(results []loadtest.Result) (s score) {
	var shares, p99s, refusals []float64
	for _, r := range results {
		f := figures{share: 1}
		for _, check := range r {
			f = figures{min(f.share, check.Share), max(f.p99, check.P99), max(f.refusal, check.Refusal)}
		}
		shares, p99s, refusals = append(shares, f.share), append(p99s, f.p99), append(refusals, f.refusal)
		s.draws++
		if s.miss += r.Miss(); r.Met() {
			s.met++
		}
	}
	if s.draws > 0 {
		s.median = figures{median(shares), median(p99s), median(refusals)}
		s.worst = figures{slices.Min(shares), slices.Max(p99s), slices.Max(refusals)}
	}
	return s
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// percent rounds down, so that a figure under its goal never looks as if it had reached it.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", math.Floor(100*share+1e-9)) }

// String leaves out a p99 that is of next to no requests.
func (f figures) String() string {
	switch {
	case f.share < 0.01 || f.p99 == 0:
		return percent(f.share)
	case f.p99 < 10:
		return fmt.Sprintf("%s, %.1fx", percent(f.share), f.p99)
	}
	return fmt.Sprintf("%s, %.0fx", percent(f.share), f.p99)
}

func (c *contest) score(e entry, kind loadtest.Kind) score {
	var results []loadtest.Result
	for _, seed := range c.seeds {
		if r := c.result(e, kind.Draw(seed)); r != nil {
			results = append(results, r)
		}
	}
	return scoreOf(results)
}

// best returns the contender with the setting that does best on some kinds.
func (c *contest) best(contender string, kinds ...loadtest.Kind) entry {
	settings := slices.DeleteFunc(slices.Clone(c.entries), func(e entry) bool { return e.contender != contender })
	return slices.MinFunc(settings, func(x, y entry) int {
		a, b := c.total(x, kinds), c.total(y, kinds)
		return cmp.Or(cmp.Compare(b.met, a.met), cmp.Compare(a.miss, b.miss))
	})
}

func (c *contest) total(e entry, kinds []loadtest.Kind) (sum score) {
	for _, kind := range kinds {
		sum.add(c.score(e, kind))
	}
	return sum
}

// add counts in the draws of another kind, whose figures are not comparable.
func (s *score) add(other score) {
	s.met, s.draws, s.miss = s.met+other.met, s.draws+other.draws, s.miss+other.miss
}

func (s score) tally() string { return fmt.Sprintf("%d of %d", s.met, s.draws) }

// present returns those of the contenders that took part.
func (c *contest) present(contenders ...string) []string {
	return slices.DeleteFunc(contenders, func(name string) bool {
		return !slices.ContainsFunc(c.entries, func(e entry) bool { return e.contender == name })
	})
}

func (c *contest) kindsOf(group loadtest.Group) []loadtest.Kind {
	return slices.DeleteFunc(slices.Clone(c.kinds), func(k loadtest.Kind) bool { return k.Group != group })
}
