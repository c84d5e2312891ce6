package natsexec_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/natsserver"
)

// The example has no checked output, since it needs a server.
func TestTheExampleReturnsAfterItsOneJob(t *testing.T) {
	server := must(natsserver.Start(t.TempDir(), ""))
	defer server.Stop()
	t.Setenv("NATS_URL", server.URL())

	Example()

	nc := must(nats.Connect(server.URL()))
	defer nc.Close()
	state := must(must(jetstream.New(nc)).Stream(t.Context(), "penstock-jobs-mail")).CachedInfo().State
	if state.LastSeq != 1 {
		t.Errorf("%d jobs were published, want 1", state.LastSeq)
	}
}
