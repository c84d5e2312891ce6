package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	defaultGrace       = 20 * time.Second
	defaultStreamGrace = 500 * time.Millisecond
	replyTime          = time.Second     // after Grace, for the cancelled requests to be answered
	terminationTime    = 5 * time.Second // after Grace, for their jobs to end
)

// A Graceful runs a server, and then stops it and its executors from the outside in.
type Graceful struct {
	Delay, Grace, StreamGrace time.Duration

	Serve   func() error
	Unready func()
	Drain   func(context.Context) // stops listening, and waits for the connections to finish
	Close   func()                // closes those that are left
}

// streamEnds holds the streamEnd of each executor that a Graceful is running. The wrappers are built
// before the server and know only their executor, so this is where the two meet.
var streamEnds sync.Map

type streamEnd struct {
	ctx context.Context
	end context.CancelFunc
}

// StreamsEnd returns a context that ends when the streams on e must. It is nil if no Graceful runs e.
func StreamsEnd(e *executor.Executor) context.Context {
	if found, ok := streamEnds.Load(e); ok {
		return found.(*streamEnd).ctx
	}
	return nil
}

// Run serves until ctx ends or the server fails, and returns when everything has stopped.
func (g Graceful) Run(ctx context.Context, pools []*executor.Executor) error {
	switch {
	case min(g.Delay, g.Grace, g.StreamGrace) < 0:
		return fmt.Errorf("the Delay is %v, Grace %v and StreamGrace %v; none may be negative", g.Delay, g.Grace, g.StreamGrace)
	case len(pools) == 0 || slices.Contains(pools, nil):
		return errors.New("an executor is nil, or none was given")
	}
	ends := make([]*streamEnd, len(pools))
	for i, pool := range pools {
		streams, end := context.WithCancel(context.Background())
		shared, _ := streamEnds.LoadOrStore(pool, &streamEnd{streams, end}) // two servers may share one
		defer streamEnds.Delete(pool)
		ends[i] = shared.(*streamEnd)
	}

	failed := make(chan error, 1)
	go func() { failed <- g.Serve() }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		g.Unready()
		time.Sleep(g.Delay)
	}
	return errors.Join(err, g.stop(pools, ends))
}

func (g Graceful) stop(pools []*executor.Executor, ends []*streamEnd) error {
	grace := cmp.Or(g.Grace, defaultGrace)
	endStreams := time.AfterFunc(min(cmp.Or(g.StreamGrace, defaultStreamGrace), grace), func() {
		for _, streams := range ends {
			streams.end()
		}
	})
	defer endStreams.Stop()
	cancelJobs := time.AfterFunc(grace, func() {
		for _, pool := range pools {
			pool.ShutdownNow()
		}
	})
	defer cancelJobs.Stop()
	replies, cancel := context.WithTimeout(context.Background(), grace+replyTime)
	defer cancel()
	termination, cancel := context.WithTimeout(context.Background(), grace+terminationTime)
	defer cancel()

	// A client that will not take its reply is no reason to report a failure.
	if g.Drain(replies); replies.Err() != nil {
		g.Close()
	}
	var errs []error
	for _, pool := range pools {
		if err := pool.Shutdown(termination); err != nil {
			errs = append(errs, fmt.Errorf("stopping executor %q: %w", pool.Name(), err))
		}
	}
	return errors.Join(errs...)
}
