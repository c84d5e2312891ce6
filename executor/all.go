package executor

import "context"

// All runs the functions as a [Group] and returns their results in the same order. The first error
// cancels the rest, and is returned once they have all ended.
func All[T any](ctx context.Context, e *Executor, fs []func(context.Context) (T, error), opts ...TaskOption) ([]T, error) {
	g := NewGroup(ctx, e)
	results := make([]T, len(fs))
	for i, f := range fs {
		if s := g.newSubmission(); goTyped(g, &s, f, &results[i], (*failFast)(g), opts) != nil {
			break
		}
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
