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
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Open returns the queue of the given name: up to 64 letters, digits, hyphens and underscores.
//
// It creates the streams penstock-jobs-NAME and penstock-dead-NAME, on disk, if they are missing.
// Those that exist keep their settings.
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
	if q.jobs, err = q.stream(ctx, "jobs", jetstream.WorkQueuePolicy, q.jobPrefix+">"); err != nil {
		return err
	}
	q.dead, err = q.stream(ctx, "dead", jetstream.LimitsPolicy, q.subject("dead"), q.subject("oversized"))
	return err
}

// stream finds one of the queue's streams, or creates it.
func (q *Queue) stream(ctx context.Context, kind string, retention jetstream.RetentionPolicy, subjects ...string) (*jetstream.StreamConfig, error) {
	name := q.resource(kind)
	stream, err := q.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = q.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: subjects, Retention: retention, Replicas: q.replicas,
			Discard: jetstream.DiscardNew, // a limit that is set later refuses jobs, and drops none
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening JetStream stream %s: %w", name, err)
	}
	return &stream.CachedInfo().Config, nil
}

// sizeLimit is the most bytes of headers and body that a message to the stream may have.
func (q *Queue) sizeLimit(stream *jetstream.StreamConfig) int {
	limit := int(q.js.Conn().MaxPayload())
	if stream.MaxMsgSize > 0 {
		return min(limit, int(stream.MaxMsgSize))
	}
	return limit
}

func (q *Queue) subject(kind string) string  { return "penstock." + q.name + "." + kind }
func (q *Queue) resource(kind string) string { return "penstock-" + kind + "-" + q.name }
func (q *Queue) wrap(err error) error        { return fmt.Errorf("natsexec: queue %q: %w", q.name, err) }
