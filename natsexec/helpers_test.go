package natsexec_test

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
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
	log    *logbook
}

// newRig's ack wait is so long that a job which is dropped, and not handed back, fails its test.
func newRig(t *testing.T, opts ...natsexec.Option) *rig {
	r := bareRig(t, "")
	r.q = r.open(opts...)
	return r
}

// bareRig has a server with the given configuration, and no queue yet.
func bareRig(t *testing.T, config string) *rig {
	r := &rig{T: t, server: must(natsserver.Start(t.TempDir(), config)), log: new(logbook)}
	t.Cleanup(r.server.Stop)
	return r.reconnected()
}

// reconnected returns a copy of r with a connection of its own, as another process has.
func (r *rig) reconnected(opts ...nats.Option) *rig {
	other := *r
	other.js, other.q = connect(r.server.URL(), opts...), nil
	r.Cleanup(other.js.Conn().Close)
	return &other
}

// account is the configuration of a server whose only account has the given limits.
func account(limits string) string {
	return "accounts { A { users: [{user: a, password: a}], " + limits + " } }\nno_auth_user: a"
}

func (r *rig) onOldServer() bool {
	return strings.HasPrefix(r.js.Conn().ConnectedServerVersion(), "2.9.")
}

func (r *rig) skipOnOldServer(lacks string) {
	if r.onOldServer() {
		r.Skip("the server has no " + lacks)
	}
}

// A logbook keeps what the queue logs.
type logbook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logbook) count(text string) int { return strings.Count(l.String(), text) }

func parallelRig(t *testing.T, opts ...natsexec.Option) *rig {
	t.Parallel()
	return newRig(t, opts...)
}

func connect(url string, opts ...nats.Option) jetstream.JetStream {
	nc := must(nats.Connect(url, append(opts, nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...))
	return must(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))
}

func (r *rig) open(opts ...natsexec.Option) *natsexec.Queue {
	return must(r.tryOpen(opts...))
}

func (r *rig) tryOpen(opts ...natsexec.Option) (*natsexec.Queue, error) {
	return natsexec.Open(r.Context(), r.js, "test", append([]natsexec.Option{
		natsexec.WithBackoff(time.Millisecond, 2*time.Millisecond), natsexec.WithAckWait(time.Hour),
		natsexec.WithLogger(slog.New(slog.NewTextHandler(r.log, nil))),
	}, opts...)...)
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
	must(r.q.PublishBatch(r.Context(), numbered(n)))
}

func numbered(n int) []natsexec.Message {
	jobs := make([]natsexec.Message, n)
	for i := range jobs {
		jobs[i] = natsexec.Message{Name: "job", Data: []byte(strconv.Itoa(i))}
	}
	return jobs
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

// configureConsumer makes or changes the JetStream consumer, as an operator would.
func (r *rig) configureConsumer(change func(*jetstream.ConsumerConfig)) {
	config := r.state().Config
	config.Durable = "penstock"
	change(&config)
	must(r.js.CreateOrUpdateConsumer(r.Context(), jobsStream, config))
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
	answers := make(chan *nats.Msg, 1<<16)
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
			r.Fatalf("gave up waiting until %s; the log has:\n%.4000s", what, r.log)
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
