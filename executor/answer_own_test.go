package executor_test

import (
	"context"
	"testing"

	"github.com/penstock-go/penstock/executor"
)

func TestATaskThatAnswersItsOwnJobSucceeds(t *testing.T) {
	for way, submit := range waysIn {
		bubble(t, way, func(t *testing.T) {
			var outcomes record[executor.Outcome]
			p := newPool(t, executor.WithMiddleware(onDone(func(_ context.Context, _ executor.Job, r executor.Result) { outcomes.add(r.Outcome) })))
			must(t, submit(p, func(ctx context.Context) error {
				job, _ := executor.JobOf(ctx)
				equal(t, "taken", executor.Answer(job, struct{}{}) || executor.Answer(job, 1), true) // Submit's is typed
				return nil
			}))
			must(t, p.Close())
			sequence(t, "outcomes", outcomes.all(), executor.Succeeded)
		})
	}
}
