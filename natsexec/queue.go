package natsexec

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/nats-io/nats.go/jetstream"
	"go.opentelemetry.io/otel/trace"
)

// A Queue is a named set of jobs in JetStream. It is safe for concurrent use, and needs no closing.
type Queue struct {
	settings
	js         jetstream.JetStream
	name       string
	jobs, dead *jetstream.StreamConfig // as Open found them
	jobPrefix  string                  // a job's subject, less its name
	tracer     trace.Tracer
	throttle   *throttle
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Open returns the queue of the given name: up to 64 letters, digits, hyphens and underscores.
//
// It creates the streams penstock-jobs-NAME and penstock-dead-NAME, on disk, if they are missing.
// Those that exist keep their settings, and one that lets the server drop jobs is logged. If the
// account requires max_bytes, a new stream gets 256 MiB, or an eighth of the account if that is less.
//
// For as long as the program keeps the Queue, its [Stats] are reported as the gauges
// penstock.nats.backlog, penstock.nats.oldest.age and penstock.nats.dead.
func Open(ctx context.Context, js jetstream.JetStream, name string, opts ...Option) (*Queue, error) {
	if !queueName.MatchString(name) {
		return nil, fmt.Errorf("natsexec: queue name %.80q is not 1 to 64 letters, digits, hyphens and underscores", name)
	}
	q := &Queue{js: js, name: name}
	if err := q.open(ctx, opts); err != nil {
		return nil, q.wrap(err)
	}
	return q, nil
}

func (q *Queue) open(ctx context.Context, opts []Option) (err error) {
	if q.js == nil {
		return errors.New("the JetStream is nil")
	}
	if q.settings, err = newSettings(opts); err != nil {
		return err
	}
	q.jobPrefix = q.subject("jobs.")
	q.tracer = q.tracerProvider.Tracer(ScopeName)
	q.logger = q.logger.With("queue", q.name)
	q.throttle = &throttle{messages: map[string]repeats{}}
	q.jobs, err = q.openStream(ctx, jetstream.StreamConfig{
		Name: q.resource("jobs"), Subjects: []string{q.jobPrefix + ">"}, Retention: jetstream.WorkQueuePolicy, Replicas: q.replicas,
	})
	if err != nil {
		return err
	}
	q.dead, err = q.openStream(ctx, jetstream.StreamConfig{
		Name: q.resource("dead"), Subjects: []string{q.subject("dead"), q.subject("oversized")}, Replicas: q.replicas,
	})
	if err != nil {
		return err
	}
	if err := q.checkStreams(ctx); err != nil {
		return err
	}
	return q.registerGauges()
}

func (q *Queue) subject(kind string) string  { return "penstock." + q.name + "." + kind }
func (q *Queue) resource(kind string) string { return "penstock-" + kind + "-" + q.name }
func (q *Queue) wrap(err error) error        { return fmt.Errorf("natsexec: queue %q: %w", q.name, err) }
