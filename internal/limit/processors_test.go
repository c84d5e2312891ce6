package limit_test

import (
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/limit"
)

// A machine has two processors, and jobs that compute for 4 ms: ten can end in each tick.
type machine struct {
	law              limit.Processors
	now              time.Duration
	working, waiting int
}

const (
	tick     = 20 * time.Millisecond
	capacity = 10
)

func (m *machine) run(length time.Duration, arrivalsPerTick int) (ended int) {
	for range length / tick {
		for range arrivalsPerTick {
			m.law.Arrive()
			m.waiting++
		}
		for range capacity {
			m.admit()
			if m.working > 0 {
				m.working--
				ended++
			}
		}
		m.admit()
		m.now, m.waiting = m.now+tick, min(m.waiting, 100)
		m.law.Tick(m.now, limit.Reading{Procs: 2, Runnable: max(m.working-2, 0), Lag: m.lag()}, limit.Load{Working: m.working, Waiting: m.waiting})
	}
	return ended
}

func (m *machine) admit() {
	for ; m.waiting > 0 && m.law.Admits(m.working); m.waiting-- {
		m.law.Start()
		m.working++
	}
}

func (m *machine) lag() time.Duration { return time.Duration(max(m.working-2, 0)) * tick / capacity }

func TestProcessorsAreLimitedOnlyWhileTheyCannotKeepUp(t *testing.T) {
	var m machine
	if m.run(5*time.Second, capacity-1); m.law.Limited() {
		t.Fatal("limited below capacity")
	}
	m.run(2*time.Second, 2*capacity)
	if ended := m.run(5*time.Second, 2*capacity); !m.law.Limited() || m.lag() > 20*time.Millisecond || ended != 250*capacity {
		t.Fatalf("in overload the limit is %d, the lag %v, and %d jobs ended", m.law.Limit(), m.lag(), ended)
	}
	if m.run(5*time.Second, capacity/2); m.law.Limited() {
		t.Fatal("still limited after the overload")
	}
}

func TestAFixedNumberOfClientsIsNotLimited(t *testing.T) {
	m := machine{waiting: 64}
	for range 500 {
		if m.run(tick, capacity); m.law.Limited() {
			t.Fatalf("limited at %v, with a steady lag of %v", m.now, m.lag())
		}
	}
}
