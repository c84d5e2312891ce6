package natsexec_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

const (
	roleVariable = "NATSEXEC_TEST_ROLE"
	childWorkers = 8
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		consumeAs(role, os.Args[1])
	}
	check(flag.Set("test.parallel", "8")) // the tests mostly wait for their servers
	os.Exit(m.Run())
}

// consumeAs is the main function of a consumer process. It reports on its standard output.
func consumeAs(role, url string) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // ends with the test's process
		os.Exit(0)
	}()
	// Long lines soon fill the pipe, so the process cannot get far ahead of the test.
	report := func(event string, m natsexec.Message) { fmt.Printf("%s %-200s\n", event, m.Data) }
	var runs atomic.Int64
	handler := func(_ context.Context, m natsexec.Message) error {
		if role == "victim" && runs.Add(1) > 500 || string(m.Data) == "poison" {
			report("stuck", m)
			select {}
		}
		report("done", m)
		return nil
	}
	ctx := context.Background()
	js := connect(url)
	check(js.Conn().Publish("started", nil))
	q := must(natsexec.Open(ctx, js, "test",
		natsexec.WithAckWait(time.Second), natsexec.WithMaxFailures(1), natsexec.WithBackoff(10*time.Millisecond, 20*time.Millisecond)))
	panic(q.Consume(ctx, must(executor.New(executor.Fixed(childWorkers))), natsexec.Handlers{"job": handler}))
}

type report struct{ role, event, job string }

// spawn starts a consumer process, and returns a function that sends it SIGKILL.
func (r *rig) spawn(role string, reports chan<- report) (kill func()) {
	cmd := exec.Command(must(os.Executable()), r.server.URL())
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stderr = r.Output()
	must(cmd.StdinPipe())
	out, in, err := os.Pipe() // unlike StdoutPipe, it can be read to its end after Wait
	check(err)
	cmd.Stdout = in
	check(cmd.Start())
	in.Close()
	go func() {
		defer out.Close()
		for lines := bufio.NewScanner(out); lines.Scan(); {
			event, job, _ := strings.Cut(strings.TrimSpace(lines.Text()), " ")
			select {
			case reports <- report{role, event, job}:
			case <-r.Context().Done():
				return
			}
		}
	}()
	kill = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	r.Cleanup(kill)
	return kill
}

func TestThreeProcessesLoseNoJobToSIGKILLAndAServerRestart(t *testing.T) {
	const jobs = 10_000
	r := parallelRig(t)
	r.publish(jobs)
	reports := make(chan report)
	done, seen := map[string]bool{}, map[string]int{}
	readUntil := func(enough func() bool) {
		for !enough() {
			got := receive(r, reports)
			seen[got.role+" "+got.event]++
			if got.event == "done" {
				done[got.job] = true
			}
		}
	}

	var started atomic.Int64
	must(r.js.Conn().Subscribe("started", func(*nats.Msg) { started.Add(1) }))
	check(r.js.Conn().Flush())
	kill := r.spawn("victim", reports)
	readUntil(func() bool { return seen["victim stuck"] == childWorkers }) // so it dies with jobs half done
	r.spawn("second", reports)
	r.spawn("third", reports)
	r.until("both have started", func() bool { return started.Load() == 3 })
	readUntil(func() bool { return len(done) >= 3000 })
	kill()
	readUntil(func() bool { return len(done) >= 5000 })
	r.restartServer()
	if left := r.count(jobsStream); left < 1000 {
		t.Errorf("only %d jobs were left at the restart", left)
	}
	readUntil(func() bool { return len(done) == jobs })

	go func() { // jobs whose acknowledgement was lost run again
		for t.Context().Err() == nil {
			select {
			case <-reports:
			case <-t.Context().Done():
			}
		}
	}()
	// Not r.drained: a server that stops between recording an acknowledgement and removing its
	// message leaves that message in the stream.
	r.until("every job is acknowledged", func() bool {
		s := r.state()
		return s.AckFloor.Stream == jobs && s.NumAckPending == 0 && s.NumPending == 0
	})
	equal(r, "dead letters", r.count(deadStream), 0)
	t.Log(seen)
}

func TestJobThatKeepsKillingItsProcessDies(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nil, []byte("poison"))
	for crashes := 0; ; crashes++ {
		reports := make(chan report, childWorkers)
		kill := r.spawn("any", reports)
		r.until("the job runs or is dead", func() bool { return len(reports) > 0 || r.count(jobsStream) == 0 })
		kill()
		if len(reports) == 0 {
			break
		}
		if crashes == 4 { // the first delivery leaves no record
			t.Fatal("it is still being run")
		}
	}
	equal(r, "reason", r.letter().Header.Get("Penstock-Dead-Reason"), "crashes")
}

func TestJobsCaughtInACrashTakeTurns(t *testing.T) {
	r := parallelRig(t, natsexec.WithAckWait(time.Second))
	r.publish(2)
	for range 2 { // the second leaves a record
		r.crashOnce(2)
	}

	before, open, e := r.deliveries(), make(gate), r.executor(executor.Fixed(4))
	r.consume(e, open.handle)
	r.until("one is put off again and again", func() bool { return r.deliveries() > before+10 })
	equal(r, "started", e.Stats().Submitted, 1)
	close(open)
	r.drained(0)
}

// crashOnce runs a consumer until n handlers have been called, and then cuts its connection. To the
// server that is a crash.
func (r *rig) crashOnce(n int) {
	process := r.reconnected()
	process.q = process.open(natsexec.WithAckWait(time.Second))
	running := make(chan struct{}, 16)
	process.start(r.Context(), r.executor(executor.Fixed(n)), natsexec.Handlers{"job": func(context.Context, natsexec.Message) error {
		running <- struct{}{}
		<-r.Context().Done()
		return nil
	}})
	for range n {
		receive(r, running)
	}
	process.js.Conn().Close()
}

func TestRunThatWouldCondemnAJobHasTheProcessToItself(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nil, []byte("suspect"))
	for range 3 {
		r.crashOnce(1)
	}

	// A job of another queue is running when the suspect comes, and a third comes while it runs.
	events, earlier, suspect := make(chan string, 16), make(gate), make(gate)
	gates := map[string]gate{"earlier": earlier, "suspect": suspect}
	handlers := natsexec.Handlers{"job": func(ctx context.Context, m natsexec.Message) error {
		events <- string(m.Data) + " starts"
		defer func() { events <- string(m.Data) + " ends" }()
		if g, ok := gates[string(m.Data)]; ok {
			return g.task(ctx)
		}
		return nil
	}}
	other := must(natsexec.Open(t.Context(), r.js, "other"))
	go func() { _ = other.Consume(t.Context(), r.executor(executor.Fixed(4)), handlers) }()
	check(other.Publish(t.Context(), natsexec.Message{Name: "job", Data: []byte("earlier")}))
	equal(r, "event", receive(r, events), "earlier starts")

	r.q = r.open(natsexec.WithAckWait(time.Second))
	answers := r.answers()
	r.consume(r.executor(executor.Fixed(4)), handlers["job"])
	waitAWhile := func() { // until the suspect has been kept alive twice more
		for len(answers) > 0 {
			<-answers
		}
		for n := 0; n < 2; {
			n += strings.Count(receive(r, answers).Subject, jobsStream)
		}
	}
	r.until("the suspect has come", func() bool { return r.log.count("must run alone") > 0 })
	waitAWhile()
	close(earlier)
	equal(r, "event", receive(r, events), "earlier ends")
	equal(r, "event", receive(r, events), "suspect starts")
	check(other.Publish(t.Context(), natsexec.Message{Name: "job", Data: []byte("later")}))
	waitAWhile()
	close(suspect)
	equal(r, "event", receive(r, events), "suspect ends")
	equal(r, "event", receive(r, events), "later starts")
	r.drained(0)
}

func TestHealthyJobOutlivesATrickleOfJobsThatCrashTheProcess(t *testing.T) {
	r := parallelRig(t)
	r.send("job", nil, []byte("healthy"))
	// While the healthy job runs, a new culprit is published, and crashes the process if it starts.
	for finished := false; !finished; {
		process := r.reconnected()
		process.q = process.open(natsexec.WithAckWait(time.Second))
		crashed := make(chan struct{})
		crash := sync.OnceFunc(func() {
			process.js.Conn().Close()
			close(crashed)
		})
		var healthyRuns atomic.Bool
		process.start(t.Context(), r.executor(executor.Fixed(8)), natsexec.Handlers{"job": func(_ context.Context, m natsexec.Message) error {
			if string(m.Data) != "healthy" {
				if healthyRuns.Load() {
					crash()
				}
				return nil
			}
			healthyRuns.Store(true)
			r.send("job", nil, []byte("culprit"))
			select {
			case <-crashed:
			case <-time.After(2 * time.Second):
			}
			healthyRuns.Store(false)
			return nil
		}})
		r.until("it crashes or ends", func() bool {
			finished = r.count(jobsStream) == 0
			return finished || process.js.Conn().IsClosed()
		})
	}
	for letter, err := range r.q.DeadLetters(t.Context()) {
		check(err)
		equal(r, "dead job", string(letter.Data), "culprit")
	}
}
