package debugexec_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

var errBroken = errors.New("broken")

func near(got, want float64) bool { return math.Abs(got-want) <= max(0.07*want, 5e-6) }

func TestEachNameHasItsOwnRateAndOutcomes(t *testing.T) {
	recorded(t, with(refusing), func(t *testing.T, e *executor.Executor) {
		do(e, 1, 50*time.Millisecond, nil) // so that no sample falls in the middle of a burst
		for range 60 {
			do(e, 56, 0, nil, executor.Named("products"), executor.Payload(executor.ErrSaturated))
			do(e, 44, 0, nil, executor.Named("products"))
			do(e, 10, 100*time.Millisecond, nil, executor.Named("orders"))
		}
		v, _ := snapshotOf(t, e)
		if got := v.Whole.row(t, "products"); got.Outcomes != (outcomes{Succeeded: 60 * 44, Rejected: 60 * 56}) {
			t.Errorf("products: %+v", got)
		}
		if got := v.Recent.row(t, "orders"); !near(got.Rate, 10) || got.Outcomes.Rejected != 0 {
			t.Errorf("orders: %+v", got)
		}
		wantFindings(t, e, `bad Overload: 56% of "products" turned away`)
	})
}

func TestPercentilesAreWithinSevenPerCent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for scale := time.Microsecond; scale <= 10*time.Minute; scale *= 5 {
		recorded(t, with(executor.Fixed(200), executor.WithQueueCapacity(200)), func(t *testing.T, e *executor.Executor) {
			var jobs sync.WaitGroup
			runs := make([]time.Duration, 200)
			e.Pause()
			for i := range runs {
				runs[i] = scale + time.Duration(random.Int64N(int64(scale)))
				jobs.Go(func() { do(e, 1, runs[i], nil) })
			}
			sleep(scale)
			e.Resume()
			jobs.Wait()
			slices.Sort(runs)

			v, _ := snapshotOf(t, e)
			got := v.Whole.row(t, "")
			if !near(got.Run.P50, runs[99].Seconds()) || !near(got.Run.P99, runs[197].Seconds()) || !near(got.Wait.P99, scale.Seconds()) {
				t.Errorf("run %+v and wait %+v, want %v, %v and %v", got.Run, got.Wait, runs[99], runs[197], scale)
			}
		})
	}
}

func TestRefusalsDoNotFlatterTheTimes(t *testing.T) {
	recorded(t, with(refusing), func(t *testing.T, e *executor.Executor) {
		do(e, 1, time.Second, nil)
		do(e, 1000, 0, nil, executor.Payload(executor.ErrSaturated))
		if v, _ := snapshotOf(t, e); !near(v.Recent.row(t, "").Run.P50, 1) {
			t.Errorf("got %+v", v.Recent.row(t, "").Run)
		}
	})
}

func TestANameWhoseJobsAllHangHasARow(t *testing.T) {
	recorded(t, with(executor.Fixed(4)), func(t *testing.T, e *executor.Executor) {
		hold(t, e, 3, executor.Named("export"))
		sleep(time.Second)
		if v, _ := snapshotOf(t, e); v.Recent.row(t, "export").Running != 3 {
			t.Errorf("got %+v", v.Recent.Names)
		}
	})
}

func TestAFloodOfNamesAndTenantsHidesNoneThatMatters(t *testing.T) {
	recorded(t, with(refusing), func(t *testing.T, e *executor.Executor) {
		const seconds, strangers = 4, 3000
		for second := range seconds {
			for i := range strangers {
				stranger := fmt.Sprint(second, "/", i)
				do(e, 1, 0, nil, executor.Named(stranger), executor.Tenant(stranger))
				if second > 0 && i%20 == 0 { // they come when the flood has begun
					do(e, 1, time.Millisecond, nil, executor.Named("orders"), executor.Tenant("busy"))
					do(e, 1, 0, nil, executor.Named("orders"), executor.Tenant("greedy"), executor.Payload(executor.ErrOverQuota))
				}
			}
			sleep(time.Second)
		}

		v, _ := snapshotOf(t, e)
		const each = (seconds - 1) * strangers / 20
		for _, p := range []period{v.Recent, v.Whole} {
			succeeded := p.Others.Outcomes.Succeeded
			for _, row := range p.Names {
				succeeded += row.Outcomes.Succeeded
			}
			if len(p.Names) > 100 || succeeded != seconds*strangers+each {
				t.Errorf("%d rows, with %d successes", len(p.Names), succeeded)
			}
			if got := p.row(t, "orders").Outcomes; got != (outcomes{Succeeded: each, Rejected: each}) {
				t.Errorf("orders: %+v", got)
			}
			if len(p.Busiest) != 5 || p.Busiest[0].Tenant != "busy" || !slices.Equal(p.Refused, []tenantRow{{"greedy", outcomes{Rejected: each}}}) {
				t.Errorf("busiest %+v, most refused %+v", p.Busiest, p.Refused)
			}
		}
	})
}

func TestNoJobIsMissedWhileThePageIsRead(t *testing.T) {
	e := newExecutor(t, executor.Fixed(16))
	h := debugexec.Handler(e)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 5 {
				do(e, 200, 0, nil, executor.Named("job"), executor.Tenant("acme"))
				serve(h, "GET", "/?format=json", "")
			}
		})
	}
	callers.Wait()
	v, _ := snapshotOf(t, e)
	if want := (outcomes{Succeeded: 16_000}); v.Whole.row(t, "job").Outcomes != want || v.Whole.Busiest[0].Outcomes != want {
		t.Errorf("got %+v", v.Whole)
	}
}
