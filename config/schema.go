package config

import "strings"

const (
	maxWorkers = 1_000_000
	maxCount   = 1_000_000_000

	orElseOff = `, or "off"`
)

// The keys of a settings file, and what each accepts.
var (
	fileCodec = section("workers: 32", func(s *Settings) []field {
		return []field{
			bind("name", &s.Name, nameCodec),
			bind("workers", &s.Workers, workersCodec),
			bind("queue", &s.Queue, optional(whole(0, maxCount, ""))),
			bindEntries("jobs", &s.Jobs, jobCodec),
			bindEntries("tenants", &s.Tenants, tenantCodec),
		}
	})
	jobCodec = section("timeout: 2s", func(j *Job) []field {
		return append([]field{
			bind("timeout", &j.Timeout, timeoutCodec),
			bind("priority", &j.Priority, priorityCodec),
			bind("retry", &j.Retry, retryCodec),
			bind("breaker", &j.Breaker, breakerCodec),
		}, quotaFields(&j.Bulkhead, &j.Rate, &j.Burst)...)
	})
	tenantCodec = section("rate: 100", func(t *Tenant) []field { return quotaFields(&t.Bulkhead, &t.Rate, &t.Burst) })

	retryCodec = orOff(section("{attempts: 3}", func(r *Retry) []field {
		return []field{bind("attempts", &r.Attempts, countCodec)}
	}), Retry{Attempts: 1}, func(r Retry) bool { return r.Attempts == 1 })
	breakerCodec = orOff(section("{failure_rate: 0.5}", func(b *Breaker) []field {
		return []field{
			bind("failure_rate", &b.FailureRate, shareCodec),
			bind("min_calls", &b.MinCalls, countCodec),
			bind("force", &b.Force, forceCodec),
		}
	}), Breaker{Off: true}, func(b Breaker) bool { return b.Off })

	nameCodec     = scalar(text, "a name", func(s string) (string, bool) { return s, s != "" })
	workersCodec  = whole(1, maxWorkers, "; leave the key out to have no size")
	countCodec    = whole(1, maxCount, "")
	priorityCodec = optional(whole(-maxCount, maxCount, ""))
	shareCodec    = positive(1, " (0.5 is half)")
	timeoutCodec  = zeroIsOff(duration(orElseOff))
	bulkheadCodec = zeroIsOff(whole(1, maxCount, orElseOff))
	rateCodec     = zeroIsOff(positive(maxCount, " (jobs a second)"+orElseOff))
	forceCodec    = scalar(text, `"open", "closed" or "off"`, func(s string) (Force, bool) {
		if isOff(s) {
			return ForceOff, true
		}
		force := Force(strings.ToLower(s))
		return force, force == ForceOpen || force == ForceClosed
	})
)

func quotaFields(bulkhead **int, rate **float64, burst *int) []field {
	return []field{
		bind("bulkhead", bulkhead, bulkheadCodec),
		bind("rate", rate, rateCodec),
		bind("burst", burst, countCodec),
	}
}

// read returns the settings that v holds, or everything that is wrong with them.
func read(v value) (Settings, error) {
	var faults []fault
	file := place{value: v, found: &faults}
	s := fileCodec.read(file)
	if len(faults) == 0 {
		checkBursts(file.at("jobs"), s.Jobs)
		checkBursts(file.at("tenants"), asJobs(s.Tenants))
	}
	if err := joinFaults(faults); err != nil {
		return Settings{}, err
	}
	return s, nil
}

// checkBursts finds each burst that would have no effect.
func checkBursts(p place, entries map[string]Job) {
	for name, own := range entries {
		if name != everyOther && own.Burst > 0 && own.over(entries[everyOther]).Rate == nil {
			p.at(name).at("burst").fail(`it needs a rate, here or in "*"`)
		}
	}
}
