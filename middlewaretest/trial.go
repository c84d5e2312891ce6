package middlewaretest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	width   = 128              // the most jobs that are run at once to measure a layer
	rest    = 10 * time.Minute // for buckets to refill, breakers to half-open and retries to run out
	warmUps = 10               // successes, for a half-open breaker to close

	occupant = "middlewaretest.occupant" // the name of jobs that take up room, and skip the layer
)

// A trial is one fresh layer on one executor.
type trial struct {
	*subject
	layer      executor.Middleware
	executor   *executor.Executor
	cancel     context.CancelFunc // of the scripted job
	scripted   atomic.Bool        // the ending's own layers are at work
	scriptOver chan struct{}
	over       chan struct{}
	occupants  uint64

	mu       sync.Mutex
	panicked error
}

// run gives play a trial, and returns all that went wrong from its start to its termination.
func (s *subject) run(end ending, play func(*trial) error) (err error) {
	tr := &trial{subject: s, layer: s.build(), scriptOver: make(chan struct{}), over: make(chan struct{})}
	if tr.executor, err = tr.newExecutor(end); err != nil {
		return err
	}
	err = play(tr)
	close(tr.over)
	err = errors.Join(err, terminate(tr.executor))
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return errors.Join(err, tr.panicked)
}

func (tr *trial) newExecutor(end ending) (*executor.Executor, error) {
	scripted := func(m executor.Middleware) executor.Middleware {
		m.If = func(executor.Job) bool { return tr.scripted.Load() }
		return m
	}
	opts := []executor.Option{executor.Fixed(width), executor.WithErrorHandler(tr.notePanic), executor.WithMiddleware(executor.Middleware{
		If:     func(job executor.Job) bool { return job.Name != occupant },
		Layers: []executor.Middleware{scripted(end.outer), tr.layer, scripted(end.inner)},
	})}
	if end.policy != nil {
		opts = append(opts, executor.WithRejection(end.policy))
	}
	return executor.New(opts...)
}

func terminate(e *executor.Executor) error {
	ctx, cancel := context.WithTimeout(context.Background(), rest)
	defer cancel()
	if _, err := e.Stop(ctx, 0); err != nil {
		return fmt.Errorf("the executor did not terminate cleanly: %w", err)
	}
	return nil
}

// notePanic keeps the first panic that the trial did not stage.
func (tr *trial) notePanic(_ context.Context, _ executor.Job, err error) {
	p, ok := errors.AsType[*executor.PanicError](err)
	if !ok || errors.Is(p, errStaged) || isGoexit(p) {
		return
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.panicked == nil {
		tr.panicked = fmt.Errorf("the layer panicked: %v\n%s", p.Value, p.Stack)
	}
}

func isGoexit(p *executor.PanicError) bool { return strings.Contains(p.Error(), "runtime.Goexit") }

func (s *subject) measureFresh() error {
	return s.run(ending{}, func(tr *trial) error {
		if s.capacity = tr.measure(tr.executor); s.capacity == (capacity{}) {
			return errors.New("it lets no job run; WithTaskOptions can give it the jobs it expects")
		}
		return tr.checkHeld()
	})
}

func (s *subject) try(end ending, w way) error {
	return s.run(end, func(tr *trial) error {
		tr.play(end, w)
		if stats := tr.executor.Stats(); stats.Submitted-ended(stats) > tr.occupants {
			return errors.New("the job never ended")
		}
		return errors.Join(tr.checkHeld(), tr.checkCapacity())
	})
}

func ended(s executor.Stats) uint64 {
	return s.Succeeded + s.Failed + s.Panicked + s.Rejected + s.Dropped + s.Canceled
}

func (tr *trial) play(end ending, w way) {
	switch end.finds {
	case idleWorker:
		resize(tr.executor, 2, 0)
	case queueSlot:
		resize(tr.executor, 1, 1)
	case noRoom:
		resize(tr.executor, 1, 0)
	}
	tr.occupy()

	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(end.deadline, 2*rest))
	defer cancel()
	tr.cancel = cancel
	if end.before != nil {
		end.before(tr)
	}
	task, opts := succeed, tr.taskOptions
	if end.task != nil {
		task = func(ctx context.Context) error { return end.task(ctx, tr) }
	}
	if end.option != nil {
		opts = append(slices.Clip(opts), end.option)
	}
	tr.scripted.Store(true)
	go w.submit(tr.executor, ctx, task, opts...) //nolint:errcheck // the ending is the point, not its error
	synctest.Wait()
	tr.scripted.Store(false)
	if end.then != nil {
		end.then(tr)
	}
	time.Sleep(time.Minute) // for deadlines and shedding
	close(tr.scriptOver)
	resize(tr.executor, width, width)
	time.Sleep(rest)
}

// occupy submits a job that stays for the whole trial. It takes up room, and puts off termination.
func (tr *trial) occupy() {
	if tr.executor.Execute(context.Background(), until(tr.over), executor.Named(occupant)) == nil {
		tr.occupants++
	}
	synctest.Wait()
}

func (tr *trial) checkHeld() error {
	if tr.held == nil {
		return nil
	}
	if n := tr.held(tr.executor); n != 0 {
		return fmt.Errorf("it holds %d with no job in flight", n)
	}
	return nil
}

func (tr *trial) checkCapacity() (err error) {
	e := tr.executor
	if e.State() != executor.Running {
		if e, err = tr.newExecutor(ending{}); err != nil {
			return nil // the layer serves one executor only, so what it still holds matters to none
		}
		defer func() { err = errors.Join(err, terminate(e)) }()
	}
	switch found := tr.measure(e); {
	case found.running != tr.capacity.running:
		return fmt.Errorf("it lets %d jobs run at once, where a fresh layer lets %d", found.running, tr.capacity.running)
	case found.answered != tr.capacity.answered:
		return fmt.Errorf("it answers %d jobs at once, where a fresh layer answers %d", found.answered, tr.capacity.answered)
	}
	return nil
}

// A capacity is what a layer does with many jobs at once.
type capacity struct{ running, answered int64 }

func (tr *trial) measure(e *executor.Executor) capacity {
	ctx, cancel := context.WithCancel(context.Background())
	var running, succeeded atomic.Int64
	submit := func(t executor.Task) {
		if tr.result.wait.submit(e, ctx, t, tr.taskOptions...) == nil {
			succeeded.Add(1)
		}
	}
	for range warmUps {
		go submit(succeed)
		synctest.Wait()
	}
	time.Sleep(rest)

	resize(e, 2*width, 0)
	succeeded.Store(0)
	for range width {
		go submit(func(context.Context) error {
			running.Add(1)
			return until(ctx.Done())(ctx)
		})
	}
	synctest.Wait()
	found := capacity{running.Load(), succeeded.Load()}
	cancel()
	time.Sleep(rest)
	return found
}

func resize(e *executor.Executor, workers, queue int) {
	_ = e.SetLimits(executor.Limits{Core: workers, Max: workers, Queue: queue}) // every size here is valid
}

func succeed(context.Context) error { return nil }

func until(released <-chan struct{}) executor.Task {
	return func(context.Context) error {
		<-released
		return nil
	}
}
