package loadtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A Goal is what must hold for some of a scenario's requests.
type Goal int

// The goals.
const (
	Unharmed  Goal = iota // 99% of healthy requests are served, with a p99 within 1.5 times the bare server's
	Spared                // 99% are served
	Protected             // 93% of the possible goodput, a p99 within 3 times the unloaded one, and refusals within 0.6 s
)

// A bound of 0 is none.
var bounds = [...]Figure{
	Unharmed:  {Share: 0.99, P99: 1.5},
	Spared:    {Share: 0.99},
	Protected: {Share: 0.93, P99: 3, Refusal: 0.6},
}

// A check holds to a goal the requests of some flows that arrive within a window.
type check struct {
	label    string
	goal     Goal
	from, to seconds
	flows    []*flow
	capacity float64 // for Protected: how many calls the dependency can serve at once
}

func (s *scenario) expect(goal Goal, from seconds, f *flow) {
	s.checks = append(s.checks, check{label: f.name, goal: goal, from: from, to: s.length, flows: []*flow{f}})
}

// A Figure is the outcome of one check.
type Figure struct {
	Label string
	Goal  Goal

	// Share is of the healthy requests, and for clients that wait for answers also of the bare server's
	// throughput. For Protected it is the share of the dependency's time that went to served requests.
	Share float64
	// P99 is of the served requests, as a multiple of the bare server's. For Protected it is a multiple
	// of what the same requests would have taken with no load.
	P99 float64
	// Refusal is the p99, in seconds, of how long the others waited to be refused or to give up.
	Refusal float64
}

// Miss is 0 if the goal is met, and grows with the distance from it. Lost requests weigh the most.
func (f Figure) Miss() float64 {
	over := func(value, bound float64) float64 {
		if bound == 0 || value <= bound {
			return 0
		}
		return 1 - bound/value
	}
	b := bounds[f.Goal]
	return 10*max(0, b.Share-f.Share) + over(f.P99, b.P99) + over(f.Refusal, b.Refusal)
}

func (f Figure) String() string {
	text := fmt.Sprintf("%s %.1f%%", f.Label, 100*f.Share)
	if f.Goal != Spared {
		text += fmt.Sprintf(" %.2fx", f.P99)
	}
	if f.Goal == Protected {
		text += fmt.Sprintf(" %.2fs", f.Refusal)
	}
	if f.Miss() > 0 {
		text += "!"
	}
	return text
}

// A Result has a figure for each of a draw's checks. The first is the headline.
type Result []Figure

// Miss is 0 if every goal is met, and otherwise ranks results.
func (r Result) Miss() (miss float64) {
	for _, f := range r {
		miss += f.Miss()
	}
	return miss
}

// Met reports whether every goal is met.
func (r Result) Met() bool { return r.Miss() == 0 }

func (r Result) String() string {
	var figures []string
	for _, f := range r {
		figures = append(figures, f.String())
	}
	return strings.Join(figures, ", ")
}

func (d *Draw) judge(t *testing.T, s *scenario) (result Result) {
	for i, c := range s.checks {
		got := c.tally()
		f := Figure{Label: c.label, Goal: c.goal, Share: ratio(got.served, got.sent)}
		switch c.goal {
		case Unharmed:
			bare := d.bareTally(t, i)
			f.Share, f.P99 = min(f.Share, ratio(got.served, bare.served)), ratio(got.p99, bare.p99)
		case Protected:
			f.Share = min(1, got.useful/(c.capacity*(c.to-c.from)))
			f.P99, f.Refusal = ratio(got.p99, got.unloadedP99), got.refusalP99
		}
		result = append(result, f)
	}
	return result
}

func (d *Draw) bareTally(t *testing.T, check int) tally {
	if d.bare == nil {
		for _, c := range d.play(t, Bare(), nil).checks {
			d.bare = append(d.bare, c.tally())
		}
	}
	return d.bare[check]
}

// A tally sums up the healthy requests of a check.
type tally struct {
	sent, served                 float64
	useful                       seconds // of the dependency's time
	p99, unloadedP99, refusalP99 seconds
}

func (c check) tally() (t tally) {
	var took, unloaded, refusals []seconds
	for _, f := range c.flows {
		for _, r := range f.requests {
			if r.at < c.from || r.at >= c.to || !r.healthy() {
				continue
			}
			if t.sent++; r.ending != served {
				refusals = append(refusals, r.took)
				continue
			}
			t.served++
			t.useful += r.shared * float64(f.branches)
			took, unloaded = append(took, r.took), append(unloaded, r.own+r.shared)
		}
	}
	t.p99, t.unloadedP99, t.refusalP99 = percentile(took, 99), percentile(unloaded, 99), percentile(refusals, 99)
	return t
}

func percentile(values []seconds, p int) seconds {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)*p/100]
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return a / b
}
