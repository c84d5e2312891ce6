package natsexec_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/natsexec"
)

// clusterRig is not parallel, so that no other test's server takes one of its ports.
func clusterRig(t *testing.T) (r *rig) {
	var listeners []net.Listener
	var routes []string
	for i := range 3 {
		listeners = append(listeners, must(net.Listen("tcp", "127.0.0.1:0")))
		routes = append(routes, fmt.Sprintf(`"nats://%s"`, listeners[i].Addr()))
	}
	for i, l := range listeners {
		check(l.Close())
		r = bareRig(t, fmt.Sprintf(`server_name: n%d, cluster { name: c, listen: "%s", routes: [%s] }`, i, l.Addr(), strings.Join(routes, ",")))
	}
	r.until("the cluster has formed", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: "first", Replicas: 3})
		return err == nil
	})
	opts := []natsexec.Option{natsexec.WithReplicas(3)}
	if r.onOldServer() { // it puts off, for the ack wait, a redelivery that a pull has no room for
		opts = append(opts, natsexec.WithAckWait(30*time.Second))
	}
	r.q = r.open(opts...)
	return r
}

// A cluster sends a message only once it has agreed on the delivery, but sends notices at once. The
// large jobs end pulls by their bytes, and the small ones by their count.
func TestEverythingRunsInACluster(t *testing.T) {
	r := clusterRig(t)
	r.runsEverything()
	r.publish(2000)
	must(r.q.PublishBatch(t.Context(), slices.Repeat([]natsexec.Message{{Name: "job", Data: make([]byte, 500_000)}}, 10)))
	r.consume(r.executor(), succeed)
	r.drained(0)
}
