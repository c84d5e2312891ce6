package executor_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

var mixes = flag.Uint64("mixes", 300, "run the mixed stress test for this many seeds")

// An ingredient is a feature that about half of the mixes use.
type ingredient uint

const (
	serialKeys ingredient = iota
	sheddableJobs
	rankedJobs
	cancellation
	sideGoroutines
	streamingTasks
	deferredAdmission
	recovery
	hooksThatSubmit
	exitingGoroutines
	flakyFactory
	resizing
	pausing
	earlyShutdown
)

const (
	mixSubmissions, mixDepth = 150, 3
	mixPatience              = 20 * time.Minute // far more than a second's stall for every job
)

// A mix uses a random choice of the executor's features all at once. Its seed fixes that choice and
// the pool, but not how the goroutines interleave.
type mix struct {
	*pool
	ingredients uint64
	ceiling     int          // 0 for the default
	calm        atomic.Bool  // the hooks, the policy and the factory do nothing odd
	submissions atomic.Int32 // so far
	goroutines  atomic.Int32 // not a WaitGroup, since tasks start them at any time
	ended       sync.Map     // by job ID

	mu     sync.Mutex
	random *rand.Rand
}

func TestG1_G2_G8_G9_MixedStress(t *testing.T) {
	for seed := range *mixes {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			m := newMix(t, seed)
			watchdog := time.AfterFunc(mixPatience, m.reportHang)
			defer watchdog.Stop()
			for range 8 {
				m.goroutine(func() {
					for range 4 {
						m.submitAny(background, 0)
					}
				})
			}
			m.goroutine(m.meddle)
			m.awaitRest()
			if m.State() == executor.Running {
				m.checkEveryJobEnded()
				m.checkCapacity()
			}
			must(t, m.Close())
		})
	}
}

func newMix(t *testing.T, seed uint64) *mix {
	m := &mix{random: rand.New(rand.NewPCG(seed, 1))}
	m.ingredients = m.random.Uint64()
	opts := []executor.Option{executor.WithMiddleware(onDone(m.done), executor.Middleware{Admit: m.admit, Recover: m.recover})}
	if m.oneIn(3) {
		core := m.below(3)
		opts = append(opts, executor.WithWorkers(core, max(1, core+m.below(3))), executor.WithKeepAlive(5*time.Millisecond))
	}
	if m.oneIn(2) {
		opts = append(opts, executor.WithQueueCapacity(m.below(5)))
	}
	if m.oneIn(2) {
		m.ceiling = 1 + m.below(6)
		opts = append(opts, executor.WithCeiling(m.ceiling))
	}
	if m.has(flakyFactory) {
		opts = append(opts, executor.WithWorkerFactory(m.factory))
	}
	if !m.oneIn(3) {
		opts = append(opts, executor.WithRejection(m.reject))
	}
	m.pool = newPool(t, opts...)
	return m
}

func (m *mix) below(n int) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.random.IntN(n)
}

func (m *mix) oneIn(n int) bool      { return m.below(n) == 0 }
func (m *mix) has(i ingredient) bool { return m.ingredients>>i&1 == 1 && !m.calm.Load() }
func (m *mix) nap()                  { time.Sleep(time.Duration(m.below(4)*m.below(20)) * time.Millisecond) }

func (m *mix) exitOneIn(n int) {
	if m.has(exitingGoroutines) && m.oneIn(n) {
		runtime.Goexit()
	}
}

func (m *mix) goroutine(f func()) {
	m.goroutines.Add(1)
	go func() {
		defer m.goroutines.Add(-1)
		f()
	}()
}

func (m *mix) factory(_ int, loop func()) error {
	if m.nap(); m.has(flakyFactory) && m.oneIn(8) {
		return errBoom
	}
	loop()
	return nil
}

func (m *mix) reject(ctx context.Context, r *executor.Rejection) error {
	defer m.exitOneIn(30)
	choices := []executor.RejectionPolicy{callerRuns, discardOldest, discard, block, block, block}
	return choices[m.below(len(choices))](ctx, r)
}

func (m *mix) admit(ctx context.Context, _ executor.Job) (context.Context, error) {
	if m.exitOneIn(40); !m.has(deferredAdmission) || !m.oneIn(3) {
		return ctx, nil
	}
	return nil, executor.Defer(func(ctx context.Context, job executor.Job) (context.Context, error) {
		m.nap()
		m.exitOneIn(20)
		switch m.below(5) {
		case 0:
			executor.Answer(job, 1)
		case 1:
			job.SetPriority(1)
			job.SetTenant("deferred")
		}
		return context.WithValue(ctx, key("deferred"), true), nil
	})
}

func (m *mix) recover(ctx context.Context, job executor.Job, err error) error {
	if !m.has(recovery) {
		return err
	}
	if m.has(hooksThatSubmit) && m.oneIn(3) {
		m.submitAny(ctx, mixDepth)
	}
	executor.Park(ctx, m.nap)
	if m.exitOneIn(20); executor.Answer(job, 1) {
		return nil
	}
	return err
}

func (m *mix) done(ctx context.Context, job executor.Job, _ executor.Result) {
	if _, again := m.ended.LoadOrStore(job.ID, true); again {
		m.t.Errorf("job %d ended twice", job.ID)
	}
	if m.has(hooksThatSubmit) && m.oneIn(10) {
		m.submitAny(ctx, mixDepth)
	}
	m.exitOneIn(40)
}

func (m *mix) options() []executor.TaskOption {
	if m.oneIn(3) {
		return nil
	}
	opts := []executor.TaskOption{executor.Named(fmt.Sprint("name ", m.below(3)))}
	if m.has(serialKeys) && m.oneIn(3) {
		opts = append(opts, executor.SerialKey(fmt.Sprint(m.below(3))))
	}
	if m.has(sheddableJobs) && m.oneIn(2) {
		opts = append(opts, executor.Sheddable())
	}
	if m.has(rankedJobs) {
		opts = append(opts, executor.Priority(m.below(3)), executor.Tenant(fmt.Sprint(m.below(3))))
	}
	return opts
}

func (m *mix) task(depth int) executor.Task {
	return func(ctx context.Context) error {
		for range m.below(4) {
			m.step(ctx, depth)
		}
		switch m.below(20) {
		case 0:
			return errBoom
		case 1:
			panic(errBoom)
		}
		m.exitOneIn(20)
		return nil
	}
}

func (m *mix) step(ctx context.Context, depth int) {
	switch n := m.below(18); {
	case n < 4:
		m.nap()
	case n < 8:
		executor.Park(ctx, m.nap)
	case n < 10 && m.has(streamingTasks):
		executor.BeginStream(ctx)
	case depth == mixDepth:
	case n == 10 && m.has(sideGoroutines):
		m.goroutine(func() { executor.Park(ctx, m.nap) })
	case n == 11 && m.has(sideGoroutines):
		m.goroutine(func() { m.submitAny(ctx, depth+1) })
	case n >= 12:
		m.submitAny(ctx, depth+1)
	}
}

// submitAny submits in one of the ways, and waits if that way can. Any error is a fair answer.
func (m *mix) submitAny(ctx context.Context, depth int) {
	if m.submissions.Add(1) > mixSubmissions {
		return
	}
	if m.has(cancellation) && m.oneIn(3) {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(m.below(100))*time.Millisecond)
		defer cancel()
	}
	task := m.task(depth)
	typed := func(ctx context.Context) (int, error) { return 1, task(ctx) }
	switch m.below(9) {
	case 0:
		_ = m.Execute(ctx, task, m.options()...)
	case 1, 2:
		m.awaitFuture(ctx, typed)
	case 3:
		m.awaitGroup(ctx, depth)
	case 4:
		_, _ = executor.Any(ctx, m.Executor, time.Duration(m.below(3))*time.Millisecond, answers{typed, typed}, m.options()...)
	case 5:
		_, _ = executor.Call(ctx, m.Executor, typed, m.options()...)
	default:
		_ = m.Do(ctx, task, m.options()...)
	}
}

func (m *mix) awaitFuture(ctx context.Context, typed func(context.Context) (int, error)) {
	f, err := executor.Submit(ctx, m.Executor, typed, m.options()...)
	if err != nil {
		return
	}
	if m.oneIn(2) {
		m.nap()
	}
	if m.has(cancellation) && m.oneIn(5) {
		f.Cancel()
	}
	_, _ = f.Wait(ctx)
}

func (m *mix) awaitGroup(ctx context.Context, depth int) {
	group, size := executor.NewGroup(ctx, m.Executor), m.below(4)
	if m.oneIn(6) {
		size, depth = 22, mixDepth // more than one task's subtasks may run at once
	}
	for range size {
		_ = group.Go(m.task(depth), m.options()...)
	}
	_ = group.Wait()
}

// meddle is the operator, who looks at the pool and changes it while it works.
func (m *mix) meddle() {
	for range 12 {
		m.nap()
		m.RunningJobs()
		switch n := m.below(30); {
		case n < 6 && m.has(resizing):
			m.SetSized(m.oneIn(2))
		case n < 10 && m.has(resizing):
			m.resize(func(l *executor.Limits) { l.Core, l.Max, l.Queue = m.below(2), 1+m.below(3), m.below(4) })
		case n < 16 && m.has(pausing):
			m.Pause()
			m.nap()
			m.Resume()
		case n == 28 && m.has(earlyShutdown):
			m.goroutine(func() { _ = m.Close() })
		case n == 29 && m.has(earlyShutdown):
			m.ShutdownNow()
		}
	}
}

// awaitRest returns once every job and goroutine has ended, and nothing is counted as in use.
func (m *mix) awaitRest() {
	for {
		time.Sleep(time.Second)
		synctest.Wait()
		s := m.Stats()
		ended := s.Succeeded + s.Failed + s.Panicked + s.Rejected + s.Dropped + s.Canceled
		if m.goroutines.Load() == 0 && ended >= s.Submitted {
			checkCounts(m.t, s)
			sequence(m.t, "active, parked, queued, blocked and listed as running",
				[]int{s.Active, s.Parked, s.Queued, s.Blocked, len(m.RunningJobs())}, 0, 0, 0, 0, 0)
			return
		}
	}
}

// reportHang panics, since a bubble with a ticking pool would never end.
func (m *mix) reportHang() {
	panic(fmt.Sprintf("%s hangs, with the ingredients %014b: %+v", m.t.Name(), m.ingredients%(1<<(earlyShutdown+1)), m.Stats()))
}

func (m *mix) checkEveryJobEnded() {
	for id := range m.Stats().Submitted {
		if _, ok := m.ended.Load(id + 1); !ok {
			m.t.Errorf("no Done hook saw job %d", id+1)
		}
	}
}

// checkCapacity offers one job too many to the Workers, and then to the ceiling.
func (m *mix) checkCapacity() {
	m.calm.Store(true)
	m.resize(func(l *executor.Limits) { l.Core, l.Queue = l.Max, l.Max+1 })
	m.checkRunsAtOnce("Workers", m.Limits().Max, m.Execute)
	if m.SetSized(false); m.ceiling > 0 {
		m.checkRunsAtOnce("ceiling", m.ceiling, m.Do)
	}
}

func (m *mix) checkRunsAtOnce(what string, want int, submit func(context.Context, executor.Task, ...executor.TaskOption) error) {
	gate := make(chan struct{})
	for i := range want + 1 {
		m.goroutine(func() { must(m.t, submit(background, waitFor(gate), executor.Named(fmt.Sprint("probe ", i)))) })
	}
	time.Sleep(time.Second)
	s := m.settled()
	sequence(m.t, what+" afterwards: active and queued", []int{s.Active, s.Queued}, want, 1)
	close(gate)
	m.awaitRest()
}
