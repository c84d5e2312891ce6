package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/natsserver"
	"github.com/penstock-go/penstock/natsexec"
)

const (
	queueName  = "bench"
	jobName    = "job"
	streamName = "penstock-jobs-" + queueName
)

// A bench is a server, and the producer's connection to it.
type bench struct {
	dir    string
	server *natsserver.Server
	js     jetstream.JetStream
}

func newBench() (b *bench, err error) {
	b = new(bench)
	if b.dir, err = os.MkdirTemp("", "fleet"); err != nil {
		return nil, err
	}
	if b.server, err = natsserver.Start(b.dir, ""); err != nil {
		return nil, err
	}
	b.js, err = connect(b.server.URL())
	return b, err
}

func (b *bench) close() {
	b.js.Conn().Close()
	b.server.Stop()
	os.RemoveAll(b.dir)
}

func connect(url string) (jetstream.JetStream, error) {
	nc, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	return jetstream.New(nc)
}

// A sample is one team's run. Its CPU time and allocations are those of the consumers.
type sample struct {
	wall, cpu time.Duration
	allocs    uint64
}

// measure times a team from the word go until the server has every acknowledgement.
func (b *bench) measure(w workload, t team) (s sample, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	stream, err := b.fill(ctx, w.jobs)
	if err != nil {
		return s, err
	}
	children := make([]*child, t.processes)
	for i := range children {
		if children[i], err = b.spawn(ctx, w, t.consumer); err != nil {
			return s, err
		}
	}

	began := time.Now()
	for _, c := range children {
		fmt.Fprintln(c.in, "go")
	}
	for tick := time.Tick(2 * time.Millisecond); stream.CachedInfo().State.Msgs > 0; <-tick {
		if _, err := stream.Info(ctx); err != nil {
			return s, err
		}
		s.wall = time.Since(began)
	}

	ran := 0
	for _, c := range children {
		var jobs int
		var allocs uint64
		c.in.Close()
		if _, err := fmt.Fscanln(c.out, &jobs, &allocs); err != nil {
			return s, err
		}
		if err := c.Wait(); err != nil {
			return s, err
		}
		ran += jobs
		s.allocs += allocs
		s.cpu += c.ProcessState.UserTime() + c.ProcessState.SystemTime()
	}
	if ran != w.jobs {
		return s, fmt.Errorf("%s ran %d jobs of %d", t.consumer, ran, w.jobs)
	}
	return s, b.js.DeleteStream(ctx, streamName)
}

// fill makes a new queue with a backlog.
func (b *bench) fill(ctx context.Context, jobs int) (jetstream.Stream, error) {
	q, err := natsexec.Open(ctx, b.js, queueName)
	if err != nil {
		return nil, err
	}
	if _, err := q.PublishBatch(ctx, backlog(jobs)); err != nil {
		return nil, err
	}
	return b.js.Stream(ctx, streamName)
}

func backlog(jobs int) []natsexec.Message {
	return slices.Repeat([]natsexec.Message{{Name: jobName, Data: make([]byte, 128)}}, jobs)
}

// A child is a consumer process; see serve.
type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out io.Reader
}

// spawn returns once the process is connected.
func (b *bench) spawn(ctx context.Context, w workload, consumer string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{Cmd: exec.CommandContext(ctx, self, "-consumer", consumer, "-url", b.server.URL(),
		"-workers", strconv.Itoa(w.workers), "-sleep", w.sleep.String())}
	c.Stderr = os.Stderr
	if c.in, err = c.StdinPipe(); err != nil {
		return nil, err
	}
	if c.out, err = c.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		return nil, err
	}
	_, err = fmt.Fscanln(c.out, new(string))
	return c, err
}
