package debugexec

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// These keep a snapshot small whatever an executor holds.
const (
	maxJobs          = 20
	maxGauges        = 250
	maxGaugesPerName = 50
)

// A snapshot is the JSON document. The package's comment describes its fields.
type snapshot struct {
	Time      time.Time      `json:"time"`
	Started   time.Time      `json:"started"`
	Host      string         `json:"host"`
	Executors []executorView `json:"executors"`
}

type executorView struct {
	Name   string     `json:"name"`
	State  string     `json:"state"`
	Paused bool       `json:"paused"`
	Limits limitsView `json:"limits"`
	levels
	LargestWorkers int         `json:"largest_workers"`
	Submitted      uint64      `json:"submitted"`
	Outcomes       outcomes    `json:"outcomes"`
	Jobs           []jobView   `json:"jobs"`
	JobsOmitted    int         `json:"jobs_omitted"`
	Gauges         []gaugeView `json:"gauges"`
	GaugesOmitted  int         `json:"gauges_omitted"`
	Sized          bool        `json:"sized"`
	Started        time.Time   `json:"started"`
	Findings       []finding   `json:"findings"`
	Recent         periodView  `json:"last_10s"`
	Whole          periodView  `json:"last_15m"`
	Events         []event     `json:"events"`
	EventsOmitted  int         `json:"events_omitted"`
	History        []sample    `json:"history"`
}

type levels struct {
	Workers int `json:"workers"`
	Active  int `json:"active"`
	Parked  int `json:"parked"`
	Queued  int `json:"queued"`
	Blocked int `json:"blocked"`
}

type concurrencyLimitView struct {
	Value  int    `json:"value"`
	Reason string `json:"reason"`
	Shared bool   `json:"shared"` // by all names
}

type limitsView struct {
	Core             int     `json:"core"`
	Max              int     `json:"max"`
	Queue            *int    `json:"queue"` // null if unbounded
	KeepAliveSeconds float64 `json:"keep_alive_seconds"`
	CoreTimeout      bool    `json:"core_timeout"`
}

type jobView struct {
	ID             uint64  `json:"id"`
	Name           string  `json:"name"`
	Tenant         string  `json:"tenant"`
	SerialKey      string  `json:"serial_key"`
	Priority       int     `json:"priority"`
	Worker         int     `json:"worker"`
	ElapsedSeconds float64 `json:"elapsed_seconds"`
}

type gaugeView struct {
	Layer string   `json:"layer"`
	Name  string   `json:"name"`
	Key   string   `json:"key"`
	Value *float64 `json:"value"` // null for NaN and the infinities, which JSON lacks
	Text  string   `json:"text"`
}

// A reading is all that is known of an executor at one time, before any of it is left out.
type reading struct {
	time              time.Time
	stats             executor.Stats
	limits            executor.Limits
	sized, paused     bool
	concurrencyLimits []executor.ConcurrencyLimit
	jobs              []executor.RunningJob
	gauges            []executor.Gauge
	recent, whole     *period
	history           []sample
}

// view leaves out the history up to since.
func (r *recorder) view(since time.Time) executorView {
	e := r.executor
	now := &reading{
		time: time.Now(), stats: e.Stats(), limits: e.Limits(), sized: e.Sized(), paused: e.Paused(),
		concurrencyLimits: e.ConcurrencyLimits(), jobs: e.RunningJobs(), gauges: e.Gauges(),
	}
	now.recent, now.whole, now.history = r.recall()
	jobs, gauges := first(now.jobs, maxJobs), highestGauges(now.gauges)
	events, eventsOmitted := r.events.list()
	return executorView{
		Name: clip(e.Name()), State: now.stats.State.String(), Paused: now.paused, Limits: viewLimits(now.limits),
		levels: levelsOf(now.stats), LargestWorkers: now.stats.LargestWorkers,
		Submitted: now.stats.Submitted, Outcomes: outcomesOf(now.stats),
		Jobs: viewAll(jobs, viewJob), JobsOmitted: len(now.jobs) - len(jobs),
		Gauges: viewAll(gauges, viewGauge), GaugesOmitted: len(now.gauges) - len(gauges),
		Sized: now.sized, Started: r.started, Findings: now.findings(),
		Recent: now.recent.view(now), Whole: now.whole.view(now),
		Events: events, EventsOmitted: eventsOmitted, History: samplesAfter(now.history, since),
	}
}

func levelsOf(s executor.Stats) levels {
	return levels{Workers: s.Workers, Active: s.Active, Parked: s.Parked, Queued: s.Queued, Blocked: s.Blocked}
}

func viewConcurrencyLimit(l executor.ConcurrencyLimit) concurrencyLimitView {
	return concurrencyLimitView{Value: l.Value, Reason: l.Reason, Shared: l.All}
}

func viewLimits(l executor.Limits) limitsView {
	view := limitsView{Core: l.Core, Max: l.Max, KeepAliveSeconds: l.KeepAlive.Seconds(), CoreTimeout: l.CoreTimeout}
	if l.Queue != executor.Unbounded {
		view.Queue = &l.Queue
	}
	return view
}

func viewJob(j executor.RunningJob) jobView {
	return jobView{
		ID: j.ID, Name: clip(j.Name), Tenant: clip(j.Tenant), SerialKey: clip(j.SerialKey),
		Priority: j.Priority, Worker: j.Worker, ElapsedSeconds: j.Elapsed.Round(time.Millisecond).Seconds(),
	}
}

func viewGauge(g executor.Gauge) gaugeView {
	view := gaugeView{Layer: clip(g.Layer), Name: clip(g.Name), Key: clip(g.Key), Text: clip(g.Text)}
	if !math.IsNaN(g.Value) && !math.IsInf(g.Value, 0) {
		view.Value = &g.Value
	}
	return view
}

// highestGauges keeps the highest readings of each name, so that one open breaker is not lost among
// a thousand closed ones. It reorders gauges.
func highestGauges(gauges []executor.Gauge) []executor.Gauge {
	slices.SortStableFunc(gauges, func(a, b executor.Gauge) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.Value, a.Value), cmp.Compare(a.Key, b.Key))
	})
	var kept []executor.Gauge
	for i, g := range gauges {
		if len(kept) < maxGauges && (i < maxGaugesPerName || gauges[i-maxGaugesPerName].Name != g.Name) {
			kept = append(kept, g)
		}
	}
	return kept
}

// viewAll never returns nil, so that an empty list is [] in JSON.
func viewAll[T, V any](items []T, view func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

func first[T any](items []T, n int) []T { return items[:min(len(items), n)] }
