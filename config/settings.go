package config

import (
	"cmp"
	"time"
)

// everyOther is the key of the entry that all job names, or all tenants, start from.
const everyOther = "*"

// Settings are what a settings file holds. They can also be written in Go, or be a field of your
// own configuration struct, read by encoding/json or by any go-yaml version.
//
// Everything is optional. In a [Job] or a [Tenant], a zero field takes its value from the entry "*",
// and a pointer to a zero Timeout, Bulkhead or Rate switches it off, as the word "off" does in a file.
type Settings struct {
	Name    string            // name: the executor's; it cannot change while the pool runs
	Workers int               // workers: a fixed size; 0 leaves it to New's options, which by default name none
	Queue   *int              // queue: how many jobs may wait
	Jobs    map[string]Job    // jobs: by job name
	Tenants map[string]Tenant // tenants: jobs with no tenant are limited only if there is an entry ""
}

// A Job holds the settings of one job name. Each name has its own breaker, bulkhead and rate, even
// if their settings come from "*".
type Job struct {
	Timeout  *time.Duration // timeout: of each attempt
	Priority *int           // priority: replaces the one that the job was submitted with
	Retry    *Retry         // retry
	Breaker  *Breaker       // breaker
	Bulkhead *int           // bulkhead: jobs queued or running
	Rate     *float64       // rate: jobs a second
	Burst    int            // burst: jobs at once; by default one second's worth
}

// A Tenant holds the settings of one tenant, which mean what a [Job]'s do. Each tenant has its own
// bulkhead and rate, even if their settings come from "*". What a task submits to its own pool, for
// its own tenant, is part of a job that has been paid for, and does not count toward the rate.
type Tenant struct {
	Bulkhead *int     // bulkhead
	Rate     *float64 // rate
	Burst    int      // burst
}

// Retry holds the settings of [policies.Retry], whose backoff and budget are the default ones.
type Retry struct {
	Attempts int // attempts: in all, so 1 is "off"; by default 3
}

// Breaker holds the settings of [policies.CircuitBreaker]. It counts the attempts of the last ten
// seconds, and stays open for five.
type Breaker struct {
	FailureRate float64 // failure_rate: the share of failures that opens it; by default 0.5
	MinCalls    int     // min_calls: how many attempts it must have counted first; by default 20
	Force       Force   // force
	Off         bool    // no breaker, as the word "off" says in a file
}

// A Force overrules a breaker.
type Force string

// The values of a breaker's "force".
const (
	ForceOpen   Force = "open"   // refuse every job
	ForceClosed Force = "closed" // refuse none
	ForceOff    Force = off      // go by the failures, even if "*" is forced
)

// over returns j with its gaps filled from base.
func (j Job) over(base Job) Job {
	return Job{
		Timeout:  cmp.Or(j.Timeout, base.Timeout),
		Priority: cmp.Or(j.Priority, base.Priority),
		Retry:    j.Retry.over(base.Retry),
		Breaker:  j.Breaker.over(base.Breaker),
		Bulkhead: cmp.Or(j.Bulkhead, base.Bulkhead),
		Rate:     cmp.Or(j.Rate, base.Rate),
		Burst:    cmp.Or(j.Burst, base.Burst),
	}
}

// asJobs returns the tenants' settings as those of jobs, of which they are a part.
func asJobs(tenants map[string]Tenant) map[string]Job {
	jobs := make(map[string]Job, len(tenants))
	for name, t := range tenants {
		jobs[name] = Job{Bulkhead: t.Bulkhead, Rate: t.Rate, Burst: t.Burst}
	}
	return jobs
}

func (r *Retry) over(base *Retry) *Retry {
	if r == nil || base == nil {
		return cmp.Or(r, base)
	}
	return &Retry{cmp.Or(r.Attempts, base.Attempts)}
}

func (b *Breaker) over(base *Breaker) *Breaker {
	if b == nil || base == nil {
		return cmp.Or(b, base)
	}
	return &Breaker{cmp.Or(b.FailureRate, base.FailureRate), cmp.Or(b.MinCalls, base.MinCalls), cmp.Or(b.Force, base.Force), b.Off}
}
