package main

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A progress prints a line each second, and a last one when it is finished.
type progress struct {
	files, bytes   atomic.Int64
	stop, finished chan struct{}
}

func showProgress(out io.Writer, pool *executor.Executor) *progress {
	p := &progress{stop: make(chan struct{}), finished: make(chan struct{})}
	start := time.Now()
	go func() {
		defer close(p.finished)
		for {
			select {
			case <-time.After(time.Second):
				stats := pool.Stats()
				fmt.Fprintf(out, "%s so far; %d being read, %d queued\n", p, stats.Active, stats.Queued)
			case <-p.stop:
				fmt.Fprintf(out, "%s in %s\n", p, time.Since(start).Round(time.Millisecond))
				return
			}
		}
	}()
	return p
}

func (p *progress) finish() {
	close(p.stop)
	<-p.finished
}

// Write counts bytes as they are read, so that a large file shows progress too.
func (p *progress) Write(b []byte) (int, error) {
	p.bytes.Add(int64(len(b)))
	return len(b), nil
}

func (p *progress) String() string {
	return fmt.Sprintf("%d files, %.1f MB", p.files.Load(), float64(p.bytes.Load())/1e6)
}
