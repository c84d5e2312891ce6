package natsexec_test

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/natsserver"
	"github.com/penstock-go/penstock/natsexec"
)

const (
	jobsStream = "penstock-jobs-test"
	deadStream = "penstock-dead-test"
	patience   = 2 * time.Minute // only a failing test waits this long
)

// A rig is a server of a test's own, with the queue "test".
type rig struct {
	*testing.T
	server *natsserver.Server
	js     jetstream.JetStream
	q      *natsexec.Queue
}

// newRig's ack wait is so long that a job which is dropped, and not handed back, fails its test.
func newRig(t *testing.T, opts ...natsexec.Option) *rig {
	r := &rig{T: t, server: must(natsserver.Start(t.TempDir(), ""))}
	t.Cleanup(r.server.Stop)
	r.js = connect(r.server.URL())
	t.Cleanup(r.js.Conn().Close)
	r.q = r.open(opts...)
	return r
}

func parallelRig(t *testing.T, opts ...natsexec.Option) *rig {
	t.Parallel()
	return newRig(t, opts...)
}

func connect(url string) jetstream.JetStream {
	nc := must(nats.Connect(url, nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond)))
	return must(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))
}

func (r *rig) open(opts ...natsexec.Option) *natsexec.Queue {
	return must(natsexec.Open(r.Context(), r.js, "test", append([]natsexec.Option{
		natsexec.WithBackoff(time.Millisecond, 2*time.Millisecond), natsexec.WithAckWait(time.Hour),
		natsexec.WithLogger(slog.New(slog.DiscardHandler)),
	}, opts...)...))
}

func (r *rig) restartServer() {
	reconnects := r.js.Conn().Stats().Reconnects
	check(r.server.Restart(""))
	r.until("the client reconnects", func() bool {
		return r.js.Conn().Stats().Reconnects > reconnects && r.js.Conn().IsConnected()
	})
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func (r *rig) executor(opts ...executor.Option) *executor.Executor {
	e := must(executor.New(append(opts, executor.WithErrorHandler(func(context.Context, executor.Job, error) {}))...))
	r.Cleanup(func() { e.ShutdownNow() })
	return e
}

// consume runs Consume with a handler for the name "job". The function it returns stops it.
func (r *rig) consume(e *executor.Executor, h natsexec.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	result := r.start(ctx, e, natsexec.Handlers{"job": h})
	stop = sync.OnceFunc(func() {
		cancel()
		if err := receive(r, result); err != nil {
			r.Errorf("Consume: %v", err)
		}
	})
	r.Cleanup(func() {
		cancel()
		e.ShutdownNow()
		stop()
	})
	return stop
}

func (r *rig) start(ctx context.Context, e *executor.Executor, handlers natsexec.Handlers) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.q.Consume(ctx, e, handlers) }()
	return result
}

// publish sends n jobs named "job", with their numbers as payloads.
func (r *rig) publish(n int) {
	var senders sync.WaitGroup
	for first := range 16 {
		senders.Go(func() {
			for i := first; i < n; i += 16 {
				check(r.q.Publish(r.Context(), natsexec.Message{Name: "job", Data: []byte(strconv.Itoa(i))}))
			}
		})
	}
	senders.Wait()
}

// send publishes as a producer in another language would.
func (r *rig) send(name string, header nats.Header, data []byte) {
	must(r.js.PublishMsg(r.Context(), &nats.Msg{Subject: "penstock.test.jobs." + name, Header: header, Data: data}))
}

func (r *rig) stream(name string) jetstream.Stream { return must(r.js.Stream(r.Context(), name)) }
func (r *rig) count(name string) int               { return int(r.stream(name).CachedInfo().State.Msgs) }

func (r *rig) configure(name string, change func(*jetstream.StreamConfig)) {
	config := r.stream(name).CachedInfo().Config
	change(&config)
	must(r.js.UpdateStream(r.Context(), config))
}

// state is the server's view of the consumers; it is empty until one has started.
func (r *rig) state() jetstream.ConsumerInfo {
	c, err := r.js.Consumer(r.Context(), jobsStream, "penstock")
	if err != nil {
		return jetstream.ConsumerInfo{}
	}
	return *c.CachedInfo()
}

func (r *rig) deliveries() int { return int(r.state().Delivered.Consumer) }

// answers yields what consumers tell the server: +ACK, -NAK, +WPI and +TERM.
func (r *rig) answers() <-chan *nats.Msg {
	answers := make(chan *nats.Msg, 4096)
	must(r.js.Conn().ChanSubscribe("$JS.ACK.>", answers))
	return answers
}

// drained waits for the queue to empty, and checks how many of its jobs died.
func (r *rig) drained(dead int) {
	r.Helper()
	r.until("the queue is empty", func() bool { return r.count(jobsStream) == 0 })
	equal(r, "dead letters", r.count(deadStream), dead)
}

// letter returns the only dead letter, once the queue is empty.
func (r *rig) letter() *jetstream.RawStreamMsg {
	r.Helper()
	r.drained(1)
	return must(r.stream(deadStream).GetLastMsgForSubject(r.Context(), "penstock.test.dead"))
}

// until polls, since neither the server nor the executor announces its changes.
func (r *rig) until(what string, happened func() bool) {
	r.Helper()
	tick, timeout := time.Tick(5*time.Millisecond), time.After(patience)
	for !happened() {
		select {
		case <-tick:
		case <-timeout:
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](r *rig, c <-chan T) (v T) {
	r.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		r.Fatalf("gave up waiting for a %T", v)
	}
	return v
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func succeed(context.Context, natsexec.Message) error { return nil }

// A gate holds jobs until it is closed or they are cancelled.
type gate chan struct{}

func (g gate) task(ctx context.Context) error {
	select {
	case <-g:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) handle(ctx context.Context, _ natsexec.Message) error { return g.task(ctx) }

// collect returns a handler that succeeds, and the messages it is given.
func collect() (natsexec.Handler, <-chan natsexec.Message) {
	seen := make(chan natsexec.Message, 64)
	return func(_ context.Context, m natsexec.Message) error {
		seen <- m
		return nil
	}, seen
}
