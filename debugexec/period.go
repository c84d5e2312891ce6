package debugexec

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const maxTopTenants = 5

type periodView struct {
	Seconds            float64      `json:"seconds"`
	Names              []nameView   `json:"names"`
	OtherNames         *nameView    `json:"other_names"` // null if every name has its row
	BusiestTenants     []tenantView `json:"busiest_tenants"`
	MostRefusedTenants []tenantView `json:"most_refused_tenants"`
}

type nameView struct {
	Name     string   `json:"name"`
	Rate     float64  `json:"rate"`
	Outcomes outcomes `json:"outcomes"`
	timings
	Running int                   `json:"running"`
	Limit   *concurrencyLimitView `json:"limit"` // null if none is in force
}

type tenantView struct {
	Tenant         string   `json:"tenant"`
	Rate           float64  `json:"rate"`
	Outcomes       outcomes `json:"outcomes"`
	WorkingSeconds float64  `json:"working_seconds"`
}

// timings are null where no job waited, or none ran.
type timings struct {
	Wait *percentiles `json:"wait_seconds"`
	Run  *percentiles `json:"run_seconds"`
}

type percentiles struct {
	P50 float64 `json:"p50"`
	P99 float64 `json:"p99"`
}

func timingsOf(t *nameTally) timings { return timings{percentilesOf(&t.wait), percentilesOf(&t.run)} }

func percentilesOf(h *histogram) *percentiles {
	if h.count == 0 {
		return nil
	}
	return &percentiles{seconds(h.quantile(0.5)), seconds(h.quantile(0.99))}
}

func seconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1e6 }

func (p *period) rate(o outcomes) float64 { return float64(o.ended()) / p.length.Seconds() }

func (p *period) view(now *reading) periodView {
	view := periodView{
		Seconds:            seconds(p.length),
		Names:              p.viewNames(now),
		BusiestTenants:     p.topTenants(func(t *tenantTally) uint64 { return uint64(t.working) + t.ran() }),
		MostRefusedTenants: p.topTenants((*tenantTally).refused),
	}
	if p.names.others.ended() > 0 {
		view.OtherNames = new(p.viewName("", &p.names.others))
	}
	return view
}

// viewNames also lists names of which no job has ended, as when all of them hang.
func (p *period) viewNames(now *reading) []nameView {
	rows := map[string]*nameView{}
	for name, tally := range p.names.rows {
		rows[clip(name)] = new(p.viewName(name, tally))
	}
	row := func(name string) *nameView {
		name = clip(name)
		if rows[name] == nil && len(rows) < maxNames+maxJobs {
			rows[name] = &nameView{Name: name}
		}
		return cmp.Or(rows[name], new(nameView))
	}
	for _, job := range now.jobs {
		row(job.Name).Running++
	}
	if i := slices.IndexFunc(now.concurrencyLimits, func(l executor.ConcurrencyLimit) bool { return l.All }); i >= 0 {
		for _, r := range rows {
			r.Limit = new(viewConcurrencyLimit(now.concurrencyLimits[i]))
		}
	}
	for _, limit := range now.concurrencyLimits {
		if !limit.All {
			row(limit.Job).Limit = new(viewConcurrencyLimit(limit))
		}
	}
	return viewAll(slices.Sorted(maps.Keys(rows)), func(name string) nameView { return *rows[name] })
}

func (p *period) viewName(name string, t *nameTally) nameView {
	return nameView{Name: clip(name), Rate: p.rate(t.outcomes), Outcomes: t.outcomes, timings: timingsOf(t)}
}

func (p *period) topTenants(score func(*tenantTally) uint64) []tenantView {
	return viewAll(first(p.tenants.ranked(score), maxTopTenants), func(tenant string) tenantView {
		t := p.tenants.rows[tenant]
		return tenantView{Tenant: clip(tenant), Rate: p.rate(t.outcomes), Outcomes: t.outcomes, WorkingSeconds: seconds(t.working)}
	})
}
