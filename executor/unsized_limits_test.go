package executor_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// overload returns once the name has a limit and a queue, which last for some seconds more.
func (p *pool) overload(name string) (limit int) {
	p.t.Helper()
	var load sync.WaitGroup
	p.t.Cleanup(load.Wait)
	load.Go(func() { p.congest(name, 6*time.Second) })
	time.Sleep(6 * time.Second)
	limits := p.ConcurrencyLimits()
	if len(limits) != 1 || p.settled().Queued == 0 {
		p.t.Fatalf("the name is not congested: %v, %+v", limits, p.Stats())
	}
	return limits[0].Value
}

func TestAParkedJobComesBackAheadOfTheQueueOfACongestedName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(t)
		p.overload("db")
		const away, oneQuery = 50 * time.Millisecond, 40 * time.Millisecond
		must(t, p.Do(background, func(ctx context.Context) error {
			for range 20 {
				if late := timed(t, func() error { return parked(sleep(away))(ctx) }) - away; late > oneQuery {
					t.Errorf("it came back %v late, so others were served first", late)
				}
			}
			return nil
		}, executor.Named("db"), executor.Priority(1)))
	})
}

func TestWithNoSizeParkInANestedDoFreesWhatTheOuterJobHolds(t *testing.T) {
	nested := func(p *pool) executor.Task {
		return func(ctx context.Context) error { return p.Do(ctx, parked(untilCancelled)) }
	}
	bubble(t, "its Worker", func(t *testing.T) {
		p := newPool(t)
		if p.Limits().Max == 1 {
			t.Skip("a pool of one Worker parks nothing")
		}
		for range p.Limits().Max {
			p.start(nested(p))
		}
		p.start(nop)
		equal(t, "succeeded", p.settled().Succeeded, 1)
	})
	bubble(t, "its place under its name's limit", func(t *testing.T) {
		p := newPool(t)
		jobs := 2 * p.overload("db")
		p.flood(jobs, nested(p), executor.Named("db"), executor.Priority(1))
		time.Sleep(500 * time.Millisecond)
		equal(t, "parked, outer and nested", p.settled().Parked, 2*jobs)
	})
}

func TestG7_SubtasksThatOutliveTheirRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ceiling, queue = 10, 10
		p := newPool(t, executor.WithCeiling(ceiling), executor.WithQueueCapacity(queue))
		var err error
		for range ceiling + p.Limits().Max + queue + 1 {
			err = p.Do(background, func(ctx context.Context) error {
				_, err := executor.Submit(context.WithoutCancel(ctx), p.Executor, func(ctx context.Context) (int, error) { return 0, untilCancelled(ctx) })
				return err
			})
		}
		is(t, err, executor.ErrSaturated)
		s := p.settled()
		sequence(t, "active and queued", []int{s.Active, s.Queued}, ceiling+p.Limits().Max, queue)
	})
}
