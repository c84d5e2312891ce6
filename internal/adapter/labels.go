// Package adapter holds what httpexec and grpcexec share: how a call becomes a job, and what its
// client is told when the job yields no answer.
package adapter

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/executor"
)

// Unrouted names the jobs of calls that have no route.
const Unrouted = "unrouted"

// Labels describe the job of one call. They may hold whatever a client sent.
type Labels struct {
	Route, Tenant string
	Priority      int
}

// A Kind is what the executor may do with a call's job.
type Kind int

// The kinds.
const (
	Incoming   Kind = iota // Sheddable and Once
	Outgoing               // Once
	Repeatable             // outgoing, and safe to send again
)

// Do runs t as the job of a call.
func (l Labels) Do(ctx context.Context, e *executor.Executor, kind Kind, t executor.Task) error {
	if l.Route == "" {
		l.Route = Unrouted
	}
	if err := cmp.Or(clean("route", &l.Route), clean("tenant", &l.Tenant)); err != nil {
		return err
	}
	// Appending the options to a slice would move them to the heap.
	name, tenant, priority := executor.Named(l.Route), executor.Tenant(l.Tenant), executor.Priority(l.Priority)
	switch kind {
	case Incoming:
		return e.Do(ctx, t, name, tenant, priority, executor.Once(), executor.Sheddable())
	case Outgoing:
		return e.Do(ctx, t, name, tenant, priority, executor.Once())
	}
	return e.Do(ctx, t, name, tenant, priority)
}

// clean makes a label fit for spans and metrics, whose exporters refuse text that is not UTF-8.
func clean(what string, label *string) error {
	if len(*label) <= executor.MaxLabelLength && !utf8.ValidString(*label) {
		*label = strings.ToValidUTF8(*label, string(utf8.RuneError))
	}
	if len(*label) > executor.MaxLabelLength {
		return labelError(what)
	}
	return nil
}

// A labelError names a label that is too long.
type labelError string

func (what labelError) Error() string {
	return fmt.Sprintf("the %s is longer than %d bytes", string(what), executor.MaxLabelLength)
}

// MustHave panics if a wrapper is built without an executor, which would otherwise show only at the
// first call.
func MustHave(e *executor.Executor, pkg string) {
	if e == nil {
		panic(pkg + ": the executor is nil")
	}
}
