package policies

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/penstock-go/penstock/executor"
)

const (
	// probeWait is the RetryAfter of a job that finds the probes taken. They may end at any moment.
	probeWait = time.Second
	// maxSuspects is how many tenants a breaker shuts out one by one, before it opens for all.
	maxSuspects = 2
)

// A circuit is one key's breaker. It owns the state; while closed, a tally says when to open.
type circuit struct {
	breaker  *breaker
	key      string
	suspects int                   // tenants that circuits before this one have shut out
	phase    atomic.Pointer[phase] // written under mu

	mu      sync.Mutex
	changes announcer
}

// A phase is one stay in a state. An attempt counts only in the phase in which it began.
type phase struct {
	state gobreaker.State
	since time.Time
	force Force
	tally *tally // while closed and not forced

	// If most of the failures were one tenant's, the rest go on through a circuit of their own.
	suspect string
	others  *circuit

	// While half-open. Guarded by circuit.mu.
	probes []*trial
	passed uint32
}

// A trial is a probe that is running.
type trial struct {
	job    executor.Job
	start  time.Time
	parked time.Duration // before the start
}

// A pass lets one attempt through.
type pass struct {
	circuit *circuit
	phase   *phase
	probe   *trial // nil while closed
}

func newCircuit(b *breaker, key string, suspects int) *circuit {
	c := &circuit{breaker: b, key: key, suspects: suspects}
	c.phase.Store(c.closed())
	return c
}

func (c *circuit) closed() *phase {
	return &phase{state: gobreaker.StateClosed, tally: newTally(c.breaker.settings, c.breaker.tripsFor(c.key))}
}

func (p *phase) spares(tenant string) bool { return p.others != nil && tenant != p.suspect }

// then is the next phase of the same outage.
func (p *phase) then(state gobreaker.State) *phase {
	return &phase{state: state, since: time.Now(), suspect: p.suspect, others: p.others}
}

// remaining is how much longer p is open, or 0.
func (c *circuit) remaining(p *phase) time.Duration {
	if p.state != gobreaker.StateOpen {
		return 0
	}
	return max(0, c.breaker.settings.Timeout-time.Since(p.since))
}

// shutFor is how much longer the tenant's jobs are sure to be refused, or 0.
func (c *circuit) shutFor(tenant string) time.Duration {
	p := c.phase.Load()
	wait := c.remaining(p)
	if wait > 0 && p.spares(tenant) {
		return min(wait, p.others.shutFor(tenant))
	}
	return wait
}

// state is what the next attempt would find, given the force now in effect.
func (c *circuit) state(force Force) gobreaker.State {
	switch p := c.phase.Load(); {
	case force == ForcedOpen:
		return gobreaker.StateOpen
	case force == ForcedClosed, p.force != NotForced, p.state == gobreaker.StateClosed:
		return gobreaker.StateClosed
	case c.remaining(p) > 0:
		return gobreaker.StateOpen
	}
	return gobreaker.StateHalfOpen
}

// obey starts afresh if the force has changed.
func (c *circuit) obey(ctx context.Context, job executor.Job, force Force) {
	if c.phase.Load().force == force {
		return
	}
	c.update(ctx, job, func(p *phase) *phase {
		switch force {
		case p.force:
			return p
		case ForcedOpen:
			return &phase{state: gobreaker.StateOpen, since: time.Now(), force: force}
		case ForcedClosed:
			return &phase{state: gobreaker.StateClosed, force: force}
		}
		return c.closed()
	})
}

// enter returns a pass, or else how long to wait.
func (c *circuit) enter(ctx context.Context, job executor.Job) (ticket pass, wait time.Duration) {
	p := c.phase.Load()
	if p.state != gobreaker.StateClosed && c.remaining(p) == 0 {
		p, ticket.probe = c.startProbe(ctx, job)
	}
	switch {
	case p.state == gobreaker.StateClosed, ticket.probe != nil:
		return pass{c, p, ticket.probe}, 0
	case p.spares(job.Tenant):
		return p.others.enter(ctx, job)
	}
	if wait = c.remaining(p); wait == 0 {
		wait = min(probeWait, c.breaker.settings.Timeout)
	}
	return pass{}, wait
}

// startProbe makes job a probe if there is a place for one.
func (c *circuit) startProbe(ctx context.Context, job executor.Job) (*phase, *trial) {
	c.update(ctx, job, func(p *phase) *phase {
		if p.state == gobreaker.StateOpen && p.force == NotForced && c.remaining(p) == 0 {
			return p.then(gobreaker.StateHalfOpen)
		}
		return p
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	p, s := c.phase.Load(), &c.breaker.settings
	if p.state != gobreaker.StateHalfOpen {
		return p, nil
	}
	// A probe that seems to hang, or waits for its client, gives up its place. Its result still counts.
	p.probes = slices.DeleteFunc(p.probes, func(running *trial) bool {
		return time.Since(running.start) >= s.Timeout || running.job.Parked()-running.parked >= probeWait
	})
	if uint32(len(p.probes))+p.passed >= s.MaxRequests {
		return p, nil
	}
	started := &trial{job, time.Now(), job.Parked()}
	p.probes = append(p.probes, started)
	return p, started
}

func (ticket pass) leave(ctx context.Context, job executor.Job, found evidence) {
	c, began := ticket.circuit, ticket.phase
	if ticket.probe == nil && (found != failure || began.tally == nil) {
		if found == success && began.tally != nil {
			began.tally.succeed()
		}
		return
	}
	c.update(ctx, job, func(p *phase) *phase {
		switch {
		case p != began:
			return p
		case ticket.probe != nil:
			return c.afterProbe(p, ticket.probe, found)
		case p.tally.fail(job.Tenant):
			return c.opened(p.tally)
		}
		return p
	})
}

func (c *circuit) afterProbe(p *phase, ended *trial, found evidence) *phase {
	p.probes = slices.DeleteFunc(p.probes, func(running *trial) bool { return running == ended })
	switch found {
	case failure:
		return p.then(gobreaker.StateOpen)
	case success:
		if p.passed++; p.passed >= c.breaker.settings.MaxRequests {
			return c.closed()
		}
	}
	return p
}

func (c *circuit) opened(t *tally) *phase {
	p := &phase{state: gobreaker.StateOpen, since: time.Now()}
	if suspect, ok := t.suspect(); ok && c.suspects < maxSuspects {
		p.suspect, p.others = suspect, newCircuit(c.breaker, c.key, c.suspects+1)
	}
	return p
}

// update calls next under the lock for the phase to go on with, and announces a change outside it.
func (c *circuit) update(ctx context.Context, job executor.Job, next func(*phase) *phase) {
	if change, changed := c.advance(job, next); changed {
		change.record(ctx)
		c.changes.flush()
	}
}

func (c *circuit) advance(job executor.Job, next func(*phase) *phase) (change stateChange, changed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := c.phase.Load()
	to := next(from)
	if c.phase.Store(to); to.state == from.state {
		return change, false
	}
	change = stateChange{c, job.Executor(), from.state, to}
	c.changes.add(change)
	return change, true
}
