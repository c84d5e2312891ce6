package debugexec

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const maxIncidents = 4

// An incident is trouble of one kind, with no pause as long as recentLength. Kinds are kept apart,
// so that one which goes on does not hide one which is over.
type incident struct {
	from, to time.Time
	loss     *loss // nil for a stall: jobs waited and none finished
	jobs     uint64
	victims  map[string]uint64
}

// pastFindings returns the largest incidents that are over, the latest first.
func pastFindings(history []sample, now time.Time) []finding {
	over := filter(incidentsIn(history), func(i *incident) bool {
		if i.loss == nil {
			return i.lasted() && now.Sub(i.to) > 2*sampleInterval
		}
		return now.Sub(i.to) >= recentLength // until then it is a current finding
	})
	slices.SortStableFunc(over, func(a, b *incident) int { return cmp.Compare(b.jobs, a.jobs) })
	over = first(over, maxIncidents)
	slices.SortStableFunc(over, func(a, b *incident) int { return b.to.Compare(a.to) })
	return viewAll(over, (*incident).finding)
}

func incidentsIn(history []sample) (all []*incident) {
	latest := map[*loss]*incident{}
	extend := func(l *loss, s *sample, pause time.Duration) *incident {
		i := latest[l]
		if i == nil || s.Time.Sub(i.to) >= pause {
			i = &incident{from: s.Time.Add(-sampleInterval), loss: l, victims: map[string]uint64{}}
			latest[l], all = i, append(all, i)
		}
		i.to = s.Time
		return i
	}
	for _, s := range history {
		for _, h := range s.harms {
			i := extend(h.loss, &s, recentLength)
			i.jobs += h.jobs
			i.victims[h.victims[0].label] += h.victims[0].jobs
		}
		if waiting := uint64(s.Queued + s.Blocked); waiting > 0 && s.Outcomes.ran() == 0 {
			i := extend(nil, &s, 2*sampleInterval)
			i.jobs = max(i.jobs, waiting)
		}
	}
	return all
}

func (i *incident) lasted() bool { return i.to.Sub(i.from) >= overdueFrom }

func (i *incident) finding() finding {
	f := finding{Level: past, From: i.from, To: i.to}
	if i.loss == nil {
		f.Title, f.Text = "Stall", fmt.Sprintf("No job finished, while up to %s waited.", jobs(i.jobs))
		return f
	}
	f.Title, f.Text = i.loss.title, jobs(i.jobs)+" "+i.loss.verb+i.mostly()+"."
	return f
}

// mostly names the victim, if any, that lost over half of the jobs.
func (i *incident) mostly() string {
	for label, lost := range i.victims {
		if lost == i.jobs {
			return ": " + label
		} else if 2*lost > i.jobs {
			return ": mostly " + label
		}
	}
	return ""
}
