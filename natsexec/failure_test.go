package natsexec_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

var errBroken = errors.New("broken")

func giveUp(context.Context, natsexec.Message) error { return executor.Permanent(errBroken) }

func TestJobDiesAfterTooManyFailures(t *testing.T) {
	for text, fail := range map[string]func() error{
		"broken": func() error { return errBroken },
		"boom":   func() error { panic("boom") },
		"Goexit": func() error { runtime.Goexit(); return nil },
	} {
		t.Run(text, func(t *testing.T) {
			r := parallelRig(t, natsexec.WithMaxFailures(3))
			check(r.q.Publish(t.Context(), natsexec.Message{Name: "job", ID: "7", Data: []byte("payload")}))
			var runs atomic.Int64
			r.consume(r.executor(), func(_ context.Context, m natsexec.Message) error {
				equal(r, "Failures", m.Failures, int(runs.Add(1)-1))
				return fail()
			})
			letter := r.letter()
			equal(r, "runs", runs.Load(), 3)
			equal(r, "body", string(letter.Data), "payload")
			for name, want := range map[string]string{"Reason": "failures", "Failures": "3", "Id": "7", "Subject": "penstock.test.jobs.job"} {
				equal(r, name, letter.Header.Get("Penstock-Dead-"+name), want)
			}
			r.wantError(errors.New(letter.Header.Get("Penstock-Dead-Error")), text)
		})
	}
}

func TestFailuresAreCountedAcrossConsumersAndForgottenOnSuccess(t *testing.T) {
	r := parallelRig(t)
	r.publish(1)
	first := r.executor()
	stop := r.consume(first, func(context.Context, natsexec.Message) error {
		first.Pause()
		return errBroken
	})
	r.until("it has failed", func() bool { return first.Stats().Failed == 1 })
	stop()

	handler, seen := collect()
	stop = r.consume(r.executor(), handler)
	equal(r, "Failures", receive(r, seen).Failures, 1)
	stop()
	r.drained(0)
	_, err := must(r.js.KeyValue(t.Context(), "penstock-failures-test")).Keys(t.Context())
	equal(r, "records", err, error(jetstream.ErrNoKeysFound))
}

func nakDelay(r *rig, answer *nats.Msg) time.Duration {
	r.Helper()
	var nak struct{ Delay time.Duration }
	if err := json.Unmarshal(bytes.TrimPrefix(answer.Data, []byte("-NAK")), &nak); err != nil {
		r.Fatalf("the answer is %q, want a delayed nak", answer.Data)
	}
	return nak.Delay
}

func TestBackoffDoublesToItsLimitAndHonoursRetryLater(t *testing.T) {
	const ms = time.Millisecond
	r := parallelRig(t, natsexec.WithBackoff(4*ms, 20*ms))
	answers := r.answers()
	r.publish(1)
	r.consume(r.executor(), func(_ context.Context, m natsexec.Message) error {
		if m.Failures == 5 {
			return executor.RetryLater(errBroken, 100*time.Hour)
		}
		return errBroken
	})
	equal(r, "first answer", string(receive(r, answers).Data), "+WPI") // it tries the permission
	for _, want := range []time.Duration{4 * ms, 8 * ms, 16 * ms, 20 * ms, 20 * ms} {
		if got := nakDelay(r, receive(r, answers)); got < want/2 || got > min(want*3/2, 20*ms) {
			t.Errorf("waits %v, want %v give or take half, and at most 20ms", got, want)
		}
	}
	equal(r, "asked-for wait", nakDelay(r, receive(r, answers)), 24*time.Hour)
}

func TestJobsAskedToWaitAlikeReturnApartAndNoneEarly(t *testing.T) {
	const jobs = 100
	r := parallelRig(t)
	answers := r.answers()
	r.publish(jobs)
	r.consume(r.executor(), func(context.Context, natsexec.Message) error { return executor.RetryLater(errBroken, time.Hour) })
	receive(r, answers) // it tries the permission
	seconds := map[time.Duration]bool{}
	for range jobs {
		delay := nakDelay(r, receive(r, answers))
		equal(r, "early", delay < time.Hour, false)
		seconds[delay.Truncate(time.Second)] = true
	}
	if len(seconds) < jobs/2 {
		t.Errorf("they return in %d different seconds", len(seconds))
	}
}

func TestJobsInBackoffDoNotHoldUpOthers(t *testing.T) {
	const failing = 1100 // the server's default allows 1000 unacknowledged messages
	r := parallelRig(t, natsexec.WithBackoff(time.Hour, time.Hour))
	r.publish(failing)
	r.send("job", nil, []byte("healthy"))
	r.consume(r.executor(executor.Fixed(16)), func(_ context.Context, m natsexec.Message) error {
		if string(m.Data) == "healthy" {
			return nil
		}
		return errBroken
	})
	r.until("the last job is done", func() bool { return r.count(jobsStream) == failing })
}

func TestPermanentErrorKillsAtOnce(t *testing.T) {
	veto := executor.Middleware{Admit: func(ctx context.Context, _ executor.Job) (context.Context, error) {
		return ctx, executor.Permanent(errBroken)
	}}
	for name, layers := range map[string][]executor.Middleware{"handler": nil, "middleware": {veto}} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			r.publish(1)
			r.consume(r.executor(executor.WithMiddleware(layers...)), giveUp)
			equal(r, "reason", r.letter().Header.Get("Penstock-Dead-Reason"), "permanent")
			equal(r, "deliveries", r.deliveries(), 1)
		})
	}
}

func TestStrangeMessagesDieWithoutReachingTheExecutor(t *testing.T) {
	for name, c := range map[string]struct{ job, version, reason, text, failures string }{
		"newer version": {"job", "2", "unreadable", `format version "2"`, "0"},
		"long name":     {strings.Repeat("a", 2000), "1", "unreadable", "the limit is 128", "0"},
		"unknown name":  {"invented", "1", "failures", `no handler for job name "invented"`, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, natsexec.WithMaxFailures(2))
			r.send(c.job, nats.Header{"PENSTOCK-VERSION": {c.version}, "Custom": {"kept"}}, nil)
			e := r.executor()
			r.consume(e, succeed)
			header := r.letter().Header
			equal(r, "reason", header.Get("Penstock-Dead-Reason"), c.reason)
			equal(r, "failures", header.Get("Penstock-Dead-Failures"), c.failures)
			equal(r, "own headers", header.Get("PENSTOCK-VERSION")+header.Get("Custom"), c.version+"kept")
			r.wantError(errors.New(header.Get("Penstock-Dead-Error")), c.text)
			equal(r, "submitted", e.Stats().Submitted, 0)
		})
	}
}

func TestDeadLetterCarriesNoOrdersToTheServer(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nats.Header{jetstream.ExpectedStreamHeader: {jobsStream}}, nil)
	r.consume(r.executor(), func(context.Context, natsexec.Message) error {
		return executor.Permanent(errors.New("bad\r\nNats-Rollup: all\r\n\r\n\x00\xff" + strings.Repeat("é", 1<<20)))
	})
	header := r.letter().Header
	text := header.Get("Penstock-Dead-Error")
	if !strings.HasPrefix(text, "bad  Nats-Rollup: all     \ufffdé") || len(text) > 1024 || !utf8.ValidString(text) {
		t.Errorf("the error is %q", text)
	}
	equal(r, "orders", header.Get("Nats-Rollup")+header.Get(jetstream.ExpectedStreamHeader), "")
}

func TestJobTooLargeForItsLetterIsKeptBesideIt(t *testing.T) {
	for name, c := range map[string]struct{ header, body int }{"body": {1, 1<<20 - 30}, "headers": {65500, 1}} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			value, body := strings.Repeat("h", c.header), bytes.Repeat([]byte("b"), c.body)
			r.send("job", nats.Header{"Custom": {value}}, body)
			r.consume(r.executor(), giveUp)
			r.drained(2)
			dead := r.stream(deadStream)
			letter := must(dead.GetLastMsgForSubject(t.Context(), "penstock.test.dead"))
			equal(r, "reason", letter.Header.Get("Penstock-Dead-Reason"), "permanent")
			job := must(dead.GetMsg(t.Context(), must(strconv.ParseUint(letter.Header.Get("Penstock-Dead-Oversized"), 10, 64))))
			equal(r, "intact", bytes.Equal(job.Data, body) && job.Header.Get("Custom") == value, true)
		})
	}
}

func TestDeadJobStaysUntilItsLetterIsStored(t *testing.T) {
	r := parallelRig(t)
	r.configure(deadStream, func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	r.publish(1)
	e := r.executor()
	r.consume(e, giveUp)
	r.until("the letter was tried again", func() bool { return r.deliveries() > 3 })
	equal(r, "jobs", r.count(jobsStream), 1)

	r.configure(deadStream, func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	header := r.letter().Header
	equal(r, "verdict", fmt.Sprint(header["Penstock-Dead-Reason"], header["Penstock-Dead-Error"]), "[permanent] [broken]")
	equal(r, "runs", e.Stats().Submitted, 1)
}
