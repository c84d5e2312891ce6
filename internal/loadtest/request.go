package loadtest

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/executor"
)

// An ending is what a client made of its request.
type ending int

const (
	served  ending = iota
	refused        // or cut short by the contender
	gone           // the client ran out of patience
	failed         // as it would have under any load
)

// A request is one call and its fate.
type request struct {
	work
	flow *flow
	at   seconds

	sent, started, returned time.Time // started is zero if the handler never ran
	chunks                  int       // of an upload, so far
	heard                   bool      // an event reached the client
	ending                  ending
	took                    seconds // until the client was answered or left
}

type requestKey struct{}

func requestOf(ctx context.Context) *request { return ctx.Value(requestKey{}).(*request) }

// PriorityOf returns the priority of the request that ctx belongs to: 0, or 1 for a higher one.
func PriorityOf(ctx context.Context) int { return requestOf(ctx).flow.priority }

func tenantOf(ctx context.Context) string { return requestOf(ctx).flow.tenant }

// send plays the client.
func (r *request) send(to *server) {
	patience := r.flow.patience + r.client
	ctx, leave := context.WithCancel(context.WithValue(context.Background(), requestKey{}, r))
	defer leave()
	if r.flow.deadline {
		ctx, leave = context.WithTimeout(ctx, duration(patience))
		defer leave()
	} else {
		defer time.AfterFunc(duration(patience), leave).Stop()
	}
	r.sent = time.Now()
	ok := to.call(ctx, r)
	r.returned = time.Now()
	r.took = min(r.returned.Sub(r.sent).Seconds(), patience)

	switch left := r.returned.Sub(r.sent) >= duration(patience); {
	case left && r.heard: // the usual end of a stream
		r.ending = served
	case left:
		r.ending = gone
	case r.started.IsZero(), r.flow.style == eventStream:
		r.ending = refused
	case ok:
		r.ending = served
	case r.fails:
		r.ending = failed
	default:
		r.ending = refused
	}
}

// nextChunk waits until more of an upload has come from the client.
func (r *request) nextChunk(client context.Context) error {
	if float64(r.chunks)*r.flow.interval >= r.client {
		return io.EOF
	}
	r.chunks++
	return sleep(client, time.Until(r.sent.Add(duration(min(float64(r.chunks)*r.flow.interval, r.client)))))
}

// A conversation is a handler's way to its client, in whichever protocol.
type conversation interface {
	sendEvent() error
	readUpload() error
}

var errQuick = errors.New("the request fails whatever the load")

// handle plays the handler. Branches run on pool, or on plain goroutines if it is nil.
func (r *request) handle(ctx context.Context, client conversation, pool *executor.Executor) error {
	r.started = time.Now()
	switch r.flow.style {
	case eventStream:
		for {
			if err := errors.Join(client.sendEvent(), sleep(ctx, duration(r.flow.interval))); err != nil {
				return nil // a stream has no way to fail once it has begun
			}
		}
	case upload:
		if err := client.readUpload(); err != nil {
			return err
		}
	case fanOut:
		return r.branch(ctx, pool)
	}
	return r.do(ctx)
}

func (r *request) branch(ctx context.Context, pool *executor.Executor) error {
	if pool != nil {
		branch := func(ctx context.Context) (struct{}, error) { return struct{}{}, r.do(ctx) }
		_, err := executor.All(ctx, pool, slices.Repeat([]func(context.Context) (struct{}, error){branch}, r.flow.branches))
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for range r.flow.branches {
		group.Go(func() error { return r.do(ctx) })
	}
	return group.Wait()
}

func (r *request) do(ctx context.Context) error {
	if err := sleep(ctx, duration(r.own)); err != nil {
		return err
	}
	switch {
	case r.fails:
		return errQuick
	case r.shared > 0:
		return r.flow.dependency.use(ctx, r.shared)
	}
	return nil
}
