package natsexec

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxBytesRequired jetstream.ErrorCode = 10113
	// defaultMaxBytes is the size of a stream in an account that insists on one.
	defaultMaxBytes = 256 << 20
	// maxHeaderSize is JetStream's limit on all the headers of a message.
	maxHeaderSize = math.MaxUint16
)

// openStream finds one of the queue's streams, or creates it.
func (q *Queue) openStream(ctx context.Context, config jetstream.StreamConfig) (*jetstream.StreamConfig, error) {
	stream, err := q.findStream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = q.createStream(ctx, config)
	}
	if errors.Is(err, &jetstream.APIError{ErrorCode: maxBytesRequired}) {
		if config.MaxBytes, err = q.shareOfAccount(ctx, config.Replicas); err == nil {
			stream, err = q.createStream(ctx, config)
		}
	}
	if err != nil {
		return nil, err
	}
	return &stream.CachedInfo().Config, nil
}

func (q *Queue) findStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := request(ctx, q.js.Conn(), ending(name), func(ctx context.Context) (jetstream.Stream, error) {
		return q.js.Stream(ctx, name)
	})
	if err != nil {
		return nil, fmt.Errorf("JetStream stream %s: %w", name, err)
	}
	return stream, nil
}

func (q *Queue) createStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	config.Discard = jetstream.DiscardNew // a limit refuses new messages, and drops no old one
	stream, err := request(ctx, q.js.Conn(), ending(config.Name), func(ctx context.Context) (jetstream.Stream, error) {
		return q.js.CreateStream(ctx, config)
	})
	if err != nil {
		return nil, fmt.Errorf("creating JetStream stream %s: %w", config.Name, err)
	}
	return stream, nil
}

// shareOfAccount is a stream size that the account allows. The server reserves it, so a queue's
// three streams leave most of the account to others.
func (q *Queue) shareOfAccount(ctx context.Context, replicas int) (int64, error) {
	account, err := request(ctx, q.js.Conn(), ending("API.INFO"), q.js.AccountInfo)
	if err != nil {
		return 0, err
	}
	limits := account.Limits
	if tier, ok := account.Tiers[fmt.Sprint("R", replicas)]; ok {
		limits = tier.Limits
	}
	return within(within(defaultMaxBytes, limits.StoreMaxStreamBytes), limits.MaxStore/int64(8*replicas)), nil
}

// checkStreams looks at the settings that an operator may have given the streams.
func (q *Queue) checkStreams(ctx context.Context) error {
	for _, s := range []*jetstream.StreamConfig{q.jobs, q.dead} {
		if s.NoAck {
			return fmt.Errorf("JetStream stream %s has no_ack set, so it cannot confirm that a job is stored", s.Name)
		}
	}
	s := q.jobs
	discardsOld := s.Discard == jetstream.DiscardOld
	for setting, drops := range map[string]bool{
		"max_age":              s.MaxAge > 0,
		"discard":              discardsOld && (s.MaxMsgs > 0 || s.MaxBytes > 0),
		"max_msgs_per_subject": s.MaxMsgsPerSubject > 0 && (discardsOld || !s.DiscardNewPerSubject),
		"retention":            s.Retention == jetstream.InterestPolicy,
	} {
		if drops {
			q.logger.WarnContext(ctx, "natsexec: a setting of the stream lets the server drop jobs that have not run", "stream", s.Name, "setting", setting)
		}
	}
	return nil
}

// put returns once the server has stored msg.
func (q *Queue) put(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return request(ctx, q.js.Conn(), ending(msg.Subject), func(ctx context.Context) (*jetstream.PubAck, error) {
		ack, err := q.js.PublishMsg(ctx, msg, opts...)
		if err != nil {
			return nil, err
		}
		return ack, checkAck(ack)
	})
}

// checkAck guards against a 2.10 cluster, which remembers an ID before it stores the message, and
// then calls a second try a duplicate even if the first was refused.
func checkAck(ack *jetstream.PubAck) error {
	if ack.Duplicate && ack.Sequence == 0 {
		return errors.New("the server knows the message's ID, but has not stored it")
	}
	return nil
}

// sizeLimit is the most bytes of headers and body that a message to the stream may have.
func (q *Queue) sizeLimit(stream *jetstream.StreamConfig) int {
	return within(int(q.js.Conn().MaxPayload()), int(stream.MaxMsgSize))
}

func (q *Queue) fits(msg *nats.Msg, stream *jetstream.StreamConfig) bool {
	size := sizeOf(msg)
	return size <= q.sizeLimit(stream) && size-len(msg.Data) <= maxHeaderSize
}
