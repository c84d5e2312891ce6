package natsexec_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

// labelsOfNext consumes one job, and returns the priority and tenant that the executor was given.
func (r *rig) labelsOfNext() string {
	seen := make(chan string, 1)
	defer r.consume(r.executor(executor.WithMiddleware(executor.Middleware{Done: func(_ context.Context, job executor.Job, _ executor.Result) {
		m := job.Payload.(natsexec.Message)
		equal(r, "the message agrees", m.Priority == job.Priority && m.Tenant == job.Tenant, true)
		seen <- fmt.Sprintf("%d %q", job.Priority, job.Tenant)
	}})), succeed)()
	return receive(r, seen)
}

func TestGivenPriorityAndTenantReachTheExecutorAsText(t *testing.T) {
	r := parallelRig(t)
	check(r.q.Publish(t.Context(), natsexec.Message{Name: "job", Priority: -3, Tenant: " größe\r\nNats-Rollup: all"}))
	equal(r, "labels", r.labelsOfNext(), `-3 " größe\r\nNats-Rollup: all"`)
}

func TestMalformedPriorityOrTenantIsIgnored(t *testing.T) {
	for want, header := range map[string]nats.Header{
		`0 ""`:     nil,
		`2 "a b"`:  {"penstock-priority": {"2"}, "PENSTOCK-TENANT": {"a%20b"}},
		`0 "acme"`: {"Penstock-Priority": {"high"}, "Penstock-Tenant": {"acme"}},
		`1 ""`:     {"Penstock-Priority": {"1"}, "Penstock-Tenant": {"%ff"}},
		`3 ""`:     {"Penstock-Priority": {"3"}, "Penstock-Tenant": {strings.Repeat("a", 5000)}},
	} {
		t.Run(want, func(t *testing.T) {
			r := parallelRig(t)
			r.send("job", header, nil)
			equal(r, "labels", r.labelsOfNext(), want)
		})
	}
}
