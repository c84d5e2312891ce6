package debugexec

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const overdueFrom = 5 * time.Second // no shorter job is called slow or stuck

// A finding says what is wrong, or was.
type finding struct {
	Level level     `json:"level"`
	Title string    `json:"title"`
	Text  string    `json:"text"`
	From  time.Time `json:"from,omitzero"` // of a past one
	To    time.Time `json:"to,omitzero"`
}

type level string

const (
	bad  level = "bad"
	warn level = "warn"
	past level = "past"
)

// findings lists what is wrong now, the worst first, and then what was wrong earlier.
func (r *reading) findings() []finding {
	lost := viewAll(harmsIn(&r.recent.names), func(h harm) finding { return h.finding(r.recent.length) })
	overdue, limited := r.overdueJobs(), r.limited()
	current := slices.Concat(overdue, r.breakers(), lost, limited, r.inCallers(), r.backlog(overdue != nil || limited != nil))
	slices.SortStableFunc(current, func(a, b finding) int { return cmp.Compare(a.Level, b.Level) })
	return append(append([]finding{}, current...), pastFindings(r.history, r.time)...)
}

func found(l level, title, format string, args ...any) []finding {
	return []finding{{Level: l, Title: title, Text: fmt.Sprintf(format, args...)}}
}

func (r *reading) waiting() int { return r.stats.Queued + r.stats.Blocked }

// overdue reports whether a job has run much longer than others of its name.
func (r *reading) overdue(j executor.RunningJob) bool {
	switch {
	case j.Elapsed < overdueFrom:
		return false
	case j.Stream || j.Parked: // these may take as long as they like, unless they keep others waiting
		return j.Worker != 0 && r.waiting() > 0
	}
	allowed := overdueFrom
	if usual := r.whole.names.rows[keyOf(j.Name)]; usual != nil {
		allowed = max(allowed, 2*usual.run.quantile(0.99))
	}
	return j.Elapsed-j.Job.Parked() >= allowed
}

func (r *reading) overdueJobs() []finding {
	jobs := filter(r.jobs, r.overdue)
	if len(jobs) == 0 {
		return nil
	}
	text := fmt.Sprintf("%s: %s %s.", namesOf(jobs),
		plural(len(jobs), "1 job has run for", number(len(jobs))+" jobs have run for up to"), roughly(jobs[0].Elapsed))
	if r.waiting() > 0 {
		text += " " + jobsAre(r.waiting(), "waiting.")
	}
	workers := map[int]bool{} // a job shares its Worker with the one that it waits for
	for _, job := range jobs {
		workers[job.Worker] = true
	}
	delete(workers, 0)
	switch everyWorker := len(workers) >= r.limits.Max; {
	case everyWorker && r.sized:
		return found(bad, "Every Worker is stuck", "%s", text)
	case everyWorker && r.waiting() > 0: // with no size, requests need no Worker
		return found(bad, "Background jobs are stuck", "%s", text)
	case slices.ContainsFunc(r.concurrencyLimits, func(l executor.ConcurrencyLimit) bool { return fills(jobs, l) }):
		return found(bad, "Jobs are stuck", "%s", text)
	}
	return found(warn, "Running for long", "%s", text)
}

func fills(jobs []executor.RunningJob, l executor.ConcurrencyLimit) bool {
	return count(jobs, func(j executor.RunningJob) bool { return l.All || j.Name == l.Job }) >= l.Value
}

func (r *reading) breakers() (findings []finding) {
	for _, state := range []struct {
		name, meaning string
		level         level
	}{
		{"open", "calls are refused without being tried", bad},
		{"half-open", "calls failed, and are mostly refused until a trial succeeds", warn},
	} {
		breakers := filter(r.gauges, func(g executor.Gauge) bool { return g.Name == "breaker.state" && g.Text == state.name })
		if len(breakers) == 0 {
			continue
		}
		title := plural(len(breakers), "Breaker ", number(len(breakers))+" breakers ") + state.name
		keys := listOf(breakers, func(g executor.Gauge) string { return quote(cmp.Or(g.Key, g.Layer)) })
		findings = append(findings, found(state.level, title, "%s: %s.", keys, state.meaning)...)
	}
	return findings
}

func (r *reading) limited() []finding {
	if len(r.concurrencyLimits) == 0 {
		return nil
	}
	return found(warn, "Limited", "%s.", listOf(r.concurrencyLimits, func(l executor.ConcurrencyLimit) string {
		who := quote(l.Job)
		if l.All {
			who = "The whole executor"
		}
		return fmt.Sprintf("%s may run %s at once (%s)", who, jobs(l.Value), l.Reason)
	}))
}

func (r *reading) inCallers() []finding {
	n := r.recent.names.total().inCaller + uint64(count(r.jobs, func(j executor.RunningJob) bool { return j.InCaller }))
	if n == 0 {
		return nil
	}
	return found(warn, "Running in callers", "The pool was full, so in the last %s callers ran %s themselves.", roughly(r.recent.length), jobs(n))
}

// backlog leaves out a standing queue that another finding has explained.
func (r *reading) backlog(explained bool) (findings []finding) {
	queued := r.stats.Queued
	switch standing := r.queueStanding(); {
	case r.paused:
		findings = found(warn, "Paused", "No job will start until Resume is called. %s", jobsAre(queued, "waiting."))
	case queued > 0 && queued >= r.limits.Queue:
		findings = found(warn, "Queue full", "%s", jobsAre(queued, "waiting, and there is no room for more."))
	case queued > 0 && standing >= overdueFrom && !explained:
		findings = found(warn, "Backlog", "The queue has not been seen empty for %s. %s", roughly(standing), jobsAre(queued, "waiting."))
	}
	if r.stats.Blocked > 0 {
		findings = append(findings, found(warn, "Submitters blocked", "%s", jobsAre(r.stats.Blocked, "waiting to be let in."))...)
	}
	return findings
}

// queueStanding returns for how long every sample has found jobs in the queue.
func (r *reading) queueStanding() time.Duration {
	since := r.time
	for _, s := range slices.Backward(r.history) {
		if s.Queued == 0 {
			break
		}
		since = s.Time
	}
	return r.time.Sub(since)
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
