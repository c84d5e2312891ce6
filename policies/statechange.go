package policies

import (
	"context"
	"fmt"
	"sync"

	"github.com/sony/gobreaker/v2"
	"go.opentelemetry.io/otel/attribute"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

// A stateChange is a breaker's, brought about by a job of the executor.
type stateChange struct {
	circuit  *circuit
	executor *executor.Executor
	from     gobreaker.State
	to       *phase
}

func (s stateChange) record(ctx context.Context) {
	telemetry.Event(ctx, "breaker.state_change", keyAttr(s.circuit.key),
		attribute.String("from", s.from.String()), attribute.String("to", s.to.state.String()))
}

func (s stateChange) announce() {
	c, settings := s.circuit, &s.circuit.breaker.settings
	name, text := s.describe()
	s.executor.Announce(executor.Event{Name: name, Key: c.key, Text: text})
	if settings.OnStateChange == nil || c.suspects > 0 { // it has heard that this key is open
		return
	}
	if name = settings.Name + "/" + c.key; settings.Name == "" || c.key == "" {
		name = settings.Name + c.key
	}
	settings.OnStateChange(name, s.from, s.to.state)
}

func (s stateChange) describe() (name, text string) {
	whom := ""
	if s.to.suspect != "" {
		whom = fmt.Sprintf(" for tenant %q", telemetry.Label(s.to.suspect))
	} else if s.circuit.suspects > 0 {
		whom = " for the other tenants"
	}
	switch {
	case s.to.force == ForcedOpen:
		return "breaker.opened", "The breaker was forced open."
	case s.to.force == ForcedClosed:
		return "breaker.closed", "The breaker was forced closed."
	case s.to.state == gobreaker.StateOpen:
		return "breaker.opened", fmt.Sprintf("The breaker opened%s, and refuses jobs for %v.", whom, s.circuit.breaker.settings.Timeout)
	case s.to.state == gobreaker.StateHalfOpen:
		return "breaker.half_open", "The breaker lets a trial job through."
	}
	return "breaker.closed", fmt.Sprintf("The breaker closed%s.", whom)
}

// An announcer tells of changes in order and outside any lock, even if a listener submits a job
// that makes another.
type announcer struct {
	mu      sync.Mutex
	pending []stateChange
	busy    bool
}

func (a *announcer) add(change stateChange) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = append(a.pending, change)
}

// flush announces what is pending, unless another call is doing so.
func (a *announcer) flush() {
	a.mu.Lock()
	if a.busy || len(a.pending) == 0 {
		a.mu.Unlock()
		return
	}
	change := a.pending[0]
	a.pending, a.busy = a.pending[1:], true
	a.mu.Unlock()
	defer func() { // even if a listener panics
		a.mu.Lock()
		a.busy = false
		a.mu.Unlock()
		a.flush()
	}()
	change.announce()
}
