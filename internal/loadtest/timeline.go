package loadtest

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// A timeline is a run cut into steps.
type timeline struct {
	step   time.Duration
	start  time.Time
	limits []string // in force at the end of each step
}

// Trace is Play, and writes a row for each step and flow in which something happened. Waiting and
// running are the requests inside the contender and inside the handler at the step's end. The
// latencies are of the requests served in the step.
func (d *Draw) Trace(t *testing.T, c Contender, step time.Duration, out io.Writer) Result {
	line := &timeline{step: step}
	s := d.play(t, c, line)
	for _, c := range s.checks {
		fmt.Fprintf(out, "%s is judged on arrivals from %.2f s to %.2f s\n", c.label, c.from, c.to)
	}
	line.print(out, s.flows)
	return d.judge(t, s)
}

func (l *timeline) watch(r *run) {
	l.start = r.start
	for r.now() < r.length {
		time.Sleep(l.step)
		var limits []string
		r.mu.Lock()
		for replica, s := range r.servers {
			for _, limit := range s.limits() {
				if len(r.replicas) > 1 {
					limit = fmt.Sprintf("#%d %s", replica, limit)
				}
				limits = append(limits, limit)
			}
		}
		r.mu.Unlock()
		l.limits = append(l.limits, strings.Join(limits, "; "))
	}
}

func (s *server) limits() (limits []string) {
	if len(s.pools) == 0 {
		return nil
	}
	if s.pools[0].Sized() {
		limits = append(limits, fmt.Sprintf("size=%d", s.pools[0].Limits().Max))
	}
	for _, l := range s.pools[0].ConcurrencyLimits() {
		limits = append(limits, fmt.Sprintf("%s=%d %s", cmp.Or(l.Job, "all"), l.Value, l.Reason))
	}
	return limits
}

type row struct {
	arrived, waiting, running int
	ended                     [failed + 1]int
	took                      []seconds
}

func (l *timeline) rows(f *flow) []row {
	rows := make([]row, len(l.limits)+1) // the last is for all that came after the end
	at := func(t time.Time) *row { return &rows[min(int(t.Sub(l.start)/l.step), len(l.limits))] }
	for _, r := range f.requests {
		started := cmp.Or(r.started, r.returned)
		at(r.sent).arrived++
		at(r.sent).waiting++
		at(started).waiting--
		at(started).running++
		at(r.returned).running--
		end := at(r.sent.Add(duration(r.took)))
		if end.ended[r.ending]++; r.ending == served {
			end.took = append(end.took, r.took)
		}
	}
	for i := 1; i < len(rows); i++ {
		rows[i].waiting += rows[i-1].waiting
		rows[i].running += rows[i-1].running
	}
	return rows
}

func (l *timeline) print(out io.Writer, flows []*flow) {
	var rows [][]row
	for _, f := range flows {
		rows = append(rows, l.rows(f))
	}
	const format = "%8v %-9v %7v %6v %7v %5v %6v %7v %7v %7v %7v  %v\n"
	fmt.Fprintf(out, format, "until", "flow", "arrived", "served", "refused", "gone", "failed", "waiting", "running", "p50", "p99", "limits")
	for i, limits := range l.limits {
		for j, f := range flows {
			r := rows[j][i]
			if r.arrived == 0 && r.ended == (row{}).ended {
				continue
			}
			fmt.Fprintf(out, format, fmt.Sprintf("%.2f", float64(i+1)*l.step.Seconds()), f.name,
				r.arrived, r.ended[served], r.ended[refused], r.ended[gone], r.ended[failed], r.waiting, r.running,
				brief(percentile(r.took, 50)), brief(percentile(r.took, 99)), limits)
			limits = ""
		}
	}
}
