package executor

import (
	"context"
	"errors"
	"time"
)

// A Party is whose fault an attempt's ending is.
type Party int

// The parties. Only Dependency is evidence that a breaker or a limit may act on.
const (
	Nobody     Party = iota // it succeeded, or the executor or a layer refused or stopped it
	Dependency              // the task, or what it called, failed or hung
	Caller                  // the submitter gave up, left too little time, or asked for the impossible
	Client                  // the remote client of a handler sent something bad, stalled or left
)

// String returns the party's name in lower case.
func (p Party) String() string { return nameOf(p, "nobody", "dependency", "caller", "client") }

// Blame marks err as party's fault, for a task that knows better than [Blamed] can. It returns nil
// for nil.
func Blame(party Party, err error) error {
	if err == nil {
		return nil
	}
	return &blamedError{err, party}
}

type blamedError struct {
	error
	party Party
}

func (b *blamedError) Unwrap() error { return b.error }

// Blamed says whose fault it is that an attempt, made with ctx, ended with err. The first rule that
// fits decides:
//
//	no error                                               Nobody
//	marked by [Blame], as the errors of a Timeout are      the outermost mark's party
//	a panic                                                Dependency
//	a refusal, or stopped by ShutdownNow                   Nobody
//	cancelled, or ctx has ended or reached its deadline    Caller
//	anything else                                          Dependency
//
// The caller chose its deadline, and may have spent most of it in a queue, so one expired deadline
// says nothing about the dependency.
func Blamed(ctx context.Context, err error) Party {
	if err == nil {
		return Nobody
	}
	if blamed, ok := errors.AsType[*blamedError](err); ok {
		return blamed.party
	}
	if _, ok := errors.AsType[*PanicError](err); ok {
		return Dependency
	}
	ended := ctx.Err() != nil
	switch {
	case errors.Is(err, ErrRejected), errors.Is(err, ErrStopped), ended && errors.Is(context.Cause(ctx), ErrStopped):
		return Nobody
	case ended, errors.Is(err, context.Canceled):
		return Caller
	}
	// A socket or a peer that was given the deadline may notice it before ctx does.
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		return Caller
	}
	return Dependency
}
