package debugexec

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// These keep a snapshot small whatever an executor holds.
const (
	maxJobs          = 20
	maxGauges        = 250
	maxGaugesPerName = 50
	maxLabelBytes    = 200
)

// A snapshot is the JSON document. docs/live-page.md describes its fields.
type snapshot struct {
	Time      time.Time      `json:"time"`
	Host      string         `json:"host"`
	Executors []executorView `json:"executors"`
}

type executorView struct {
	Name           string       `json:"name"`
	State          string       `json:"state"`
	Paused         bool         `json:"paused"`
	Limits         limitsView   `json:"limits"`
	Workers        int          `json:"workers"`
	LargestWorkers int          `json:"largest_workers"`
	Active         int          `json:"active"`
	Queued         int          `json:"queued"`
	Blocked        int          `json:"blocked"`
	Submitted      uint64       `json:"submitted"`
	Outcomes       outcomesView `json:"outcomes"`
	Jobs           []jobView    `json:"jobs"`
	JobsOmitted    int          `json:"jobs_omitted"`
	Gauges         []gaugeView  `json:"gauges"`
	GaugesOmitted  int          `json:"gauges_omitted"`
}

type limitsView struct {
	Core             int     `json:"core"`
	Max              int     `json:"max"`
	Queue            *int    `json:"queue"` // null if unbounded
	KeepAliveSeconds float64 `json:"keep_alive_seconds"`
	CoreTimeout      bool    `json:"core_timeout"`
}

type outcomesView struct {
	Succeeded uint64 `json:"succeeded"`
	Failed    uint64 `json:"failed"`
	Panicked  uint64 `json:"panicked"`
	Rejected  uint64 `json:"rejected"`
	Dropped   uint64 `json:"dropped"`
	Canceled  uint64 `json:"canceled"`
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

func takeSnapshot(host string, executors []*executor.Executor) snapshot {
	return snapshot{Time: time.Now(), Host: host, Executors: viewAll(executors, viewExecutor)}
}

func viewExecutor(e *executor.Executor) executorView {
	stats, jobs, gauges := e.Stats(), e.RunningJobs(), e.Gauges()
	shownJobs, shownGauges := jobs[:min(len(jobs), maxJobs)], highestGauges(gauges)
	return executorView{
		Name: clip(e.Name()), State: stats.State.String(), Paused: e.Paused(), Limits: viewLimits(e.Limits()),
		Workers: stats.Workers, LargestWorkers: stats.LargestWorkers,
		Active: stats.Active, Queued: stats.Queued, Blocked: stats.Blocked, Submitted: stats.Submitted,
		Outcomes: outcomesView{
			Succeeded: stats.Succeeded, Failed: stats.Failed, Panicked: stats.Panicked,
			Rejected: stats.Rejected, Dropped: stats.Dropped, Canceled: stats.Canceled,
		},
		Jobs: viewAll(shownJobs, viewJob), JobsOmitted: len(jobs) - len(shownJobs),
		Gauges: viewAll(shownGauges, viewGauge), GaugesOmitted: len(gauges) - len(shownGauges),
	}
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

func clip(label string) string {
	if len(label) <= maxLabelBytes {
		return label
	}
	return strings.ToValidUTF8(label[:maxLabelBytes], "") + "…"
}
