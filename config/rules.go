package config

import (
	"cmp"
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/policies"
)

const (
	defaultAttempts    = 3
	defaultFailureRate = 0.5
	defaultMinCalls    = 20
)

// A rule is what the policies are told about one job name or tenant, with no gaps left.
type rule struct {
	priority    *int
	rate        rate.Limit
	burst       int
	bulkhead    int // 0: none
	attempts    int
	failureRate float64 // 0: no breaker
	minCalls    int
	force       policies.Force
	timeout     time.Duration // 0: none
}

func newRule(j Job) *rule {
	r := &rule{priority: j.Priority, rate: rate.Inf, bulkhead: valueOf(j.Bulkhead), attempts: 1, timeout: valueOf(j.Timeout)}
	if perSecond := valueOf(j.Rate); perSecond > 0 {
		r.rate, r.burst = rate.Limit(perSecond), cmp.Or(j.Burst, int(math.Ceil(perSecond)))
	}
	if j.Retry != nil {
		r.attempts = cmp.Or(j.Retry.Attempts, defaultAttempts)
	}
	if b := j.Breaker; b == nil || b.Off {
		r.force = policies.ForcedClosed // so that one which was open when it was removed does not show as open
	} else {
		r.failureRate, r.minCalls = cmp.Or(b.FailureRate, defaultFailureRate), cmp.Or(b.MinCalls, defaultMinCalls)
		r.force = forces[b.Force]
	}
	return r
}

var forces = map[Force]policies.Force{ForceOpen: policies.ForcedOpen, ForceClosed: policies.ForcedClosed}

func valueOf[T any](setting *T) (value T) {
	if setting != nil {
		value = *setting
	}
	return value
}

// A table holds the rules of all job names, or of all tenants.
type table struct {
	listed map[string]*rule
	others *rule
}

func newTable(entries map[string]Job) table {
	t := table{listed: make(map[string]*rule, len(entries)), others: newRule(entries[everyOther])}
	for key, entry := range entries {
		t.listed[key] = newRule(entry.over(entries[everyOther]))
	}
	return t
}

func (t *table) of(key string) *rule {
	if r, ok := t.listed[key]; ok {
		return r
	}
	return t.others
}

// rules are one version of the settings, in the form that jobs read. They never change.
type rules struct{ jobs, tenants table }

func newRules(s Settings) *rules {
	r := &rules{newTable(s.Jobs), newTable(asJobs(s.Tenants))}
	if _, ok := s.Tenants[""]; !ok {
		r.tenants.listed[""] = newRule(Job{}) // or all the work of no tenant would share one tenant's quota
	}
	return r
}
