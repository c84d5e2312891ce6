package adaptertest

import (
	"context"
	"testing"

	"github.com/penstock-go/penstock/executor"
)

// ExtraAllocations is how many more allocations f makes than one plain job of e does.
func ExtraAllocations(t *testing.T, e *executor.Executor, f func()) float64 {
	task := func(context.Context) (any, error) { return nil, nil }
	job := testing.AllocsPerRun(2000, func() { _, _ = executor.Call(t.Context(), e, task) })
	return testing.AllocsPerRun(2000, f) - job
}
