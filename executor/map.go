package executor

import (
	"context"
	"errors"
	"iter"
)

var errConsumerGone = errors.New("the loop over Map has ended")

// Map runs f on each input and yields the results in the inputs' order. It reads ahead of the
// consumer by at most twice the executor's Max plus 64 inputs, so they may be endless.
//
// An input that fails or is refused yields its error, and the sequence goes on; it ends with an
// error when ctx ends or the executor shuts down. When the consumer breaks, the jobs in flight are
// cancelled and awaited. The inputs are read on the consumer's goroutine, so no result is yielded
// while the next input is being waited for.
func Map[In, Out any](ctx context.Context, e *Executor, inputs iter.Seq[In], f func(context.Context, In) (Out, error), opts ...TaskOption) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		var zero Out
		if ctx == nil || inputs == nil || f == nil {
			yield(zero, e.misuse(errors.New("the context, the inputs or the function is nil")))
			return
		}
		g := NewGroup(ctx, e)
		defer func() {
			g.cancel(errConsumerGone)
			_ = g.Wait() // each error has gone to its own future
		}()
		w := window[Out]{ctx: context.WithoutCancel(ctx), yield: yield}
		ahead := 2*e.Limits().Max + 64
		for input := range inputs {
			future, s := new(Future[Out]), g.newSubmission()
			err := goTyped(g, &s, func(ctx context.Context) (Out, error) { return f(ctx, input) }, &future.value, future, opts)
			if s.job == nil {
				yield(zero, err)
				return
			}
			future.follow(&s, e)
			w.futures = append(w.futures, future)
			if err != nil && (ctx.Err() != nil || errors.Is(err, ErrShutdown)) {
				break
			}
			if !w.drainTo(ahead - 1) {
				return
			}
		}
		w.drainTo(0)
	}
}

// A window holds the results that Map has not yielded yet, oldest first.
type window[T any] struct {
	ctx     context.Context
	yield   func(T, error) bool
	futures []*Future[T]
}

// drainTo yields the results that are ready, and waits for more until at most keep are left. It
// returns false if the consumer has had enough.
func (w *window[T]) drainTo(keep int) bool {
	for len(w.futures) > keep || len(w.futures) > 0 && w.futures[0].job.Load() == nil {
		future := w.futures[0]
		w.futures[0], w.futures = nil, w.futures[1:]
		if !w.yield(future.Wait(w.ctx)) {
			return false
		}
	}
	return true
}
