package debugexec

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	sampleInterval = time.Second
	recentLength   = 10 * time.Second // what counts as now
	historyLength  = 15 * time.Minute
)

// A recorder keeps one executor's past. While the executor has jobs, a timer takes a sample each
// second. While it has none, there is no timer and no sample.
type recorder struct {
	executor *executor.Executor
	started  time.Time
	inbox    inbox
	events   eventLog
	awake    atomic.Bool // the timer is set

	mu            sync.Mutex
	drained       time.Time // when the inbox was last emptied
	unsampled     nameTable
	recent, whole window
	sampled       outcomes // the executor's totals at the last sample
	history       []sample
}

// A sample is about one second of history: the levels at its end, and the jobs that ended in it.
type sample struct {
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
	levels
	Outcomes outcomes `json:"outcomes"`
	timings

	harms []harm // the bad ones, each with only its first victim
}

func newRecorder(e *executor.Executor) *recorder {
	r := &recorder{
		executor: e, started: time.Now(), sampled: outcomesOf(e.Stats()),
		recent: window{length: recentLength, slotLength: 2 * time.Second},
		whole:  window{length: historyLength, slotLength: time.Minute},
	}
	e.Observe(executor.Observer{Submitted: r.wake, Ended: r.ended, Event: r.events.record})
	r.wake() // it may have jobs already
	return r
}

func (r *recorder) ended(j executor.Job, result executor.Result) {
	r.inbox.record(&j, &result) // the timer runs until every job has ended
}

func (r *recorder) wake() {
	if !r.awake.Load() && r.awake.CompareAndSwap(false, true) {
		from := time.Now()
		time.AfterFunc(sampleInterval, func() { r.takeSample(from) })
	}
}

func (r *recorder) takeSample(from time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.awake.Store(false) // first, so that a job which Stats does not show yet sets the timer itself
	now, stats := time.Now(), r.executor.Stats()
	totals := outcomesOf(stats)
	if totals == r.sampled && totals.ended() == stats.Submitted {
		return
	}
	r.wake()

	r.drainLocked(now)
	s := sample{
		Time: now, Seconds: seconds(now.Sub(from)),
		levels: levelsOf(stats), Outcomes: totals.minus(r.sampled), timings: timingsOf(r.unsampled.total()),
	}
	for _, h := range harmsIn(&r.unsampled) {
		if h.level == bad {
			h.victims = []victim{h.victims[0]}
			s.harms = append(s.harms, h)
		}
	}
	r.history = append(samplesAfter(r.history, now.Add(-historyLength)), s)
	r.sampled, r.unsampled = totals, nameTable{}
}

func (r *recorder) drainLocked(now time.Time) {
	from := now.Add(-sampleInterval) // the inbox holds nothing older
	if r.drained.After(from) {
		from = r.drained
	}
	jobs := r.inbox.drain()
	r.recent.add(jobs, from, now)
	r.whole.add(jobs, from, now)
	r.unsampled.add(&jobs.names, maxNames)
	r.drained = now
}

// recall returns the past, up to this moment.
func (r *recorder) recall() (recent, whole *period, history []sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	r.drainLocked(now)
	// Samples are only ever appended, so the caller can read these without the lock.
	return r.recent.sum(r.started, now), r.whole.sum(r.started, now), samplesAfter(r.history, now.Add(-historyLength))
}

func samplesAfter(history []sample, t time.Time) []sample {
	if i := slices.IndexFunc(history, func(s sample) bool { return s.Time.After(t) }); i >= 0 {
		return history[i:]
	}
	return []sample{}
}
