package debugexec_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

// A view is an executor's part of the JSON, as a user's program would declare it.
type view struct {
	State  string
	Paused bool
	Limits struct{ Queue *int }
	Jobs   []struct{ Name, Tenant string }
	Gauges []struct {
		Name, Key string
		Value     *float64
	}
	JobsOmitted   int `json:"jobs_omitted"`
	GaugesOmitted int `json:"gauges_omitted"`
	EventsOmitted int `json:"events_omitted"`
	Findings      []struct {
		Level, Title, Text string
		From, To           time.Time
	}
	Recent  period `json:"last_10s"`
	Whole   period `json:"last_15m"`
	Events  []executor.Event
	History []struct {
		Time           time.Time
		Active, Queued int
		Outcomes       outcomes
	}
}

type period struct {
	Names   []nameRow
	Others  *nameRow    `json:"other_names"`
	Busiest []tenantRow `json:"busiest_tenants"`
	Refused []tenantRow `json:"most_refused_tenants"`
}

type nameRow struct {
	Name     string
	Rate     float64
	Running  int
	Outcomes outcomes
	Wait     *percentiles `json:"wait_seconds"`
	Run      *percentiles `json:"run_seconds"`
	Limit    *struct {
		Value  int
		Reason string
	}
}

type tenantRow struct {
	Tenant   string
	Outcomes outcomes
}

type outcomes struct{ Succeeded, Failed, Rejected int }

type percentiles struct{ P50, P99 float64 }

func (p period) row(t *testing.T, name string) nameRow {
	t.Helper()
	for _, row := range p.Names {
		if row.Name == name {
			return row
		}
	}
	t.Fatalf("no row for %q in %+v", name, p.Names)
	return nameRow{}
}

// snapshotOf returns e's part of the JSON, both decoded and as compact text.
func snapshotOf(t *testing.T, e *executor.Executor, query ...string) (view, string) {
	t.Helper()
	var document struct{ Executors []json.RawMessage }
	var v view
	var text bytes.Buffer
	reply := serve(debugexec.Handler(e), "GET", "/?format=json&"+strings.Join(query, "&"), "")
	if err := json.Unmarshal(reply.Body.Bytes(), &document); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(json.Unmarshal(document.Executors[0], &v), json.Compact(&text, document.Executors[0])); err != nil {
		t.Fatal(err)
	}
	return v, text.String()
}

// recorded runs a test in a bubble, on an executor that has had a page, and then been idle for a while.
func recorded(t *testing.T, opts []executor.Option, test func(*testing.T, *executor.Executor)) {
	synctest.Test(t, func(t *testing.T) {
		e := newExecutor(t, opts...)
		debugexec.Handler(e)
		sleep(time.Hour)
		test(t, e)
	})
}

func with(opts ...executor.Option) []executor.Option { return opts }

// sleep lets the jobs start, and then d pass on the bubble's clock.
func sleep(d time.Duration) {
	synctest.Wait()
	time.Sleep(d)
	synctest.Wait()
}

// do runs n jobs, one after another, that take d and return err.
func do(e *executor.Executor, n int, d time.Duration, err error, opts ...executor.TaskOption) {
	for range n {
		_ = e.Do(context.Background(), func(context.Context) error { time.Sleep(d); return err }, opts...)
	}
}

// refusing refuses each job whose payload is an error.
var refusing = executor.WithMiddleware(executor.Middleware{
	Admit: func(ctx context.Context, j executor.Job) (context.Context, error) {
		err, _ := j.Payload.(error)
		return ctx, err
	},
})
