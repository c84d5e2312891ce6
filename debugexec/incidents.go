package debugexec

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const maxIncidents = 3

// An incident is one kind of trouble that goes on with no long pause. Kinds are kept apart, so that
// one which lasts does not hide one which is over.
type incident struct {
	kind
	from, to         time.Time
	jobs, victimJobs uint64
}

// The zero kind is a stall, in which jobs wait and none finishes.
type kind struct {
	loss   *loss
	victim string // the worst hit
}

// pastFindings returns the largest incidents that are over, the latest first.
func pastFindings(history []sample, now time.Time) []finding {
	all := incidentsIn(history)
	slices.SortStableFunc(all, func(a, b *incident) int { return cmp.Compare(b.jobs, a.jobs) })
	var shown []*incident
	for rank, i := range all {
		if len(shown) < maxIncidents && i.over(now) && !slices.ContainsFunc(all[:rank], i.partOf) {
			shown = append(shown, i)
		}
	}
	slices.SortStableFunc(shown, func(a, b *incident) int { return b.to.Compare(a.to) })
	return viewAll(shown, (*incident).finding)
}

func incidentsIn(history []sample) (all []*incident) {
	latest := map[kind]*incident{}
	extend := func(k kind, to time.Time) *incident {
		i := latest[k]
		if i == nil || to.Sub(i.to) >= k.pause() {
			i = &incident{kind: k, from: to.Add(-sampleInterval)}
			latest[k], all = i, append(all, i)
		}
		i.to = to
		return i
	}
	for _, s := range history {
		for _, h := range s.harms {
			i := extend(kind{h.loss, h.victims[0].label}, s.Time)
			i.jobs += h.jobs
			i.victimJobs += h.victims[0].jobs
		}
		if waiting := uint64(s.Queued + s.Blocked); waiting > 0 && s.Outcomes.ran() == 0 {
			i := extend(kind{}, s.Time)
			i.jobs = max(i.jobs, waiting)
		}
	}
	return slices.DeleteFunc(all, func(i *incident) bool { return i.loss == nil && i.to.Sub(i.from) < overdueFrom })
}

// pause is how long trouble must stay away to be over. Until then a loss is a current finding.
func (k kind) pause() time.Duration {
	if k.loss == nil {
		return 2 * sampleInterval
	}
	return recentLength
}

func (i *incident) over(now time.Time) bool { return now.Sub(i.to) >= i.pause() }

// partOf reports whether i is a side effect of a much larger incident, such as the first few
// cancellations of an overload.
func (i *incident) partOf(larger *incident) bool {
	return i.victim == larger.victim && 5*i.jobs <= larger.jobs &&
		larger.from.Sub(i.to) < recentLength && i.from.Sub(larger.to) < recentLength
}

func (i *incident) finding() finding {
	f := finding{Level: past, From: i.from, To: i.to}
	switch {
	case i.loss == nil:
		f.Title, f.Text = "Stall", fmt.Sprintf("No job finished, while up to %s waited.", jobs(i.jobs))
	case i.victimJobs == i.jobs:
		f.Title, f.Text = i.loss.title, fmt.Sprintf("%s of %s %s.", jobs(i.jobs), i.victim, i.loss.verb)
	default:
		f.Title, f.Text = i.loss.title, fmt.Sprintf("%s %s, %s of them from %s.", jobs(i.jobs), i.loss.verb, number(i.victimJobs), i.victim)
	}
	return f
}
