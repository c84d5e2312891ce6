package adaptertest

import (
	"context"
	"testing"

	"github.com/penstock-go/penstock/executor"
)

// Blames checks whose fault the job's error says that it is, whatever became of any context.
func (e Ending) Blames(t *testing.T, want executor.Party) {
	t.Helper()
	if got := executor.Blamed(context.Background(), e.Err); got != want {
		t.Errorf("%q is blamed on the %v, want the %v", e.Err, got, want)
	}
}
