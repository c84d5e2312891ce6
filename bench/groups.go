package main

import (
	"context"

	conc "github.com/sourcegraph/conc/pool"
	"github.com/sourcegraph/conc/stream"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/executor"
)

// groups run tasks in groups of a size, each of which would be cancelled by its first error.
func groups(size int) []contender {
	inGroups := func(w *workload, group func(n int) error) runner {
		return w.batches(func(n int) {
			for ; n > 0; n -= size {
				check(group(min(n, size)))
			}
		})
	}
	return []contender{
		{"Penstock", ours, func(w *workload) runner {
			e, task := w.executor(), executor.Task(w.task)
			return inGroups(w, func(n int) error {
				g := executor.NewGroup(w.ctx, e)
				for range n {
					check(g.Go(task))
				}
				return g.Wait()
			})
		}},
		{"errgroup", peer, func(w *workload) runner {
			task := w.fallible
			return inGroups(w, func(n int) error {
				g, _ := errgroup.WithContext(w.ctx)
				g.SetLimit(w.workers)
				for range n {
					g.Go(task)
				}
				return g.Wait()
			})
		}},
		{"conc", peer, func(w *workload) runner {
			task := w.task
			return inGroups(w, func(n int) error {
				g := conc.New().WithMaxGoroutines(w.workers).WithContext(w.ctx).WithCancelOnError()
				for range n {
					g.Go(task)
				}
				return g.Wait()
			})
		}},
		{"pond", peer, func(w *workload) runner {
			p, task := w.pond(), w.fallible
			return inGroups(w, func(n int) error {
				g := p.NewGroupContext(w.ctx)
				for range n {
					g.SubmitErr(task)
				}
				return g.Wait()
			})
		}},
	}
}

// orderedStreams map a stream of inputs to results in the same order, in bounded memory.
var orderedStreams = []contender{
	{"Penstock", ours, func(w *workload) runner {
		e, f := w.executor(), func(ctx context.Context, i int) (int, error) { return i, w.task(ctx) }
		return w.batches(func(n int) {
			inputs := func(yield func(int) bool) {
				for i := 0; i < n && yield(i); i++ {
				}
			}
			for _, err := range executor.Map(w.ctx, e, inputs, f) {
				check(err)
			}
		})
	}},
	{"conc", peer, func(w *workload) runner {
		return w.batches(func(n int) {
			s, sum := stream.New().WithMaxGoroutines(w.workers), 0
			for i := range n {
				s.Go(func() stream.Callback {
					w.plain()
					return func() { sum += i }
				})
			}
			s.Wait()
		})
	}},
}
