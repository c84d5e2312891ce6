package config_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

var errDown = errors.New("down")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errDown }

// A rig is a pool in a bubble.
type rig struct {
	*config.Pool
	*testing.T
}

func inBubble(t *testing.T, file string, test func(rig), opts ...executor.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		pool, err := config.New(parse(t, file), opts...)
		check(t, err)
		defer pool.Close()
		defer pool.ShutdownNow()
		test(rig{pool, t})
	})
}

func (r rig) apply(file string) {
	r.Helper()
	check(r.T, r.Apply(parse(r.T, file)))
}

// want runs a job with the given name, and checks its error.
func (r rig) want(want error, name string, task executor.Task, opts ...executor.TaskOption) {
	r.Helper()
	if err := r.Do(r.Context(), task, append(opts, executor.Named(name))...); !errors.Is(err, want) {
		r.Errorf("%q: got %v, want %v", name, err, want)
	}
}

// hold submits n jobs that last until release is called.
func (r rig) hold(n int, opts ...executor.TaskOption) (release func()) {
	released := make(chan struct{})
	for range n {
		go func() { _ = r.Do(r.Context(), func(context.Context) error { <-released; return nil }, opts...) }()
	}
	synctest.Wait()
	return func() { close(released); synctest.Wait() }
}

// passing returns how many of a hundred jobs, all at one instant, are admitted.
func (r rig) passing(opts ...executor.TaskOption) (n int) {
	for range 100 {
		if r.Do(r.Context(), succeed, opts...) == nil {
			n++
		}
	}
	return n
}

func (r rig) breakerState(name string) string {
	for _, g := range r.Gauges() {
		if g.Name == "breaker.state" && g.Key == name {
			return g.Text
		}
	}
	return ""
}

func equal[T comparable](r rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAnEntryAddsToTheStar(t *testing.T) {
	inBubble(t, `
jobs:
  "*": {timeout: 2s, retry: {attempts: 2}}
  longer: {timeout: 5s}
  once: {retry: off}
  thrice: {retry: {attempts: 3}}
  endless: {timeout: off}`, func(r rig) {
		for name, want := range map[string]string{
			"": "[2s 2s]", "unlisted": "[2s 2s]", "longer": "[5s 5s]", "once": "[2s]", "thrice": "[2s 2s 2s]", "endless": "[0s 0s]",
		} {
			var limits []time.Duration
			r.want(errDown, name, func(ctx context.Context) error {
				deadline, _ := ctx.Deadline()
				limits = append(limits, max(0, time.Until(deadline)))
				return errDown
			})
			equal(r, name, fmt.Sprint(limits), want)
		}
	})
}

func TestApplyChangesTimeoutsAndRetries(t *testing.T) {
	inBubble(t, "", func(r rig) {
		attempts := 0
		slow := func(ctx context.Context) error {
			attempts++
			time.Sleep(time.Second)
			return ctx.Err()
		}
		r.want(nil, "a", slow)
		r.apply("jobs: {a: {timeout: 10ms, retry: {}}}")
		r.want(policies.ErrTimeout, "a", slow)
		r.apply("")
		r.want(nil, "a", slow)
		equal(r, "attempts", attempts, 1+3+1)
	})
}

func TestTheFilesPriorityOrdersTheQueue(t *testing.T) {
	inBubble(t, "workers: 1\njobs: {a: {priority: 2}, b: {priority: 1}}", func(r rig) {
		order := func() (ran string) {
			r.Pause()
			for _, name := range []string{"b", "c", "a"} {
				task := func(context.Context) error { ran += name; return nil }
				check(r.T, r.Execute(r.Context(), task, executor.Named(name), executor.Priority(-1)))
			}
			r.Resume()
			synctest.Wait()
			return ran
		}
		equal(r, "order", order(), "abc")
		r.apply("workers: 1\njobs: {a: {priority: -2}, c: {priority: 0}}")
		equal(r, "order", order(), "cba")
	})
}

func TestEachTenantHasItsOwnRate(t *testing.T) {
	inBubble(t, `tenants: {"*": {rate: 10, burst: 2}, acme: {rate: 50}, big: {burst: 7}, free: {rate: off}}`, func(r rig) {
		for tenant, want := range map[string]int{"a": 2, "b": 2, "acme": 2, "big": 7, "free": 100, "": 100} {
			equal(r, "tenant "+tenant, r.passing(executor.Tenant(tenant)), want)
		}
		time.Sleep(20 * time.Millisecond)
		equal(r, "acme, later", r.passing(executor.Tenant("acme")), 1)
		r.want(executor.ErrOverQuota, "", succeed, executor.Tenant("a"))

		r.apply(`tenants: {"": {rate: 2.5}}`)
		equal(r, "no tenant, once listed", r.passing(), 3)
		equal(r, "a tenant with no rate any more", r.passing(executor.Tenant("a")), 100)
	})
}

func TestARequestPaysItsTenantsRateOnce(t *testing.T) {
	inBubble(t, `tenants: {"*": {rate: 1}}`, func(r rig) {
		start := time.Now()
		r.want(nil, "request", func(ctx context.Context) error {
			check(r.T, errors.Join(r.Do(ctx, succeed), r.Do(ctx, succeed), r.Execute(ctx, succeed)))
			check(r.T, r.Do(ctx, succeed, executor.Tenant("other")))
			if err := r.Do(ctx, succeed, executor.Tenant("other")); !errors.Is(err, policies.ErrRateLimited) {
				r.Errorf("a second job for another tenant got %v", err)
			}
			return nil
		}, executor.Tenant("a"))
		synctest.Wait()
		equal(r, "time taken", time.Since(start), 0)
		equal(r, "jobs that succeeded", r.Stats().Succeeded, 5)
		r.want(policies.ErrRateLimited, "request", succeed, executor.Tenant("a"))
	})
}

func TestApplyHandsOutNoFreshTokens(t *testing.T) {
	inBubble(t, "jobs: {a: {rate: 5}}\ntenants: {t: {rate: 5}}", func(r rig) {
		equal(r, "at first", r.passing(executor.Named("a"))+r.passing(executor.Tenant("t")), 10)
		r.apply("jobs: {a: {rate: 20}}\ntenants: {t: {rate: 5}, u: {rate: 1}}")
		equal(r, "after Apply", r.passing(executor.Named("a"))+r.passing(executor.Tenant("t")), 0)
		time.Sleep(time.Second)
		equal(r, "a second later", r.passing(executor.Named("a"))+r.passing(executor.Tenant("t")), 25)
	})
}

func TestAResizedBulkheadStillCountsItsJobs(t *testing.T) {
	for section, option := range map[string]executor.TaskOption{"jobs": executor.Named("a"), "tenants": executor.Tenant("a")} {
		file := func(places int) string { return fmt.Sprintf("workers: 8\n%s: {a: {bulkhead: %d}}", section, places) }
		inBubble(t, file(2), func(r rig) {
			first := r.hold(5, option)
			equal(r, "running", r.Stats().Active, 2)
			r.apply(file(3))
			second := r.hold(5, option)
			equal(r, "running after growth", r.Stats().Active, 3)
			r.apply(file(1))
			first()
			equal(r, "admitted while full", r.passing(option), 0)
			equal(r, "others admitted", r.passing(), 100)
			second()
			equal(r, "admitted once empty", r.passing(option), 100)
		})
	}
}

func TestABreakerGoesByFailureRateAndOutlastsApply(t *testing.T) {
	const file = `jobs: {"*": {breaker: {}}, lenient: {breaker: {failure_rate: 0.9}}, bare: {breaker: off}}`
	inBubble(t, file, func(r rig) {
		for i := range 10 {
			for _, name := range []string{"a", "lenient", "bare"} {
				r.want(nil, name, succeed)
				r.want(errDown, name, fail)
			}
			r.apply(fmt.Sprintf("queue: %d\n%s", i+1, file))
		}
		r.want(policies.ErrCircuitOpen, "a", succeed)
		r.want(nil, "lenient", succeed)
		r.want(nil, "bare", succeed)
		time.Sleep(5*time.Second + 1)
		r.want(nil, "a", succeed)
	})
}

func TestABreakerCanBeForcedAndRemoved(t *testing.T) {
	inBubble(t, `jobs: {"*": {breaker: {force: open}}, spared: {breaker: {force: off}}}`, func(r rig) {
		time.Sleep(time.Hour)
		r.want(policies.ErrCircuitOpen, "a", succeed)
		r.want(nil, "spared", succeed)

		r.apply("jobs: {a: {breaker: {force: closed, min_calls: 1}}}")
		r.want(errDown, "a", fail)
		r.want(errDown, "a", fail)

		r.apply("jobs: {a: {breaker: {min_calls: 1}}}")
		r.want(errDown, "a", fail)
		r.want(policies.ErrCircuitOpen, "a", succeed)
		equal(r, "state", r.breakerState("a"), "open")

		r.apply("")
		r.want(nil, "a", succeed)
		equal(r, "state once removed", r.breakerState("a"), "closed")
	})
}

func TestWorkersCanBeAddedAndRemoved(t *testing.T) {
	procs := runtime.GOMAXPROCS(0) // the one size that is no change of Max
	inBubble(t, fmt.Sprint("workers: ", procs), func(r rig) {
		jobs := procs + 10
		release := r.hold(jobs)
		equal(r, "running", r.Stats().Active, procs)
		r.apply(fmt.Sprint("workers: ", procs+3))
		synctest.Wait()
		equal(r, "running after growth", r.Stats().Active, procs+3)
		r.apply("queue: 500")
		synctest.Wait()
		before := r.Stats().Active
		releaseMore := r.hold(100)
		equal(r, "running with no size", r.Stats().Active, before+100)
		equal(r, "queue", r.Limits().Queue, 500)
		r.apply("workers: 1")
		equal(r, "running after shrinking", r.Stats().Active, before+100)
		release()
		releaseMore()
		equal(r, "succeeded", r.Stats().Succeeded, uint64(jobs+100))
		defer r.hold(5)()
		equal(r, "running at last", r.Stats().Active, 1)
	})
}

func TestARemovedSizeGoesBackToTheOptions(t *testing.T) {
	inBubble(t, "name: file\nworkers: 9\nqueue: 0", func(r rig) {
		sizes := func() string { l := r.Limits(); return fmt.Sprint(l.Core, l.Max, l.Queue, r.Sized()) }
		equal(r, "name", r.Pool.Name(), "file")
		equal(r, "sizes", sizes(), "9 9 0 true")
		r.apply("")
		equal(r, "sizes", sizes(), "3 5 7 true")

		check(r.T, r.SetLimits(executor.Limits{Core: 4, Max: 4, Queue: 7}))
		r.apply("queue: 8")
		equal(r, "sizes that the file never named", sizes(), "4 4 8 true")
	}, executor.WithName("code"), executor.WithWorkers(3, 5), executor.WithQueueCapacity(7))
}

func TestBadSettingsChangeNothing(t *testing.T) {
	inBubble(t, "name: api\nworkers: 2", func(r rig) {
		shut := map[string]config.Job{"a": {Breaker: &config.Breaker{Force: config.ForceOpen}}}
		for want, bad := range map[string]config.Settings{
			`name: it cannot change from "api" to "web"`: {Name: "web", Workers: 5, Jobs: shut},
			`workers: "-1" is not`:                       {Workers: -1, Jobs: shut},
			`tenants.t.rate: "-1" is not`:                {Workers: 5, Jobs: shut, Tenants: map[string]config.Tenant{"t": {Rate: new(-1.0)}}},
		} {
			_, newErr := config.New(config.Settings{Workers: bad.Workers, Tenants: bad.Tenants, Queue: new(-1)})
			if err := r.Apply(bad); err == nil || !strings.Contains(err.Error(), want) || newErr == nil {
				r.Errorf("got %v and %v, want %s", err, newErr, want)
			}
			equal(r, "workers", r.Limits().Max, 2)
			r.want(nil, "a", succeed)
		}
	})
}

func TestThePoolKeepsItsOwnCopyOfTheSettings(t *testing.T) {
	inBubble(t, "", func(r rig) {
		s := parse(r.T, "queue: 5")
		check(r.T, r.Apply(s))
		*s.Queue = 6
		check(r.T, r.Apply(s))
		equal(r, "queue", r.Limits().Queue, 6)
	})
}

func TestObserversAreToldOfEachReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.yaml")
	inBubble(t, "name: api\nqueue: 5\njobs: {GET /a: {timeout: 1s}}", func(r rig) {
		var events []string
		defer r.Observe(executor.Observer{Event: func(e executor.Event) {
			if strings.HasPrefix(e.Name, "settings.") {
				events = append(events, e.Name+": "+e.Text)
			}
		}})()
		if err := r.Reload(path); !errors.Is(err, os.ErrNotExist) {
			r.Errorf("a missing file gave %v", err)
		}
		const changed = "jobs: {GET /a: {timeout: 2s, breaker: {}}}"
		for _, file := range []string{changed, changed, "name: web", "queue: many", "tenants:\n" + repeat(30, "  t%[1]d: {rate: 1}")} {
			check(r.T, os.WriteFile(path, []byte(file), 0o600))
			_ = r.Reload(path) // each result is an event
		}
		want := []string{
			"settings.refused: open " + path,
			`settings.applied: jobs."GET /a".breaker: set to {}; jobs."GET /a".timeout: from 1s to 2s; queue: 5 removed`,
			"settings.applied: nothing changed",
			"settings.refused: settings: name: it cannot change",
			"settings.refused: " + path + ": settings: line 1: queue:",
			"; and 12 more",
		}
		if !slices.EqualFunc(events, want, strings.Contains) {
			r.Errorf("got  %q\nwant %q", events, want)
		}
	})
}
