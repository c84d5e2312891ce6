package natsexec_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

// runsEverything takes jobs small and large through success, failure, death and a requeue.
func (r *rig) runsEverything(processes ...*rig) {
	r.Helper()
	jobs := append(numbered(300), natsexec.Message{Name: "job", Data: make([]byte, 20_000)})
	must(r.q.PublishBatch(r.Context(), jobs))
	var succeeded atomic.Int64
	var died atomic.Bool
	for _, process := range append(processes, r) {
		process.consume(r.executor(executor.Fixed(32)), func(_ context.Context, m natsexec.Message) error {
			switch job := string(m.Data); {
			case job == "13" && !died.Swap(true):
				return executor.Permanent(errBroken)
			case strings.HasSuffix(job, "7") && m.Failures < 2:
				return errBroken
			}
			succeeded.Add(1)
			return nil
		})
	}
	r.drained(1)
	equal(r, "dead by Stats", must(r.q.Stats(r.Context())).Dead, 1)
	for letter, err := range r.q.DeadLetters(r.Context()) {
		check(errors.Join(err, r.q.Requeue(r.Context(), letter.Sequence)))
	}
	r.drained(0)
	equal(r, "succeeded", int(succeeded.Load()), len(jobs))
}

func TestEverythingRunsUnderTheLimitsOfAServerOrAccount(t *testing.T) {
	for name, config := range map[string]string{
		"max_request_batch":  "jetstream { limits { max_request_batch: 3 } }",
		"max_ack_pending":    "jetstream { limits { max_ack_pending: 5 } }",
		"duplicate_window":   `jetstream { limits { duplicate_window: "10s" } }`,
		"max_payload":        "max_payload: 32KB, max_pending: 64KB",
		"max_subscriptions":  "max_subscriptions: 4",
		"account's counts":   account("jetstream { max_streams: 3, max_consumers: 1, max_ack_pending: 5 }"),
		"account's payload":  account("jetstream: enabled, limits { max_payload: 32KB }"),
		"max_bytes_required": account("jetstream { max_bytes_required: true, max_file: 8MB }"),
		"max_stream_bytes":   account("jetstream { max_bytes_required: true, store_max_stream_bytes: 1MB }"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := bareRig(t, config)
			r.q = r.open()
			r.runsEverything()
		})
	}
}

func TestEverythingRunsThroughADomainOrAPrefix(t *testing.T) {
	for name, open := range map[string]func(*nats.Conn) (jetstream.JetStream, error){
		"domain": func(nc *nats.Conn) (jetstream.JetStream, error) {
			return jetstream.NewWithDomain(nc, "hub", jetstream.WithDefaultTimeout(patience))
		},
		"prefix": func(nc *nats.Conn) (jetstream.JetStream, error) {
			return jetstream.NewWithAPIPrefix(nc, "$JS.hub.API", jetstream.WithDefaultTimeout(patience))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := bareRig(t, "jetstream { domain: hub }")
			r.js = must(open(r.js.Conn()))
			r.q = r.open()
			r.runsEverything()
		})
	}
}

func TestEverythingRunsUnderTheLimitsOfAConsumerWhichAreKept(t *testing.T) {
	for name, limit := range map[string]func(*jetstream.ConsumerConfig){
		"max_batch":       func(c *jetstream.ConsumerConfig) { c.MaxRequestBatch = 2 },
		"max_expires":     func(c *jetstream.ConsumerConfig) { c.MaxRequestExpires = 50 * time.Millisecond },
		"max_bytes":       func(c *jetstream.ConsumerConfig) { c.MaxRequestMaxBytes = 1000 }, // less than one of the jobs
		"max_waiting":     func(c *jetstream.ConsumerConfig) { c.MaxWaiting = 1 },
		"max_ack_pending": func(c *jetstream.ConsumerConfig) { c.MaxAckPending = 2 },
		"mem_storage":     func(c *jetstream.ConsumerConfig) { c.MemoryStorage = true },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.configureConsumer(limit)
			second := r.reconnected()
			second.q = second.open()
			r.runsEverything(second)

			kept := r.state().Config
			set := kept
			limit(&set)
			if !reflect.DeepEqual(kept, set) {
				t.Errorf("the consumer has %+v, want %+v", kept, set)
			}
		})
	}
}

func TestSettingsOfAConsumerThatWouldStrandJobsAreUndone(t *testing.T) {
	for name, setting := range map[string]func(*jetstream.ConsumerConfig){
		"max_deliver":  func(c *jetstream.ConsumerConfig) { c.MaxDeliver = 1 },
		"headers_only": func(c *jetstream.ConsumerConfig) { c.HeadersOnly = true },
		"filter":       func(c *jetstream.ConsumerConfig) { c.FilterSubject = "penstock.test.jobs.other" },
		"backoff":      func(c *jetstream.ConsumerConfig) { c.BackOff, c.MaxDeliver = []time.Duration{time.Millisecond}, 2 },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.configureConsumer(setting)
			r.runsEverything()
		})
	}
}

func TestConsumerFollowsChangesOnTheServer(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a limit": func(r *rig) { r.configureConsumer(func(c *jetstream.ConsumerConfig) { c.MaxRequestBatch = 2 }) },
		// The server does this by itself when there is an inactive_threshold.
		"its deletion": func(r *rig) { check(r.js.DeleteConsumer(r.Context(), jobsStream, "penstock")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.consume(r.executor(executor.Fixed(16)), succeed)
			r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
			change(r)
			r.publish(100)
			r.drained(0)
		})
	}
}

func TestStreamsLimitsOnConsumersAreMet(t *testing.T) {
	r := parallelRig(t)
	r.skipOnOldServer("consumer_limits")
	r.configure(jobsStream, func(c *jetstream.StreamConfig) {
		c.ConsumerLimits = jetstream.StreamConsumerLimits{MaxAckPending: 5, InactiveThreshold: time.Minute}
	})
	r.runsEverything()
}

func TestLimitThatLeavesNoRoomForAQueueIsNamed(t *testing.T) {
	for cause, config := range map[string]string{
		"penstock-dead-test: nats: API error: code=400 err_code=10027":        account("jetstream { max_streams: 1 }"),
		"KV_penstock-failures-test: nats: API error: code=400 err_code=10027": account("jetstream { max_streams: 2 }"),
		"not enabled":           account(""),
		"maximum subscriptions": "max_subscriptions: 1",
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			r := bareRig(t, config)
			q, err := r.tryOpen()
			if err == nil {
				err = q.Consume(t.Context(), r.executor(), natsexec.Handlers{"job": succeed})
			}
			r.wantError(errors.New(strings.ToLower(err.Error())), strings.ToLower(cause))
		})
	}
}

func TestStreamThatCanDropJobsIsReported(t *testing.T) {
	r := parallelRig(t)
	equal(r, "log", r.log.String(), "")
	r.configure(jobsStream, func(c *jetstream.StreamConfig) {
		c.MaxAge, c.MaxMsgsPerSubject, c.MaxMsgs, c.Discard = time.Hour, 10, 100, jetstream.DiscardOld
	})
	r.open()
	for _, setting := range []string{"max_age", "max_msgs_per_subject", "discard"} {
		equal(r, setting, r.log.count("setting="+setting), 1)
	}
	r.configure(jobsStream, func(c *jetstream.StreamConfig) { c.NoAck = true })
	_, err := r.tryOpen()
	r.wantError(err, "no_ack")
}

func TestLargeJobsAfterTinyOnesDoNotOverrunTheConnection(t *testing.T) {
	t.Parallel()
	r := bareRig(t, "max_pending: 2MB")
	r.q = r.open()
	r.publish(4000)
	must(r.q.PublishBatch(t.Context(), slices.Repeat([]natsexec.Message{{Name: "job", Data: make([]byte, 1_000_000)}}, 60)))
	open := make(gate)
	answers := r.answers()
	r.consume(r.executor(executor.Fixed(4)), func(ctx context.Context, m natsexec.Message) error {
		if len(m.Data) < 1000 {
			return nil
		}
		return open.task(ctx)
	})
	for string(receive(r, answers).Data) != "-NAK" || r.count(jobsStream) > 60 {
		continue // until it gives up the large jobs that it has fetched ahead
	}
	if left := r.state().NumPending; left < 30 {
		t.Errorf("only %d large jobs are left on the server", left)
	}
	close(open)
	r.drained(0)
	equal(r, "reconnections", r.js.Conn().Stats().Reconnects, 0)
}

func TestIdleConsumerOfAHugePoolAllocatesNextToNothing(t *testing.T) {
	r := newRig(t) // not in parallel, since it measures the whole process
	pulls := make(chan *nats.Msg, 64)
	must(r.js.Conn().ChanSubscribe("$JS.API.CONSUMER.MSG.NEXT.>", pulls))
	r.consume(r.executor(executor.Cached(1_000_000)), succeed)
	var before, after runtime.MemStats
	receive(r, pulls)
	runtime.ReadMemStats(&before)
	for range 3 {
		receive(r, pulls)
	}
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 200_000 {
		t.Errorf("three pulls took %d bytes", bytes)
	}
}

// fillStorage leaves an account no room, and returns a function that frees it.
func (r *rig) fillStorage() (free func()) {
	must(r.js.CreateStream(r.Context(), jetstream.StreamConfig{Name: "filler"}))
	for size := 64 << 10; size > 0; {
		if _, err := r.js.Publish(r.Context(), "filler", make([]byte, size)); err != nil {
			size /= 4
		}
	}
	return func() { check(r.js.DeleteStream(r.Context(), "filler")) }
}

func TestFailureLimitAndBackoffHoldWhileStorageIsFull(t *testing.T) {
	const jobs, maxFailures = 42, 6
	for processes, mostRuns := range map[int]int{1: maxFailures, 3: 2 * maxFailures} {
		t.Run(fmt.Sprint(processes, " processes"), func(t *testing.T) {
			t.Parallel()
			r := bareRig(t, account("jetstream { max_file: 256KB }"))
			opts := []natsexec.Option{natsexec.WithMaxFailures(maxFailures), natsexec.WithBackoff(time.Millisecond, 64*time.Millisecond)}
			r.q = r.open(opts...)
			r.publish(jobs)
			free := r.fillStorage()
			answers, began := r.answers(), time.Now()
			var runs atomic.Int64
			for range processes {
				process := r.reconnected()
				process.log = new(logbook)
				process.q = process.open(opts...)
				process.consume(r.executor(), func(context.Context, natsexec.Message) error {
					runs.Add(1)
					return errBroken
				})
				defer process.wantFewLogged("writing a job's record failed", began)
				defer process.wantFewLogged("dead job stays queued", began)
			}
			for naks := 0; naks < 30*jobs; {
				if answer := receive(r, answers); bytes.HasPrefix(answer.Data, []byte("-NAK ")) {
					naks++
					if delivery := must((&nats.Msg{Reply: answer.Subject, Sub: answer.Sub}).Metadata()).NumDelivered; nakDelay(r, answer) < time.Millisecond<<min(delivery-1, 6)/2 {
						t.Fatalf("delivery %d is answered %s", delivery, answer.Data)
					}
				}
			}
			equal(r, "jobs", r.count(jobsStream), jobs)
			free()
			r.drained(jobs)
			if got := int(runs.Load()); got > mostRuns*jobs {
				t.Errorf("%d jobs ran %d times", jobs, got)
			}
		})
	}
}
