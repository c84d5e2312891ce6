// Package adapter holds what httpexec and grpcexec share: how a call becomes a job, and what its
// client is told when the job yields no answer.
package adapter

import (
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

// Serve runs the handler of an incoming call.
func (l Labels) Serve(ctx context.Context, e *executor.Executor, t executor.Task) error {
	return l.do(ctx, e, t, executor.Sheddable(), executor.Once())
}

// Send runs an outgoing call, at most once unless it is repeatable.
func (l Labels) Send(ctx context.Context, e *executor.Executor, t executor.Task, repeatable bool) error {
	if repeatable {
		return l.do(ctx, e, t)
	}
	return l.do(ctx, e, t, executor.Once())
}

func (l Labels) do(ctx context.Context, e *executor.Executor, t executor.Task, marks ...executor.TaskOption) error {
	route, err := clean("route", l.Route)
	if err != nil {
		return err
	}
	tenant, err := clean("tenant", l.Tenant)
	if err != nil {
		return err
	}
	if route == "" {
		route = Unrouted
	}
	opts := [5]executor.TaskOption{executor.Named(route), executor.Tenant(tenant), executor.Priority(l.Priority)}
	return e.Do(ctx, t, append(opts[:3], marks...)...)
}

// clean makes a label fit for spans and metrics, whose exporters refuse text that is not UTF-8.
func clean(what, label string) (string, error) {
	if len(label) <= executor.MaxLabelLength && !utf8.ValidString(label) {
		label = strings.ToValidUTF8(label, string(utf8.RuneError))
	}
	if len(label) > executor.MaxLabelLength {
		return "", labelError(what)
	}
	return label, nil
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
