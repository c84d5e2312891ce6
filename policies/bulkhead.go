package policies

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/penstock-go/penstock/executor"
)

// Bulkhead lets each job name have at most limit jobs in flight, queued or running, so that one
// slow dependency cannot take the whole pool. It refuses the rest at admission with
// [ErrBulkheadFull], or makes them wait with [WithMaxWait]. For a cap on each tenant, use
// WithKey(ByTenant).
//
// When a key is full, a task lends its own place to one job at a time of the same key that it
// submits with its context, so it can always wait for a child. A job of [executor.Executor.Execute]
// is not waited for, and gets no loan.
func Bulkhead(limit int, opts ...BulkheadOption) executor.Middleware {
	const name = "bulkhead"
	b := &bulkhead{limit: limit, compartments: table[*compartment]{
		keying: keying{ByName, manyKeys},
		period: idlePeriod,
		create: func(string) *compartment { return &compartment{places: semaphore.NewWeighted(int64(limit))} },
		atRest: func(*compartment) bool { return true }, // each permit is a user of its entry
	}}
	if err := errors.Join(
		require(limit > 0, "the limit is %d; it must be at least 1", limit),
		configure(b, opts, BulkheadOption.applyToBulkhead),
	); err != nil {
		return invalid(name, err)
	}
	return b.compartments.serving(executor.Middleware{Name: name, Admit: b.admit, Done: b.done, Gauges: b.gauges})
}

type bulkhead struct {
	limit        int
	maxWait      time.Duration
	compartments table[*compartment]
}

type compartment struct {
	places *semaphore.Weighted
	taken  atomic.Int64
}

// A permit is a job's place, and the context that carries it to Done and to the job's children.
type permit struct {
	context.Context
	bulkhead *bulkhead
	entry    *entry[*compartment]
	lender   *permit             // nil if the place is one of the compartment's
	loan     *semaphore.Weighted // the one place that this permit can lend
	holders  atomic.Int64        // the job, and the children that have or await its loan
}

// Value finds the innermost permit of a bulkhead, or of one of its keys.
func (p *permit) Value(key any) any {
	if key == p.bulkhead || key == p.entry {
		return p
	}
	return p.Context.Value(key)
}

func (b *bulkhead) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	e := b.compartments.acquire(job)
	p := &permit{Context: ctx, bulkhead: b, entry: e}
	if !e.value.places.TryAcquire(1) {
		if parent, ok := ctx.Value(e).(*permit); ok && job.Task() == nil && parent.hold() {
			p.lender = parent
		}
		if err := b.await(ctx, p.source(), e.key); err != nil {
			p.letGo()
			return ctx, err
		}
	}
	if p.lender == nil {
		e.value.taken.Add(1)
	}
	p.loan = semaphore.NewWeighted(1)
	p.holders.Store(1)
	return p, nil
}

func (b *bulkhead) await(ctx context.Context, places *semaphore.Weighted, key string) error {
	if places.TryAcquire(1) {
		return nil
	}
	if b.maxWait > 0 {
		mark(ctx, "bulkhead.waiting", keyAttr(key))
		patience, cancel := context.WithTimeout(ctx, b.maxWait)
		defer cancel()
		if err := places.Acquire(patience, 1); err == nil || ctx.Err() != nil {
			return err
		}
	}
	mark(ctx, "bulkhead.refused", keyAttr(key))
	return ErrBulkheadFull
}

func (b *bulkhead) done(ctx context.Context, _ executor.Job, _ executor.Result) {
	ctx.Value(b).(*permit).release()
}

func (p *permit) source() *semaphore.Weighted {
	if p.lender != nil {
		return p.lender.loan
	}
	return p.entry.value.places
}

// hold keeps p's place taken for a child, unless it has been given back already.
func (p *permit) hold() bool {
	for n := p.holders.Load(); n > 0; n = p.holders.Load() {
		if p.holders.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (p *permit) release() {
	if p.holders.Add(-1) > 0 {
		return
	}
	if p.lender == nil {
		p.entry.value.taken.Add(-1)
	}
	p.source().Release(1)
	p.letGo()
}

// letGo undoes what admit did before it had a place.
func (p *permit) letGo() {
	if p.lender != nil {
		p.lender.release()
	}
	p.entry.release()
}

func (b *bulkhead) gauges() []executor.Gauge {
	gauges := []executor.Gauge{{Name: "bulkhead.limit", Value: float64(b.limit)}}
	for _, e := range b.compartments.all() {
		if taken := e.value.taken.Load(); taken > 0 {
			gauges = append(gauges, executor.Gauge{Name: "bulkhead.in_flight", Key: e.key, Value: float64(taken)})
		}
	}
	return gauges
}
