package debugexec_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func TestTheHistoryHoldsFifteenMinutesThatNobodyWatched(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		do(e, 1, 0, errBroken, executor.Named("old"))
		do(e, 20*60*3, time.Second/3, nil, executor.Named("new"))

		v, _ := snapshotOf(t, e)
		succeeded := 0
		for _, s := range v.History {
			succeeded += s.Outcomes.Succeeded
		}
		if len(v.History) != 900 || !near(float64(succeeded), 900*3) || len(v.Whole.Names) != 1 || !near(v.Whole.Names[0].Rate, 3) {
			t.Errorf("%d samples with %d jobs; names %+v", len(v.History), succeeded, v.Whole.Names)
		}
		since := "since=" + url.QueryEscape(v.History[897].Time.Format(time.RFC3339Nano))
		if v, _ := snapshotOf(t, e, since); len(v.History) != 2 {
			t.Errorf("%d samples %s", len(v.History), since)
		}

		sleep(17 * time.Minute)
		if v, _ := snapshotOf(t, e); len(v.History)+len(v.Whole.Names) != 0 {
			t.Errorf("long after: %+v, %+v", v.History, v.Whole)
		}
	})
}

func TestTheHistoryShowsAnIdlePoolWhoseJobsAllHung(t *testing.T) {
	recorded(t, with(executor.Fixed(2)), func(t *testing.T, e *executor.Executor) {
		release := hold(t, e, 42)
		sleep(30 * time.Second)
		release()
		sleep(time.Minute)
		if v, _ := snapshotOf(t, e); len(v.History) != 31 || v.History[0].Active != 2 || v.History[0].Queued != 40 {
			t.Errorf("got %+v", v.History)
		}
		wantFindings(t, e, "past Stall: No job finished, while up to 40 jobs waited.")
	})
}

func TestAnIdleExecutorIsNotSampled(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		do(e, 1, 0, nil)
		// A timer that went on firing would take the bubble hours to get through this.
		const ages = 50 * 365 * 24 * time.Hour
		sleep(ages)
		do(e, 1, 0, nil)
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
		do(e, 1, 0, nil)
		sleep(time.Minute)
		if v, _ := snapshotOf(t, e); len(v.History) != 1 || v.History[0].Outcomes != (outcomes{Succeeded: 1, Rejected: 1}) {
			t.Errorf("got %+v", v.History)
		}
		sleep(ages)
	})
}

func TestStartedChangesWithTheExecutorAndNotWithTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := func(e *executor.Executor) time.Time {
			var document struct{ Started time.Time }
			if err := json.Unmarshal(serve(debugexec.Handler(e), "GET", "/?format=json", "").Body.Bytes(), &document); err != nil {
				t.Fatal(err)
			}
			sleep(time.Minute)
			return document.Started
		}
		e := newExecutor(t)
		if first, again, other := started(e), started(e), started(newExecutor(t)); !first.Equal(again) || !other.After(first) {
			t.Errorf("%v, then %v, and for another %v", first, again, other)
		}
	})
}

func TestAFloodOfOneEventHidesNoOther(t *testing.T) {
	recorded(t, nil, func(t *testing.T, e *executor.Executor) {
		e.Announce(executor.Event{Name: "settings.applied", Text: strings.Repeat("x", 1<<20)})
		for i := range 1000 {
			e.Announce(executor.Event{Name: "breaker.opened", Key: fmt.Sprint(i)})
		}
		v, _ := snapshotOf(t, e)
		if len(v.Events) != 51 || v.EventsOmitted != 950 || v.Events[0].Text != strings.Repeat("x", 500)+"…" || v.Events[50].Key != "999" {
			t.Fatalf("%d events and %d omitted", len(v.Events), v.EventsOmitted)
		}
		for i := range 1000 {
			e.Announce(executor.Event{Name: fmt.Sprint(i)})
		}
		if v, _ := snapshotOf(t, e); len(v.Events) != 200 {
			t.Errorf("%d events", len(v.Events))
		}
	})
}

func TestMemoryIsBoundedWhateverTheNames(t *testing.T) {
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	recorded(t, with(executor.Fixed(1)), func(t *testing.T, e *executor.Executor) {
		before, padding := heap(), strings.Repeat("x", executor.MaxLabelLength-10)
		for burst := range 40 {
			for i := range 500 {
				label := fmt.Sprint(burst, "/", i, padding)
				do(e, 1, 0, errBroken, executor.Named(label), executor.Tenant(label))
			}
			sleep(30 * time.Second)
		}
		if grown := heap() - before; grown > 8<<20 {
			t.Errorf("the heap grew by %d bytes", grown)
		}
	})
}

func TestCountingAJobAllocatesNothing(t *testing.T) {
	recorded(t, with(executor.Fixed(1)), func(t *testing.T, e *executor.Executor) {
		unwatched := newExecutor(t, executor.Fixed(1), executor.WithMiddleware(executor.Middleware{
			Done: func(context.Context, executor.Job, executor.Result) {},
		}))
		allocations := func(e *executor.Executor) float64 {
			return testing.AllocsPerRun(100, func() { do(e, 1, 0, nil, executor.Named("job"), executor.Tenant("acme")) })
		}
		if got, want := allocations(e), allocations(unwatched); got > want {
			t.Errorf("%v allocations, and %v with an empty hook instead", got, want)
		}
	})
}

func TestAPageThatIsDroppedDoesNotKeepItsExecutor(t *testing.T) {
	var gone weak.Pointer[executor.Executor]
	synctest.Test(t, func(t *testing.T) {
		e, err := executor.New()
		if err != nil {
			t.Fatal(err)
		}
		gone = weak.Make(e)
		debugexec.Handler(e)
		if err := e.Close(); err != nil {
			t.Fatal(err)
		}
		sleep(time.Minute)
	})
	for range 3 { // a sync.Pool lets go only at the second
		runtime.GC()
	}
	if gone.Value() != nil {
		t.Error("the executor is still in memory")
	}
}
