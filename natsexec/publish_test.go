package natsexec_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

const (
	v1Trace  = "5c1f0e9a7b3d4c62a8e1f07d93b2c4e6"
	v1Parent = "00-" + v1Trace + "-1a2b3c4d5e6f7081-01"
)

// sendV1 writes the kept message to the server's socket, with no client library.
func (r *rig) sendV1() {
	conn := must(net.Dial("tcp", r.server.Addr()))
	defer conn.Close()
	must(fmt.Fprintf(conn, "CONNECT {\"headers\":true,\"verbose\":false}\r\n%s", must(os.ReadFile("testdata/v1.nats"))))
	r.until("it is stored", func() bool { return r.count(jobsStream) == 1 })
}

// describeNext consumes one job, and says what its handler saw.
func (r *rig) describeNext(name string) string {
	seen := make(chan string, 1)
	ctx, cancel := context.WithCancel(r.Context())
	result := r.start(ctx, r.executor(), natsexec.Handlers{name: func(ctx context.Context, m natsexec.Message) error {
		span := trace.SpanContextFromContext(ctx)
		seen <- fmt.Sprint(m.Name, " ", m.ID, " ", string(m.Data), " ", span.TraceID(), " ", span.TraceState(), " ", baggage.FromContext(ctx))
		return nil
	}})
	r.drained(0)
	cancel()
	check(receive(r, result))
	return receive(r, seen)
}

func TestVersion1MessageIsStillRead(t *testing.T) {
	r := parallelRig(t)
	r.sendV1()
	equal(r, "job", r.describeNext("email.welcome"), `email.welcome welcome-42 {"user":42} `+v1Trace+" shop=eu plan=gold")
}

func TestPublishWritesTheVersion1Message(t *testing.T) {
	r := parallelRig(t)
	r.sendV1()
	kept := must(r.stream(jobsStream).GetMsg(t.Context(), 1))
	check(r.js.DeleteStream(t.Context(), jobsStream))

	ctx := propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{}).Extract(t.Context(),
		propagation.MapCarrier{"traceparent": v1Parent, "tracestate": "shop=eu", "baggage": "plan=gold"})
	check(r.open().Publish(ctx, natsexec.Message{Name: "email.welcome", ID: "welcome-42", Data: []byte(`{"user":42}`)}))
	got := must(r.stream(jobsStream).GetMsg(t.Context(), 1))
	if got.Subject != kept.Subject || !slices.Equal(got.Data, kept.Data) || !maps.EqualFunc(got.Header, kept.Header, slices.Equal) {
		t.Errorf("published %+v, want %+v", got, kept)
	}
}

func TestHeadersAreReadInAnyCase(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nats.Header{"penstock-version": {"1"}, "NATS-MSG-ID": {"7"}, "Traceparent": {v1Parent}, "TraceState": {"a=b"}, "Baggage": {"c=d"}}, []byte("x"))
	equal(r, "job", r.describeNext("job"), "job 7 x "+v1Trace+" a=b c=d")
}

func TestMessageWithoutHeadersIsAJob(t *testing.T) {
	r := parallelRig(t)
	r.send("größe:ändern", nil, nil)
	equal(r, "job", r.describeNext("größe:ändern"), "größe:ändern   "+trace.TraceID{}.String()+"  ")
}

func TestJobThatLooksLikeAServersNoticeRuns(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nats.Header{"Status": {"408"}, "Nats-Pending-Messages": {"1"}}, nil)
	r.consume(r.executor(), succeed)
	r.drained(0)
}

func TestDuplicateOfAJobThatWasNeverStoredIsAnError(t *testing.T) {
	r := parallelRig(t)
	check(r.js.DeleteStream(t.Context(), jobsStream))
	must(r.js.Conn().Subscribe("penstock.test.jobs.>", func(m *nats.Msg) { // as a 2.10 cluster answers
		check(m.Respond([]byte(`{"stream":"penstock-jobs-test","seq":0,"duplicate":true}`)))
	}))
	job := natsexec.Message{Name: "job", ID: "7"}
	r.wantError(r.q.Publish(t.Context(), job), "has not stored it")
	_, err := r.q.PublishBatch(t.Context(), []natsexec.Message{job})
	r.wantError(err, "has not stored it")
}

func TestDuplicateIDIsStoredOnce(t *testing.T) {
	r := parallelRig(t)
	for _, id := range []string{"a", "a", "b", "", ""} {
		check(r.q.Publish(t.Context(), natsexec.Message{Name: "job", ID: id}))
	}
	equal(r, "jobs", r.count(jobsStream), 4)
}

func (r *rig) wantError(err error, text string) {
	r.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		r.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestOversizedPayloadIsRefusedWithTheLimit(t *testing.T) {
	r := parallelRig(t)
	room := 1<<20 - len("NATS/1.0\r\nPenstock-Version: 1\r\n\r\n")
	check(r.q.Publish(t.Context(), natsexec.Message{Name: "job", Data: make([]byte, room)}))
	err := r.q.Publish(t.Context(), natsexec.Message{Name: "job", Data: make([]byte, room+1)})
	r.wantError(err, "1048577 bytes; the limit is 1048576")
	equal(r, "matches ErrMaxPayload", errors.Is(err, nats.ErrMaxPayload), true)

	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxMsgSize = 500 })
	r.wantError(r.open().Publish(t.Context(), natsexec.Message{Name: "job", Data: make([]byte, 500)}), "the limit is 500")
}

func TestFullQueueRefusesNewJobsAndKeepsOldOnes(t *testing.T) {
	r := parallelRig(t)
	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.MaxMsgs = 1 })
	r.publish(1)
	r.wantError(r.open().Publish(t.Context(), natsexec.Message{Name: "job"}), "maximum messages exceeded")
	equal(r, "kept", string(must(r.stream(jobsStream).GetMsg(t.Context(), 1)).Data), "0")
}

func TestBadInputIsNamed(t *testing.T) {
	r := parallelRig(t)
	ctx := t.Context()
	for _, name := range []string{"", "a b", "a.*", "a.>", "a..b", ".a", "a\r\nPUB x", "\xff", strings.Repeat("a", 129)} {
		r.wantError(r.q.Publish(ctx, natsexec.Message{Name: name}), "job name")
		r.wantError(r.q.Consume(ctx, r.executor(), natsexec.Handlers{name: succeed}), "job name")
	}
	for _, id := range []string{" a", "a\r\nNats-Rollup: all", strings.Repeat("a", 257)} {
		r.wantError(r.q.Publish(ctx, natsexec.Message{Name: "job", ID: id}), "ID")
	}
	for _, tenant := range []string{"\xff", strings.Repeat("é", 1000)} {
		r.wantError(r.q.Publish(ctx, natsexec.Message{Name: "job", Tenant: tenant}), "tenant")
	}
	equal(r, "jobs", r.count(jobsStream), 0)

	for _, name := range []string{"", "a.b", "a b", "*", strings.Repeat("a", 65)} {
		_, err := natsexec.Open(ctx, r.js, name)
		r.wantError(err, "queue name")
	}
	for text, opt := range map[string]natsexec.Option{
		"max failures is 0":      natsexec.WithMaxFailures(0),
		"backoff is 1m0s to 1s":  natsexec.WithBackoff(time.Minute, time.Second),
		"ack wait is 30ns":       natsexec.WithAckWait(30),
		"replicas is 0":          natsexec.WithReplicas(0),
		"non-clustered":          natsexec.WithReplicas(3),
		"logger is nil":          natsexec.WithLogger(nil),
		"tracer provider is nil": natsexec.WithTracerProvider(nil),
		"meter provider is nil":  natsexec.WithMeterProvider(nil),
		"option 1 is nil":        nil,
	} {
		_, err := natsexec.Open(ctx, r.js, "other", opt)
		r.wantError(err, text)
	}
	_, err := natsexec.Open(ctx, nil, "other")
	r.wantError(err, "JetStream is nil")
	r.wantError(r.q.Consume(ctx, nil, natsexec.Handlers{"job": succeed}), "executor is nil")
	r.wantError(r.q.Consume(ctx, r.executor(executor.Single()), nil), "no handlers")
	r.wantError(r.q.Consume(ctx, r.executor(), natsexec.Handlers{"job": nil}), "handler of job is nil")
}
