package executor_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/queue"
)

// TestG1_G2_G3_G8_G10_TheExecutorAgreesWithItsModel drives both through random operations, and
// after each compares which jobs run and every figure in Stats.
func TestG1_G2_G3_G8_G10_TheExecutorAgreesWithItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			d := newDriver(t)
			defer d.stop()
			t.Repeat(map[string]func(*rapid.T){
				"submit": d.submit, "submit again": d.submit, "and again": d.submit,
				"park": d.park, "finish": d.finish, "cancel": d.cancel, "control": d.control, "": d.check,
			})
		})
	})
}

type driver struct {
	e       *executor.Executor
	m       *model
	jobs    []*modelJob
	gates   []chan executor.Task // receives how the job is to end, or nil to park
	wakers  []chan struct{}      // ends its Park
	cancels []context.CancelFunc
	started record[int]
	over    []int
	inPark  atomic.Int32
}

func drawLimits(t *rapid.T) executor.Limits {
	l := executor.Limits{Max: rapid.IntRange(1, 4).Draw(t, "max"), KeepAlive: modelKeepAlive}
	l.Core = rapid.IntRange(0, l.Max).Draw(t, "core")
	l.Queue = rapid.SampledFrom([]int{3, 0, 1, 6, 12}).Draw(t, "queue")
	l.CoreTimeout = rapid.Bool().Draw(t, "core timeout")
	return l
}

func newDriver(t *rapid.T) *driver {
	m := &model{Limits: drawLimits(t), eager: rapid.Bool().Draw(t, "eager"), trend: queue.Trend{Standing: modelStanding}}
	m.policy = rapid.SampledFrom([]string{"abort", "block", "caller-runs", "discard", "discard-oldest"}).Draw(t, "policy")
	opts := []executor.Option{
		executor.Single(), executor.WithRejection(policies[m.policy]), executor.WithShedding(modelStanding, modelMaxWait),
		executor.WithErrorHandler(func(context.Context, executor.Job, error) {}),
	}
	if m.eager {
		opts = append(opts, executor.WithEagerGrowth())
	}
	if rapid.Bool().Draw(t, "middleware") {
		opts = append(opts, executor.WithMiddleware(spy("a", new(record[string]))))
	}
	e, err := executor.New(opts...)
	if err != nil || e.SetLimits(m.Limits) != nil {
		t.Fatal(err)
	}
	return &driver{e: e, m: m}
}

func (d *driver) submit(t *rapid.T) {
	j := &modelJob{id: len(d.jobs), way: rapid.SampledFrom([]string{"Execute", "Submit", "Do", "Group"}).Draw(t, "way")}
	var opts []executor.TaskOption
	if rapid.Bool().Draw(t, "options") {
		j.priority = rapid.SampledFrom([]int{0, 0, 1, -1}).Draw(t, "priority")
		j.tenant = rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "tenant")
		j.key = rapid.SampledFrom([]string{"", "", "k", "l"}).Draw(t, "key")
		opts = append(opts, executor.Priority(j.priority), executor.Tenant(j.tenant), executor.SerialKey(j.key))
		if j.sheddable = rapid.Bool().Draw(t, "sheddable"); j.sheddable {
			opts = append(opts, executor.Sheddable())
		}
	}
	ctx, cancel := context.WithCancel(background)
	gate := make(chan executor.Task, 1)
	d.jobs, d.gates, d.cancels = append(d.jobs, j), append(d.gates, gate), append(d.cancels, cancel)
	waker := make(chan struct{}, 1)
	d.wakers = append(d.wakers, waker)
	task := func(ctx context.Context) error {
		d.started.add(j.id)
		ending := <-gate
		for ; ending == nil; ending = <-gate {
			d.inPark.Add(1)
			executor.Park(ctx, func() { <-waker })
			d.inPark.Add(-1)
		}
		return ending(ctx)
	}
	go func() { // the outcomes are checked through Stats, and the bubble sees a waiter that hangs
		switch j.way {
		case "Execute":
			_ = d.e.Execute(ctx, task, opts...)
		case "Do":
			_ = d.e.Do(ctx, task, opts...)
		case "Submit":
			if f, err := executor.Submit(ctx, d.e, func(ctx context.Context) (int, error) { return 0, task(ctx) }, opts...); err == nil {
				<-f.Done()
			}
		case "Group":
			g := executor.NewGroup(ctx, d.e)
			_ = g.Go(task, opts...)
			_ = g.Wait()
		}
	}()
	d.m.submit(j)
}

func (d *driver) drawRunning(t *rapid.T, fit func(*modelJob) bool) *modelJob {
	jobs := where(d.m.running, fit)
	if len(jobs) == 0 {
		t.Skip("no such job is running")
	}
	return jobs[rapid.IntRange(0, len(jobs)-1).Draw(t, "job")]
}

// park parks a job, or ends its wait.
func (d *driver) park(t *rapid.T) {
	if j := d.drawRunning(t, func(j *modelJob) bool { return j.inPark || !j.workerless }); j.inPark {
		d.wakers[j.id] <- struct{}{}
		d.m.unpark(j)
	} else {
		d.gates[j.id] <- nil
		d.m.park(j)
	}
}

func (d *driver) finish(t *rapid.T) {
	j := d.drawRunning(t, func(j *modelJob) bool { return !j.inPark && !j.workerless })
	endings := []executor.Task{nop, func(context.Context) error { return errBoom }, func(context.Context) error { panic("no") }, goexit}
	counts := []*uint64{&d.m.stats.Succeeded, &d.m.stats.Failed, &d.m.stats.Panicked, &d.m.stats.Panicked}
	how := rapid.IntRange(0, 3).Draw(t, "ending")
	d.gates[j.id] <- endings[how]
	d.over = append(d.over, j.id)
	d.m.finish(j, counts[how])
}

func (d *driver) cancel(t *rapid.T) {
	if len(d.jobs) == 0 {
		t.Skip("nothing was submitted")
	}
	j := d.jobs[len(d.jobs)-1-rapid.IntRange(0, len(d.jobs)-1).Draw(t, "age")]
	d.cancels[j.id]()
	d.m.cancel(j)
}

func (d *driver) control(t *rapid.T) {
	m := d.m
	switch op := rapid.SampledFrom([]string{"sleep", "sleep", "resume", "resize", "resize", "pause", "resume", "prestart", "shut down"}).Draw(t, "op"); {
	case op == "sleep":
		pause := time.Duration(rapid.IntRange(1, 4).Draw(t, "tenths")) * 100 * time.Millisecond
		time.Sleep(pause)
		m.advance(pause)
	case op == "resize":
		limits := drawLimits(t)
		if err := d.e.SetLimits(limits); err != nil {
			t.Fatal(err)
		}
		m.resize(limits)
	case op == "pause":
		d.e.Pause()
		m.paused = m.stats.State == executor.Running
	case op == "resume":
		d.e.Resume()
		m.paused = false
	case op == "prestart":
		for d.e.Prestart(); m.stats.State == executor.Running && m.stats.Workers < m.Core; m.rest() {
			m.hire()
		}
	case len(d.jobs) < 25: // too early to be of interest
	case rapid.Bool().Draw(t, "now"):
		if got := len(d.e.ShutdownNow()); got != len(m.queue.jobs) {
			t.Fatalf("ShutdownNow returned %d jobs, want %d", got, len(m.queue.jobs))
		}
		m.shutDown(executor.Stopping)
	default:
		go d.e.Close()
		m.shutDown(executor.ShuttingDown)
	}
}

func (d *driver) check(t *rapid.T) {
	synctest.Wait()
	d.m.settle()
	// What has started is read first: Stats takes the lock, which could make up for a lost wake-up.
	got, want := d.started.all(), slices.Clone(d.over)
	for _, j := range d.m.running {
		want = append(want, j.id)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Fatalf("started %v, want %v", got, want)
	}
	if got, want := int(d.inPark.Load()), len(where(d.m.running, func(j *modelJob) bool { return j.inPark || j.workerless })); got != want {
		t.Fatalf("%d jobs are in Park, want %d", got, want)
	}
	if rapid.Bool().Draw(t, "look") && d.e.Stats() != d.m.stats {
		t.Fatalf("got %+v\nwant %+v", d.e.Stats(), d.m.stats)
	}
}

func (d *driver) stop() {
	d.e.ShutdownNow()
	for i, gate := range d.gates {
		if !slices.Contains(d.over, i) {
			gate <- nop
			close(d.wakers[i])
		}
		defer d.cancels[i]()
	}
	_ = d.e.Close() // no hook can fail
}
