// Package adapter holds what httpexec and grpcexec share: how a call becomes a job, what travels
// with it to the next service, and what its client is told when the job yields no answer.
package adapter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/penstock-go/penstock/executor"
)

// Unrouted names the jobs of calls that have no route.
const Unrouted = "unrouted"

// Labels describe the job of one call. They may hold whatever a client sent. A job that is given no
// tenant or priority inherits it.
type Labels struct {
	Route, Tenant string
	Priority      int
	HasPriority   bool
	Options       []executor.TaskOption // the user's, which override the rest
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
	_, err := run[struct{}](ctx, e, l, kind, t, nil)
	return err
}

// Call is [Labels.Do] for a job with a result, which a layer can then supply.
func Call[T any](ctx context.Context, e *executor.Executor, l Labels, kind Kind, f func(context.Context) (T, error)) (T, error) {
	return run(ctx, e, l, kind, nil, f)
}

// run runs t or f. The options are made in the frame that uses them, and kept in an array: returning
// them, or appending them to a slice, would move each to the heap.
func run[T any](ctx context.Context, e *executor.Executor, l Labels, kind Kind, t executor.Task, f func(context.Context) (T, error)) (none T, err error) {
	if err := cmp.Or(clean("route", &l.Route), clean("tenant", &l.Tenant)); err != nil {
		return none, err
	}
	opts, n := [6]executor.TaskOption{executor.Named(cmp.Or(l.Route, Unrouted))}, 1
	if l.Tenant != "" {
		opts[n], n = executor.Tenant(l.Tenant), n+1
	}
	if l.HasPriority {
		opts[n], n = executor.Priority(l.Priority), n+1
	}
	if kind != Repeatable {
		opts[n], n = executor.Once(), n+1
	}
	if kind == Incoming {
		opts[n], n = executor.Sheddable(), n+1
	}
	if len(l.Options) > 0 {
		opts[n], n = combine(l.Options), n+1
	}
	if t != nil {
		return none, e.Do(ctx, t, opts[:n]...)
	}
	return executor.Call(ctx, e, f, opts[:n]...)
}

// combine makes one option of many. It is nil if any of them is, for the executor to report.
func combine[Option ~func(S), S any](opts []Option) Option {
	if slices.ContainsFunc(opts, func(opt Option) bool { return opt == nil }) {
		return nil
	}
	return func(settings S) {
		for _, opt := range opts {
			opt(settings)
		}
	}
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
