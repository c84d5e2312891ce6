package debugexec

import (
	"fmt"
	"time"
)

// A loss is one way for jobs not to succeed.
type loss struct {
	title, verb string
	badFrom     float64 // losing this share of a name's jobs is more than a warning
	count       func(*nameTally) uint64
}

const neverBad = 2 // for refusals that are meant to happen

var losses = []*loss{
	{"Overload", "turned away", 0.05, causedBy(overload)},
	{"Panics", "panicked", 0.05, func(t *nameTally) uint64 { return t.Panicked }},
	{"Failures", "failed", 0.05, func(t *nameTally) uint64 { return t.Failed - t.byCause[callerLeft] }},
	{"Callers giving up", "canceled before starting", 0.05, func(t *nameTally) uint64 { return t.Canceled }},
	{"Cut short", "stopped by a caller that left or misbehaved", 0.5, causedBy(callerLeft)}, // as every hedge's loser is
	{"Refused by a policy", "turned away by a breaker, a bulkhead or the like", 0.05, causedBy(otherPolicy)},
	{"Over quota", "turned away for using up an allowance", neverBad, causedBy(overQuota)},
	{"Shut down", "turned away", neverBad, causedBy(shutdown)},
}

func causedBy(why cause) func(*nameTally) uint64 {
	return func(t *nameTally) uint64 { return t.byCause[why] }
}

// A harm is what one kind of loss did in some span of time.
type harm struct {
	*loss
	level   level
	jobs    uint64
	victims []victim // the worst hit first
}

// A victim has its own share, which that of the whole pool would hide.
type victim struct {
	label string
	jobs  uint64
	share float64
}

func harmsIn(names *nameTable) (harms []harm) {
	for _, l := range losses {
		h := harm{loss: l, level: warn}
		for _, name := range names.ranked(l.count) {
			h.add(quote(name), names.rows[name])
		}
		if l.count(&names.others) > 0 {
			h.add("the other names", &names.others)
		}
		if h.jobs > 0 {
			harms = append(harms, h)
		}
	}
	return harms
}

func (h *harm) add(label string, t *nameTally) {
	v := victim{label, h.count(t), float64(h.count(t)) / float64(t.ended())}
	h.victims, h.jobs = append(h.victims, v), h.jobs+v.jobs
	if v.share >= h.badFrom {
		h.level = bad
	}
}

func (h harm) finding(within time.Duration) finding {
	shares := listOf(h.victims, func(v victim) string { return percent(v.share) + " of " + v.label })
	text := fmt.Sprintf("%s %s (%s in the last %s).", shares, h.verb, jobs(h.jobs), roughly(within))
	return finding{Level: h.level, Title: h.title, Text: text}
}
