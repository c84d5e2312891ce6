package main

import (
	"context"
	"fmt"
	"time"

	"github.com/penstock-go/penstock/natsexec"
)

// A publisher stores jobs in one way.
type publisher func(context.Context, *natsexec.Queue, []natsexec.Message) error

func publishInALoop(ctx context.Context, q *natsexec.Queue, jobs []natsexec.Message) error {
	for _, m := range jobs {
		if err := q.Publish(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func publishAsABatch(ctx context.Context, q *natsexec.Queue, jobs []natsexec.Message) error {
	_, err := q.PublishBatch(ctx, jobs)
	return err
}

// comparePublishing interleaves the two ways, and prints their medians.
func (b *bench) comparePublishing(jobs, rounds int) error {
	var samples [2][]sample
	for range rounds {
		for i, publish := range []publisher{publishInALoop, publishAsABatch} {
			s, err := b.measurePublishing(backlog(jobs), publish)
			if err != nil {
				return err
			}
			samples[i] = append(samples[i], s)
		}
	}
	rate := func(s sample) float64 { return float64(jobs) / s.wall.Seconds() }
	loop, batch := median(samples[0], rate), median(samples[1], rate)
	fmt.Printf("publishing %d jobs; medians of %d\nPublish %.0f jobs/s, PublishBatch %.0f jobs/s, ratio %.1f\n\n", jobs, rounds, loop, batch, batch/loop)
	return nil
}

func (b *bench) measurePublishing(jobs []natsexec.Message, publish publisher) (sample, error) {
	ctx := context.Background()
	q, err := natsexec.Open(ctx, b.js, queueName)
	if err != nil {
		return sample{}, err
	}
	began := time.Now()
	if err := publish(ctx, q, jobs); err != nil {
		return sample{}, err
	}
	return sample{wall: time.Since(began)}, b.js.DeleteStream(ctx, streamName)
}
