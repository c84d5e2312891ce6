package natsexec

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/nats-io/nats.go/jetstream"
)

const consumerName = "penstock"

// consumerPath is in the subjects of pulls, acknowledgements and questions about the consumer.
func (q *Queue) consumerPath() string { return q.jobs.Name + "." + consumerName }

// findSource returns the JetStream consumer that the queue's processes pull from.
func (q *Queue) findSource(ctx context.Context) (jetstream.Consumer, error) {
	return request(ctx, q.js.Conn(), q.consumerPath(), func(ctx context.Context) (jetstream.Consumer, error) {
		return q.js.Consumer(ctx, q.jobs.Name, consumerName)
	})
}

// openSource finds the JetStream consumer, or creates it. It keeps the limits that an operator has
// set, and undoes the settings that would strand a job. Only a process that is starting sets the ack
// wait, or two with different options would take turns at it.
func (c *consumer) openSource(ctx context.Context, starting bool) error {
	source, err := c.findSource(ctx)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		// Jobs that wait out their backoff would use up any MaxAckPending.
		source, err = c.configureSource(ctx, sound(jetstream.ConsumerConfig{Durable: consumerName, AckWait: c.ackWait, MaxAckPending: -1}))
	case err == nil:
		found := source.CachedInfo().Config
		wanted := sound(found)
		if starting || found.AckWait < minAckWait {
			wanted.AckWait = c.ackWait
		}
		if !reflect.DeepEqual(wanted, found) {
			source, err = c.configureSource(ctx, wanted)
		}
	}
	if err != nil {
		return fmt.Errorf("JetStream consumer %s of stream %s: %w", consumerName, c.jobs.Name, err)
	}
	c.source.Store(&source.CachedInfo().Config)
	c.hand.setAckWait(source.CachedInfo().Config.AckWait)
	return nil
}

// sound returns config, changed so that every job is delivered whole until it is acknowledged.
func sound(config jetstream.ConsumerConfig) jetstream.ConsumerConfig {
	config.AckPolicy, config.DeliverPolicy = jetstream.AckExplicitPolicy, jetstream.DeliverAllPolicy
	config.MaxDeliver = -1 // a limit would strand a job that was only handed back
	config.BackOff, config.HeadersOnly = nil, false
	config.FilterSubject, config.FilterSubjects = "", nil
	config.PriorityPolicy, config.PriorityGroups, config.PinnedTTL = jetstream.PriorityPolicyNone, nil, 0
	return config
}

func (q *Queue) configureSource(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return request(ctx, q.js.Conn(), q.consumerPath(), func(ctx context.Context) (jetstream.Consumer, error) {
		return q.js.CreateOrUpdateConsumer(ctx, q.jobs.Name, config)
	})
}
