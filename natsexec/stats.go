package natsexec

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Stats is the state of a queue on the server, and so the same in every process.
type Stats struct {
	// Backlog counts the jobs that are waiting, running or in backoff.
	Backlog int
	// OldestAge is how long ago the first of them was published. It is 0 if there is none.
	OldestAge time.Duration
	// Dead counts the dead letters.
	Dead int
}

// Stats asks the server for the queue's state.
func (q *Queue) Stats(ctx context.Context) (s Stats, err error) {
	if s.Backlog, s.OldestAge, err = q.backlog(ctx); err == nil {
		s.Dead, err = q.countDead(ctx)
	}
	if err != nil {
		return Stats{}, q.wrap(err)
	}
	return s, nil
}

// backlog goes by the consumer, if there is one: a server that is stopped as it handles an
// acknowledgement can leave the finished job in the stream.
func (q *Queue) backlog(ctx context.Context) (jobs int, oldest time.Duration, err error) {
	source, err := q.findSource(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return 0, 0, err
	}
	stream, err := q.findStream(ctx, q.jobs.Name)
	if err != nil {
		return 0, 0, err
	}
	state := stream.CachedInfo().State
	jobs, published, finished := int(state.Msgs), state.FirstTime, uint64(0)
	if source != nil {
		info := source.CachedInfo()
		jobs, finished = min(jobs, int(info.NumPending)+info.NumAckPending), info.AckFloor.Stream
	}
	if jobs == 0 {
		return 0, 0, nil
	}
	if state.FirstSeq <= finished {
		first, err := q.get(ctx, stream, finished+1, jetstream.WithGetMsgSubject(q.jobPrefix+">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) { // they have ended meanwhile
			return 0, 0, nil
		}
		if err != nil {
			return 0, 0, err
		}
		published = first.Time
	}
	return jobs, max(time.Since(published), 0), nil
}

// countDead leaves out the messages that hold oversized jobs.
func (q *Queue) countDead(ctx context.Context) (int, error) {
	dead, err := q.findStream(ctx, q.dead.Name)
	if err != nil {
		return 0, err
	}
	info, err := dead.Info(ctx, jetstream.WithSubjectFilter(q.subject("dead")))
	if err != nil {
		return 0, err
	}
	return int(info.State.Subjects[q.subject("dead")]), nil
}
