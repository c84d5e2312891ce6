package executor

import (
	"context"
	"errors"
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

// Blamed says whose fault it is that an attempt, made with ctx, ended with err.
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
	switch {
	case errors.Is(err, ErrRejected), errors.Is(context.Cause(ctx), ErrStopped):
		return Nobody
	case ctx.Err() != nil:
		return Caller
	}
	return Dependency
}
