package policies

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
)

// probeWait is the RetryAfter of a job that finds the probes taken. They may end at any moment.
const probeWait = time.Second

var errFailedAttempt = errors.New("failed attempt")

// A circuit is one key's breaker. The gobreaker counts and decides, but is told of an attempt only
// when it has ended, and so never holds a permit that could be lost.
type circuit struct {
	key      string
	settings *gobreaker.Settings
	phase    atomic.Pointer[phase] // written under mu

	mu         sync.Mutex
	machine    *gobreaker.CircuitBreaker[struct{}]
	probes     []*time.Time // when each running probe started, in that order
	changes    []stateChange
	announcing bool
}

// A phase is one stay in a state. An attempt counts only in the phase in which it began.
type phase struct {
	state gobreaker.State
	since time.Time

	// Without an Interval, successes while closed matter only at the next failure. Until then they
	// are just counted here, which takes no lock and no clock.
	untold  atomic.Uint64
	skipped uint32 // successes that the machine's counts lack; guarded by circuit.mu
}

type stateChange struct{ from, to gobreaker.State }

// A pass lets one attempt through.
type pass struct {
	phase *phase
	probe *time.Time // nil while closed
}

func newCircuit(key string, s *gobreaker.Settings) *circuit {
	c := &circuit{key: key, settings: s}
	c.phase.Store(&phase{state: gobreaker.StateClosed})
	c.machine = gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests:  s.MaxRequests,
		Interval:     s.Interval,
		BucketPeriod: s.BucketPeriod,
		ReadyToTrip:  c.readyToTrip,
		// It stays open through the last instant, when a caller who was told RetryAfter is back.
		Timeout: max(s.Timeout-time.Nanosecond, time.Nanosecond),
		OnStateChange: func(_ string, from, to gobreaker.State) {
			c.phase.Store(&phase{state: to, since: time.Now()})
			c.probes, c.changes = nil, append(c.changes, stateChange{from, to})
		},
	})
	return c
}

func (c *circuit) readyToTrip(counts gobreaker.Counts) bool {
	skipped := c.phase.Load().skipped
	counts.Requests += skipped
	counts.TotalSuccesses += skipped
	return c.settings.ReadyToTrip(counts)
}

// remaining is how much longer the circuit is open, or 0.
func (c *circuit) remaining() time.Duration {
	if p := c.phase.Load(); p.state == gobreaker.StateOpen {
		return max(0, c.settings.Timeout-time.Since(p.since))
	}
	return 0
}

// state is what the next attempt would find.
func (c *circuit) state() gobreaker.State {
	switch {
	case c.remaining() > 0:
		return gobreaker.StateOpen
	case c.phase.Load().state == gobreaker.StateClosed:
		return gobreaker.StateClosed
	}
	return gobreaker.StateHalfOpen
}

func (c *circuit) refuse(ctx context.Context, wait time.Duration) error {
	mark(ctx, "breaker.refused", keyAttr(c.key), secondsAttr("retry_after", wait))
	return executor.RetryLater(ErrCircuitOpen, wait)
}

func (c *circuit) enter(ctx context.Context) (pass, error) {
	if p := c.phase.Load(); p.state == gobreaker.StateClosed {
		return pass{phase: p}, nil
	}
	c.update(ctx, func() { c.machine.State() }) // which notices that the open time is over
	p, ok := c.tryPass()
	if ok {
		return p, nil
	}
	if p.phase.state == gobreaker.StateOpen {
		return p, c.refuse(ctx, c.remaining())
	}
	return p, c.refuse(ctx, min(probeWait, c.settings.Timeout))
}

func (c *circuit) tryPass() (pass, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := pass{phase: c.phase.Load()}
	if p.phase.state != gobreaker.StateHalfOpen {
		return p, p.phase.state == gobreaker.StateClosed
	}
	// A probe that seems to hang gives up its place. Its result still counts, if it has one in time.
	now := time.Now()
	c.probes = slices.DeleteFunc(c.probes, func(start *time.Time) bool { return now.Sub(*start) >= c.settings.Timeout })
	if uint32(len(c.probes))+c.machine.Counts().TotalSuccesses >= c.settings.MaxRequests {
		return p, false
	}
	p.probe = &now
	c.probes = append(c.probes, p.probe)
	return p, true
}

func (c *circuit) leave(ctx context.Context, p pass, outcome verdict) {
	if outcome == success && p.probe == nil && c.settings.Interval == 0 {
		p.phase.untold.Add(1)
		return
	}
	c.update(ctx, func() {
		c.probes = slices.DeleteFunc(c.probes, func(start *time.Time) bool { return start == p.probe })
		if outcome == inconclusive || p.phase != c.phase.Load() {
			return
		}
		if untold := p.phase.untold.Swap(0); untold > 0 {
			c.tellLocked(success) // one is enough to end a run of failures
			p.phase.skipped += uint32(untold - 1)
		}
		c.tellLocked(outcome)
	})
}

// tellLocked cannot be refused: the machine is closed, or short of successful probes.
func (c *circuit) tellLocked(outcome verdict) {
	_, _ = c.machine.Execute(func() (none struct{}, err error) {
		if outcome == failure {
			err = errFailedAttempt
		}
		return none, err
	})
}

// update calls f under the lock, and then announces the changes of state outside it.
func (c *circuit) update(ctx context.Context, f func()) {
	changes, announcer := c.apply(f)
	for _, change := range changes {
		mark(ctx, "breaker.state_change", keyAttr(c.key),
			attribute.String("from", change.from.String()), attribute.String("to", change.to.String()))
	}
	if announcer {
		c.announce()
	}
}

// apply returns the changes that f made, and whether the caller must announce them. One goroutine
// announces at a time, so that OnStateChange hears them in order even if it submits a job.
func (c *circuit) apply(f func()) (changes []stateChange, announcer bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := len(c.changes)
	f()
	if len(c.changes) == earlier {
		return nil, false
	}
	announcer, c.announcing = !c.announcing, true
	return slices.Clone(c.changes[earlier:]), announcer
}

func (c *circuit) announce() {
	change, ok := c.nextChange()
	if !ok {
		return
	}
	defer c.announce() // the rest, even if the callback panics
	if s := c.settings; s.OnStateChange != nil {
		s.OnStateChange(c.name(), change.from, change.to)
	}
}

func (c *circuit) nextChange() (change stateChange, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.announcing = len(c.changes) > 0; c.announcing {
		change, c.changes = c.changes[0], c.changes[1:]
	}
	return change, c.announcing
}

func (c *circuit) name() string {
	if c.settings.Name == "" || c.key == "" {
		return c.settings.Name + c.key
	}
	return c.settings.Name + "/" + c.key
}
