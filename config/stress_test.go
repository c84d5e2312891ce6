package config_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

var seeds = flag.Uint64("seeds", 10, "how many seeds the stress test tries")

var (
	stressNames   = []string{"*", "a", "b", "c"}
	stressTenants = []string{"*", "", "x", "y"}
)

// The entries that every draw has, whose state must outlast all the changes around them.
const (
	narrowPlaces = 2
	meteredBurst = 5
)

func maybe[T any](random *rand.Rand, setting T) *T {
	if random.IntN(2) == 0 {
		return nil
	}
	return &setting
}

func drawSettings(random *rand.Rand) config.Settings {
	s := config.Settings{
		Workers: random.IntN(6), Queue: maybe(random, random.IntN(20)),
		Jobs: map[string]config.Job{}, Tenants: map[string]config.Tenant{},
	}
	forces := []config.Force{"", "", "", config.ForceOpen, config.ForceClosed, config.ForceOff}
	for _, name := range stressNames {
		s.Jobs[name] = config.Job{
			Timeout:  maybe(random, time.Duration(random.IntN(5))*time.Millisecond),
			Priority: maybe(random, random.IntN(3)-1),
			Retry:    maybe(random, config.Retry{Attempts: random.IntN(3)}),
			Breaker:  maybe(random, config.Breaker{MinCalls: random.IntN(30), Force: forces[random.IntN(len(forces))], Off: random.IntN(5) == 0}),
			Bulkhead: maybe(random, random.IntN(8)),
			Rate:     maybe(random, float64(random.IntN(4)*500)),
		}
	}
	for _, tenant := range stressTenants {
		s.Tenants[tenant] = config.Tenant{Bulkhead: maybe(random, random.IntN(8)), Rate: maybe(random, float64(random.IntN(4)*500))}
	}
	s.Jobs["narrow"] = config.Job{Bulkhead: new(narrowPlaces), Breaker: &config.Breaker{Off: true}}
	s.Jobs["broken"] = config.Job{
		Retry: &config.Retry{Attempts: 1}, Bulkhead: new(0), Rate: new(0.0),
		Breaker: &config.Breaker{MinCalls: 1, Force: config.ForceOff},
	}
	s.Tenants["probe"] = config.Tenant{Bulkhead: new(0), Rate: new(0.0)}
	s.Tenants["metered"] = config.Tenant{Rate: new(0.001), Burst: meteredBurst}
	return s
}

// A ledger follows the jobs of one stress run.
type ledger struct {
	*testing.T
	pool                      *config.Pool
	submitted, narrow, tokens atomic.Int64
	endings                   sync.Map // by job ID
}

func (l *ledger) done(_ context.Context, job executor.Job, result executor.Result) {
	if _, twice := l.endings.LoadOrStore(job.ID, result); twice {
		l.Errorf("job %d ended twice", job.ID)
	}
	if result.Outcome == executor.Dropped || result.Outcome == executor.Canceled || result.Outcome == executor.Panicked {
		l.Errorf("job %d was %v: %v", job.ID, result.Outcome, result.Err)
	}
}

// submit sends one job in one of the three ways, and returns whether it must run, and whether it has.
func (l *ledger) submit(random *rand.Rand) (mustRun bool, ran *atomic.Bool) {
	name := []string{"a", "b", "c", "unlisted", "narrow"}[random.IntN(5)]
	tenant := []string{"", "x", "y", "unlisted", "metered"}[random.IntN(5)]
	takes, fails := time.Duration(random.IntN(4))*time.Millisecond, random.IntN(10) == 0
	ran = new(atomic.Bool)
	task := func(ctx context.Context) error {
		if !ran.Swap(true) && tenant == "metered" && l.tokens.Add(1) > meteredBurst {
			l.Error("a tenant was given fresh tokens")
		}
		if name == "narrow" {
			defer l.narrow.Add(-1)
			if l.narrow.Add(1) > narrowPlaces {
				l.Error("a bulkhead forgot its jobs")
			}
		}
		if time.Sleep(takes); fails {
			return errDown
		}
		return ctx.Err()
	}

	l.submitted.Add(1)
	opts := []executor.TaskOption{executor.Named(name), executor.Tenant(tenant)}
	var err error
	switch random.IntN(3) {
	case 0:
		err = l.pool.Execute(l.Context(), task, opts...)
	case 1:
		_, err = executor.Submit(l.Context(), l.pool.Executor, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
	default:
		err = l.pool.Do(l.Context(), task, opts...)
	}
	// A breaker may open while a job is queued. Only "narrow" has none, and so must run.
	return name == "narrow" && !executor.NotStarted(err), ran
}

// change applies new settings, a third of them bad, every millisecond or so.
func (l *ledger) change(random *rand.Rand) {
	for range 60 {
		time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond)
		s, before := drawSettings(random), l.pool.Limits()
		if random.IntN(3) == 0 {
			s.Tenants["metered"] = config.Tenant{Rate: new(1e6), Burst: -1}
			s.Jobs["narrow"] = config.Job{Bulkhead: new(0)}
			if l.pool.Apply(s) == nil || l.pool.Limits() != before {
				l.Error("bad settings were applied")
			}
		} else if err := l.pool.Apply(s); err != nil {
			l.Error(err)
		} else if l.pool.Sized() != (s.Workers > 0) || s.Workers > 0 && l.pool.Limits().Max != s.Workers {
			l.Errorf("%d Workers gave %+v, sized: %v", s.Workers, l.pool.Limits(), l.pool.Sized())
		}
		l.wantBroken(policies.ErrCircuitOpen)
	}
}

func (l *ledger) wantBroken(want error) {
	l.submitted.Add(1)
	if err := l.pool.Do(l.Context(), fail, executor.Named("broken"), executor.Tenant("probe")); !errors.Is(err, want) {
		l.Errorf("the broken dependency gave %v, want %v", err, want)
	}
}

func TestApplyLosesNoJobAndNoState(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { stress(t, seed) }) })
	}
}

func stress(t *testing.T, seed uint64) {
	l, random := &ledger{T: t}, rand.New(rand.NewPCG(seed, 0))
	var err error
	l.pool, err = config.New(drawSettings(random), executor.WithMiddleware(executor.Middleware{Done: l.done}),
		executor.WithErrorHandler(func(context.Context, executor.Job, error) {}))
	check(t, err)
	l.wantBroken(errDown)

	var running sync.WaitGroup
	owed := make([][]*atomic.Bool, 8)
	for client := range owed {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(client+1)))
			for range 60 {
				if mustRun, ran := l.submit(random); mustRun {
					owed[client] = append(owed[client], ran)
				}
				time.Sleep(time.Duration(random.IntN(2)) * time.Millisecond)
			}
		})
	}
	running.Go(func() { l.change(random) })
	running.Wait()
	time.Sleep(time.Minute) // for the retries, and the backlog

	// No place has leaked: with nothing in flight, bulkheads of one admit a job.
	check(t, l.pool.Apply(parse(t, `{jobs: {"*": {bulkhead: 1}}, tenants: {"*": {bulkhead: 1}, "": {}}}`)))
	for _, name := range []string{"a", "b", "c", "unlisted", "narrow"} {
		for _, tenant := range []string{"", "x", "y", "unlisted", "metered"} {
			l.submitted.Add(1)
			check(t, l.pool.Do(t.Context(), succeed, executor.Named(name), executor.Tenant(tenant)))
		}
	}
	check(t, l.pool.Close())

	var ended int64
	for range l.endings.Range {
		ended++
	}
	if ended != l.submitted.Load() {
		t.Errorf("%d jobs were submitted, and %d ended", l.submitted.Load(), ended)
	}
	for _, jobs := range owed {
		for _, ran := range jobs {
			if !ran.Load() {
				t.Error("an accepted job never ran")
			}
		}
	}
}
