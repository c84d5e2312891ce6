package executor_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

var soak = flag.Uint64("soak", 0, "run the stress test for this many jobs, and watch the heap")

// TestG1_G2_G4_G5_G6_G8_Stress races everything against everything, on real threads, and audits a
// ledger. Each round's choices follow from its seed; the interleaving is the scheduler's.
func TestG1_G2_G4_G5_G6_G8_Stress(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.DiscardHandler)) // where panics of the error handler go
	target, perRound := uint64(150_000), 1000
	if *soak > 0 {
		target, perRound = *soak, 20_000
	}
	var jobs, nextLook, firstHeap uint64
	for seed := uint64(0); jobs < target && !t.Failed(); seed++ {
		runtime.GOMAXPROCS([]int{1, 2, 16}[seed%3])
		jobs += newRound(t, seed, perRound).run()
		if *soak > 0 && jobs >= nextLook {
			nextLook += target / 10
			runtime.GC()
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			t.Logf("%d jobs in %d rounds: heap %d KiB", jobs, seed+1, m.HeapAlloc>>10)
			if firstHeap == 0 {
				firstHeap = m.HeapAlloc
			} else if m.HeapAlloc > firstHeap+16<<20 {
				t.Error("the heap is growing")
			}
		}
	}
}

// An entry is the ledger's line for one job.
type entry struct {
	fault    string // where this job panics or exits, if anywhere
	exits    bool
	key      int // 0: none
	inCaller atomic.Bool

	runs, admits, dones, lastDones atomic.Int32
	outcome                        atomic.Int32
	refused, answered, closed      atomic.Bool // told it never ran; told anything; its Do has returned
	awaited                        atomic.Bool // its submission has returned, so it must run or be answered
}

func (n *entry) strike(site string) {
	switch {
	case n.fault != site:
	case n.exits:
		runtime.Goexit()
	default:
		panic(site)
	}
}

func (n *entry) answer(err error) {
	n.answered.Store(true)
	if executor.NotStarted(err) {
		n.refused.Store(true)
	}
}

func (n *entry) outstanding() bool {
	return n.awaited.Load() && n.runs.Load() == 0 && !n.answered.Load()
}

type round struct {
	t      *testing.T
	seed   uint64
	e      *executor.Executor
	ledger []entry
	used   atomic.Int64

	max                     int
	layered, plain, resizes bool
	holding                 atomic.Int32
	keyHolders              [4]atomic.Int32
	terminations            atomic.Int32
	waiters                 sync.WaitGroup
}

func (r *round) errorf(format string, args ...any) {
	r.t.Errorf("seed %d: %s", r.seed, fmt.Sprintf(format, args...))
}

type entryKey struct{}

func entryOf(ctx context.Context) *entry {
	if n, ok := ctx.Value(entryKey{}).(*entry); ok {
		return n
	}
	return new(entry)
}

func newRound(t *testing.T, seed uint64, jobs int) *round {
	random := rand.New(rand.NewPCG(seed, 0))
	r := &round{t: t, seed: seed, ledger: make([]entry, jobs), max: 1 + random.IntN(6)}
	r.layered, r.plain, r.resizes = random.IntN(2) == 0, random.IntN(3) == 0, random.IntN(2) == 0
	policy := policies[slices.Sorted(maps.Keys(policies))[seed%5]]
	opts := []executor.Option{
		executor.Single(), executor.WithShedding(50*time.Microsecond, time.Millisecond),
		executor.WithRejection(func(ctx context.Context, rejection *executor.Rejection) error {
			n := entryOf(ctx)
			n.strike("policy")
			n.inCaller.Store(seed%5 == 2)
			defer n.strike("settled policy")
			return policy(ctx, rejection)
		}),
		executor.WithErrorHandler(func(ctx context.Context, job executor.Job, err error) {
			if job.Task() != nil {
				entryOf(ctx).answer(err)
			}
			entryOf(ctx).strike("error handler")
		}),
	}
	if r.layered {
		opts = append(opts, executor.WithMiddleware(r.layers()...))
	}
	if random.IntN(3) == 0 {
		opts = append(opts, executor.WithEagerGrowth())
	}
	if random.IntN(3) == 0 {
		opts = append(opts, executor.WithWorkerFactory(func(id int, loop func()) error {
			if runtime.Gosched(); id%7 == 0 {
				return errBoom
			}
			loop()
			return nil
		}))
	}
	var err error
	if r.e, err = executor.New(opts...); err != nil {
		t.Fatal(err)
	}
	r.resize(random)
	return r
}

// layers puts a faulty layer between two that keep the ledger.
func (r *round) layers() []executor.Middleware {
	faulty := around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		entryOf(ctx).strike("before")
		defer entryOf(ctx).strike("after")
		return next(ctx, job)
	})
	faulty.If = func(job executor.Job) bool {
		job.Payload.(*entry).strike("if")
		return true
	}
	faulty.Admit = func(ctx context.Context, _ executor.Job) (context.Context, error) {
		entryOf(ctx).strike("admit")
		return ctx, nil
	}
	faulty.Done = func(ctx context.Context, _ executor.Job, _ executor.Result) { entryOf(ctx).strike("done") }
	return []executor.Middleware{{
		Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
			entryOf(ctx).admits.Add(1)
			return ctx, nil
		},
		Done: func(ctx context.Context, _ executor.Job, _ executor.Result) { entryOf(ctx).dones.Add(1) },
		Terminated: func(context.Context, *executor.Executor) error {
			r.terminations.Add(1)
			return nil
		},
	}, faulty, onDone(func(ctx context.Context, _ executor.Job, result executor.Result) {
		entryOf(ctx).lastDones.Add(1)
		entryOf(ctx).outcome.Store(int32(result.Outcome))
		if r.terminations.Load() > 0 {
			r.errorf("a Done came after Terminated")
		}
	})}
}

func (r *round) resize(random *rand.Rand) {
	l := executor.Limits{Max: r.max, Queue: []int{0, 1, 4, 64, 1024}[random.IntN(5)], KeepAlive: 20 * time.Microsecond}
	if r.resizes {
		l.Max = 1 + random.IntN(r.max)
	}
	l.Core, l.CoreTimeout = random.IntN(l.Max+1), random.IntN(4) == 0
	if err := r.e.SetLimits(l); err != nil {
		r.errorf("%v", err)
	}
}

func (r *round) run() uint64 {
	watchdog := time.AfterFunc(time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d hangs with %+v", r.seed, r.e.Stats()))
	})
	defer watchdog.Stop()
	var submitters sync.WaitGroup
	for i := range 1 + r.seed%7 {
		r.keepGoing(&submitters, rand.New(rand.NewPCG(r.seed, 1+i)), func(random *rand.Rand) bool {
			return r.submit(background, random, 0)
		})
	}
	if r.seed%4 > 0 { // the other rounds have no one to make up for a lost wake-up
		r.keepGoing(&submitters, rand.New(rand.NewPCG(r.seed, 99)), r.meddle)
	}
	submitters.Wait()
	for i := range r.ledger { // before Close, which would make up for a lost wake-up
		for r.ledger[i].outstanding() {
			runtime.Gosched()
		}
	}
	if err := r.e.Close(); err != nil {
		r.errorf("%v", err)
	}
	r.waiters.Wait()
	r.audit()
	return r.e.Stats().Submitted
}

// keepGoing repeats step, on a new goroutine whenever a hook has ended the last.
func (r *round) keepGoing(wg *sync.WaitGroup, random *rand.Rand, step func(*rand.Rand) bool) {
	wg.Go(func() {
		more := true
		defer func() {
			if more {
				r.keepGoing(wg, random, step)
			}
		}()
		for more {
			more = step(random)
		}
	})
}

func (r *round) meddle(random *rand.Rand) bool {
	switch random.IntN(6) {
	case 0:
		r.resize(random)
	case 1:
		r.e.Pause()
		runtime.Gosched()
		r.e.Resume()
	case 2:
		r.e.Prestart()
	case 3:
		r.e.RunningJobs()
		r.e.Stats()
	}
	runtime.Gosched()
	if int(r.used.Load()) < len(r.ledger)*9/10 {
		return true
	}
	if r.seed%4 > 1 {
		r.waiters.Go(func() { _ = r.e.Close() })
	}
	if r.seed%4 < 3 {
		runtime.Gosched()
		r.e.ShutdownNow()
	}
	return false
}

var faultSites = []string{"task", "task", "if", "admit", "before", "after", "done", "policy", "settled policy", "error handler"}

func (r *round) describe(n *entry, random *rand.Rand, nested bool) (opts []executor.TaskOption) {
	if random.IntN(40) == 0 {
		n.fault, n.exits = faultSites[random.IntN(len(faultSites))], random.IntN(2) == 0
	}
	if r.layered {
		opts = append(opts, executor.Payload(n))
	}
	if r.plain || random.IntN(2) == 0 {
		return opts
	}
	if !nested {
		n.key = random.IntN(len(r.keyHolders))
		opts = append(opts, executor.SerialKey("abc"[:n.key]))
	}
	if random.IntN(2) == 0 {
		opts = append(opts, executor.Sheddable())
	}
	return append(opts, executor.Priority(random.IntN(3)), executor.Tenant("ab"[:random.IntN(3)]))
}

// submit makes one job. It returns false when the ledger is full.
func (r *round) submit(ctx context.Context, random *rand.Rand, depth int) bool {
	i := r.used.Add(1) - 1
	if i >= int64(len(r.ledger)) {
		return false
	}
	n := &r.ledger[i]
	opts, task := r.describe(n, random, depth > 0), r.task(n, random.Uint64(), depth)
	ctx = context.WithValue(ctx, entryKey{}, n)
	if random.IntN(8) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		go cancel()
	}
	way := random.IntN(5)
	if r.plain && random.IntN(50) > 0 {
		way = 0
	}
	switch way {
	case 0, 1:
		if err := r.e.Execute(ctx, task, opts...); err != nil {
			n.answer(err)
		}
	case 2:
		defer n.closed.Store(true)
		n.answer(r.e.Do(ctx, task, opts...))
	case 3:
		f, err := executor.Submit(ctx, r.e, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...)
		if err != nil {
			n.answer(err)
			break
		}
		r.waiters.Go(func() { n.answer(errorOf(f)) })
		if random.IntN(8) == 0 {
			f.Cancel()
		} else if depth > 0 {
			_, _ = f.Wait(ctx) // its result is entered above
		}
	case 4:
		g := executor.NewGroup(ctx, r.e)
		_ = g.Go(task, opts...) // Wait returns it too
		n.answered.Store(g.Wait() != nil)
	}
	n.awaited.Store(true)
	return true
}

func (r *round) task(n *entry, seed uint64, depth int) executor.Task {
	count := func(delta int32) {
		if !n.inCaller.Load() && int(r.holding.Add(delta)) > r.max {
			r.errorf("more than %d jobs are running", r.max)
		}
	}
	return func(ctx context.Context) error {
		n.runs.Add(1)
		count(1)
		release := sync.OnceFunc(func() { count(-1) })
		defer release()
		if n.key != 0 {
			defer r.keyHolders[n.key].Add(-1)
			if r.keyHolders[n.key].Add(1) > 1 {
				r.errorf("two jobs hold one serial key")
			}
		}
		if seed%4 == 0 {
			runtime.Gosched()
		}
		if seed%7 == 0 {
			count(-1)
			executor.Park(ctx, func() {
				if runtime.Gosched(); seed%29 == 0 {
					time.Sleep(300 * time.Microsecond) // long enough to lose the Worker
				}
			})
			count(1)
		}
		if seed%11 == 0 && depth < 3 {
			release() // its Worker may be lent, and it goes on without it if the wait's context ends
			r.submit(ctx, rand.New(rand.NewPCG(seed, 0)), depth+1)
		}
		if n.closed.Load() {
			r.errorf("a task is running after its Do has returned")
		}
		if n.strike("task"); seed%13 == 0 {
			return errors.Join(errBoom, ctx.Err())
		}
		return nil
	}
}

func (r *round) audit() {
	var ran uint64
	for i := range r.ledger {
		n := &r.ledger[i]
		runs := n.runs.Load()
		ran += uint64(runs)
		switch outcome := executor.Outcome(n.outcome.Load()); {
		case runs > 1, runs == 1 && n.refused.Load():
			r.errorf("job %d ran %d times; told that it never did: %v", i, runs, n.refused.Load())
		case n.outstanding():
			r.errorf("job %d vanished", i)
		case n.admits.Load() != n.dones.Load() || n.lastDones.Load() > 1 || r.layered && n.lastDones.Load() < max(runs, n.admits.Load()):
			r.errorf("job %d has %d Admits, and %d and %d Dones", i, n.admits.Load(), n.dones.Load(), n.lastDones.Load())
		case n.lastDones.Load() == 1 && (runs == 1) != (outcome <= executor.Panicked):
			r.errorf("job %d ran %d times and is %v", i, runs, outcome)
		}
	}
	s := r.e.Stats()
	checkCounts(r.t, s)
	if s.Succeeded+s.Failed+s.Panicked != ran || s.Workers+s.Active+s.Queued+s.Blocked > 0 ||
		s.LargestWorkers > r.max || s.Submitted != uint64(min(int(r.used.Load()), len(r.ledger))) {
		r.errorf("%d jobs ran, but the Stats are %+v", ran, s)
	}
	if r.layered && r.terminations.Load() != 1 {
		r.errorf("Terminated ran %d times", r.terminations.Load())
	}
}
