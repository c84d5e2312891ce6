package executor_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A reply is what became of one request.
type reply struct {
	sent, took time.Duration
	err        error
}

// offer sends requests at random moments, rate a second, and returns once all have been answered.
func offer(rate float64, length time.Duration, request func() error) []reply {
	var (
		replies record[reply]
		wg      sync.WaitGroup
	)
	random := rand.New(rand.NewPCG(1, uint64(rate)))
	for start := time.Now(); time.Since(start) < length; {
		wg.Go(func() {
			sent := time.Since(start)
			err := request()
			replies.add(reply{sent, time.Since(start) - sent, err})
		})
		time.Sleep(1 + time.Duration(random.ExpFloat64()/rate*float64(time.Second)))
	}
	wg.Wait()
	return replies.all()
}

// A fourAtATime pool runs up to four jobs of Do, each for a different reason.
var fourAtATime = map[string][]executor.Option{
	"Fixed":   {executor.Fixed(4)},
	"ceiling": {executor.WithCeiling(5)},
}

func TestTenantsShareWorkerTime(t *testing.T) {
	bubble(t, "one tenant's jobs take 50 times longer", func(t *testing.T) {
		p := newPool(t, executor.Fixed(4))
		var used record[string]
		p.Pause()
		for range 20 {
			p.submit(background, sleep(5*time.Second), executor.Tenant("slow"))
		}
		for range 500 {
			p.submit(background, inTurn(sleep(100*time.Millisecond), used.task("")), executor.Tenant("quick"))
		}
		p.Resume()
		time.Sleep(20*time.Second + time.Millisecond)
		equal(t, "quick jobs done on half the Workers", len(used.all()), 400)
	})
	bubble(t, "a parked job is no Worker time", func(t *testing.T) {
		p, order := newPool(t, executor.Fixed(2)), new(record[string])
		for range 3 {
			p.start(parked(untilCancelled), executor.Tenant("parker"))
		}
		p.hold(1, executor.Tenant("holder"))
		release := p.hold(1)
		time.Sleep(time.Second)
		last := p.start(order.task("holder"), executor.Tenant("holder"))
		p.start(order.task("parker"), executor.Tenant("parker"))
		release()
		must(t, errorOf(last))
		sequence(t, "order", order.all(), "parker", "holder")
	})
}

func TestInLastingOverloadASheddableJobHearsWithinHalfASecond(t *testing.T) {
	for name, opts := range fourAtATime {
		for _, work := range []time.Duration{20 * time.Millisecond, 200 * time.Millisecond} {
			for _, load := range []float64{1.5, 3} {
				bubble(t, fmt.Sprintf("%s, jobs of %v, %v times the capacity", name, work, load), func(t *testing.T) {
					p, capacity, length := newPool(t, opts...), 4/work.Seconds(), 5*time.Second+100*work
					replies := offer(load*capacity, length, func() error { return p.Do(background, sleep(work), executor.Sheddable()) })
					served, judged, late := 0, 0, 0
					for _, r := range replies {
						if r.err == nil {
							served++
							r.took -= work
						} else {
							is(t, r.err, executor.ErrRejected)
						}
						if r.sent > 3*time.Second && r.sent < length-time.Second {
							if judged++; r.took > 500*time.Millisecond {
								late++
							}
						}
					}
					if late > judged/100 {
						t.Errorf("%d of %d jobs waited more than half a second", late, judged)
					}
					if possible := capacity * length.Seconds(); float64(served) < 0.93*possible {
						t.Errorf("served %d of a possible %v", served, possible)
					}
				})
			}
		}
	}
}

func TestABurstIsServedWhole(t *testing.T) {
	for name, opts := range fourAtATime {
		for _, spread := range []time.Duration{time.Millisecond, 500 * time.Millisecond} {
			bubble(t, fmt.Sprint(name, ", over ", spread), func(t *testing.T) {
				p := newPool(t, opts...)
				for range 3 {
					offer(300/spread.Seconds(), spread, func() error { return p.Do(background, sleep(40*time.Millisecond), executor.Sheddable()) })
					time.Sleep(time.Second)
				}
				s := p.settled()
				equal(t, "succeeded", s.Succeeded, s.Submitted)
			})
		}
	}
}

func TestPatientClientsAreServedInOrder(t *testing.T) {
	for name, opts := range fourAtATime {
		for _, work := range []time.Duration{20 * time.Millisecond, time.Second, 4 * time.Second} {
			bubble(t, fmt.Sprint(name, ", jobs of ", work), func(t *testing.T) {
				const clients, rounds = 40, 10
				p, waits := newPool(t, opts...), new(record[time.Duration])
				var wg sync.WaitGroup
				for range clients {
					wg.Go(func() {
						for range rounds {
							waits.add(timed(t, func() error { return p.Do(background, sleep(work), executor.Sheddable()) }))
						}
					})
					time.Sleep(time.Microsecond)
				}
				wg.Wait()
				if longest, turn := slices.Max(waits.all()), clients/4*work; longest > turn {
					t.Errorf("a request took %v; in order, each takes %v", longest, turn)
				}
			})
		}
	}
}

func TestAJobWhoseDeadlineIsTooNear(t *testing.T) {
	report := executor.Named("report")
	for name, c := range map[string]struct {
		name     string
		deadline time.Duration
		others   int
		refused  bool
	}{
		"is refused while others wait":        {"report", 1500 * time.Millisecond, 1, true},
		"runs if nobody else waits":           {"report", 1500 * time.Millisecond, 0, false},
		"runs if it has time enough":          {"report", 2100 * time.Millisecond, 1, false},
		"is not judged by another name's job": {"ping", 1500 * time.Millisecond, 1, false},
	} {
		for pool, size := range map[string]executor.Option{"Single": executor.Single(), "ceiling": executor.WithCeiling(1)} {
			bubble(t, name+", "+pool, func(t *testing.T) {
				p := newPool(t, size)
				for range 10 {
					must(t, p.Do(background, sleep(time.Second), report))
				}
				p.call(sleep(time.Second), report)
				ctx, cancel := context.WithTimeout(background, c.deadline)
				defer cancel()
				result := spawn(func() error { return p.Do(ctx, nop, executor.Named(c.name)) })
				for range c.others {
					p.call(nop, report)
				}
				err := <-result
				equal(t, "refused", errors.Is(err, executor.ErrRejected), c.refused)
				equal(t, "ran", err == nil, !c.refused)
			})
		}
	}
}
