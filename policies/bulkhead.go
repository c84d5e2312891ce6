package policies

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/telemetry"
)

const bulkheadName = "bulkhead"

// Bulkhead lets each job name have at most limit jobs in flight, queued or running, so that one
// slow dependency cannot take the whole pool. It refuses the rest at admission with
// [ErrBulkheadFull], or makes them wait with [WithMaxWait]. For a cap on each tenant, use
// WithKey(ByTenant).
//
// When a key is full, a task lends its own place to one job at a time of the same key that it
// submits with its context, so it can always wait for a child. A job of [executor.Executor.Execute]
// is not waited for, and gets no loan.
func Bulkhead(limit int, opts ...BulkheadOption) executor.Middleware {
	if limit < 1 {
		return invalid(bulkheadName, fmt.Errorf("the limit is %d; it must be at least 1", limit))
	}
	return (&bulkhead{fixed: limit}).layer(opts)
}

// BulkheadFunc is [Bulkhead] with a limit that is asked for as each job comes and goes. Jobs of one
// key must get one answer. Zero or less is no limit, but the jobs are still counted. When a limit
// shrinks, the jobs in flight go on, and no more are admitted until they are fewer than it.
func BulkheadFunc(limit func(executor.Job) int, opts ...BulkheadOption) executor.Middleware {
	if limit == nil {
		return invalid(bulkheadName, errNilFunction)
	}
	return (&bulkhead{varying: limit}).layer(opts)
}

type bulkhead struct {
	fixed        int
	varying      func(executor.Job) int
	maxWait      time.Duration
	compartments table[*places]
}

func (b *bulkhead) layer(opts []BulkheadOption) executor.Middleware {
	b.compartments = table[*places]{
		keying: keying{ByName, manyKeys},
		period: idlePeriod,
		create: func(string) *places { return new(places) },
		atRest: func(*places) bool { return true }, // each permit is a user of its entry
	}
	if err := configure(b, opts, BulkheadOption.applyToBulkhead); err != nil {
		return invalid(bulkheadName, err)
	}
	return b.compartments.serving(executor.Middleware{Name: bulkheadName, Admit: b.admit, Done: b.done, Gauges: b.gauges})
}

// A permit is a job's place, and the context that carries it to Done and to the job's children.
type permit struct {
	context.Context
	bulkhead *bulkhead
	entry    *entry[*places]
	lender   *permit                // nil if the place is one of the compartment's
	loan     atomic.Pointer[places] // the one place that this permit can lend; made when first asked for
	holders  atomic.Int64           // the job, and the children that have or await its loan
}

// Value finds the innermost permit of a bulkhead, or of one of its keys.
func (p *permit) Value(key any) any {
	if key == p.bulkhead || key == p.entry {
		return p
	}
	return p.Context.Value(key)
}

func (b *bulkhead) limitOf(job executor.Job) int {
	if b.varying != nil {
		return b.varying(job)
	}
	return b.fixed
}

func (b *bulkhead) admit(ctx context.Context, job executor.Job) (context.Context, error) {
	limit := b.limitOf(job)
	key := b.compartments.keyOf(job)
	e := b.compartments.acquire(key)
	var lender *permit
	if !e.value.tryTake(limit) {
		source := e.value
		if parent, ok := ctx.Value(e).(*permit); ok && job.Task() == nil && parent.hold() {
			parent.loan.CompareAndSwap(nil, new(places))
			lender, source = parent, parent.loan.Load()
		}
		if lender == nil || !source.tryTake(1) {
			if taken, err := b.await(ctx, job, source, e.key); !taken {
				lender.release(limit)
				e.release()
				return ctx, b.refusal(ctx, job, key, err)
			}
		}
	}
	p := &permit{Context: ctx, bulkhead: b, entry: e, lender: lender}
	p.holders.Store(1)
	return p, nil
}

func (b *bulkhead) await(ctx context.Context, job executor.Job, source *places, key string) (taken bool, err error) {
	if b.maxWait == 0 {
		return false, nil
	}
	telemetry.Event(ctx, "bulkhead.waiting", keyAttr(key))
	taken = source.take(func(granted <-chan struct{}) { err = await(ctx, granted, b.maxWait, shutdownOf(ctx, job)) })
	return taken, err
}

// refusal is the error of a job that got no place. interruption is what cut its wait short, if anything.
func (b *bulkhead) refusal(ctx context.Context, job executor.Job, key string, interruption error) error {
	if interruption != nil {
		return interruption
	}
	telemetry.Event(ctx, "bulkhead.refused", keyAttr(key))
	if job.Tenant != "" {
		if job.Tenant = ""; b.compartments.keyOf(job) != key {
			return errTenantBulkheadFull // the places are the tenant's own
		}
	}
	return ErrBulkheadFull
}

func (b *bulkhead) done(ctx context.Context, job executor.Job, _ executor.Result) {
	ctx.Value(b).(*permit).release(b.limitOf(job))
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

// release ends one hold on p, which may be nil. The last gives its place back.
func (p *permit) release(limit int) {
	if p == nil || p.holders.Add(-1) > 0 {
		return
	}
	if p.lender == nil {
		p.entry.value.release(limit)
	} else {
		p.lender.loan.Load().release(1)
		p.lender.release(limit)
	}
	p.entry.release()
}

func (b *bulkhead) gauges() (gauges []executor.Gauge) {
	if b.varying == nil {
		gauges = append(gauges, executor.Gauge{Name: "bulkhead.limit", Value: float64(b.fixed)})
	}
	for _, e := range b.compartments.all() {
		taken, limit := e.value.read()
		if taken == 0 || limit <= 0 {
			continue
		}
		gauges = append(gauges, executor.Gauge{Name: "bulkhead.in_flight", Key: e.key, Value: float64(taken)})
		if b.varying != nil {
			gauges = append(gauges, executor.Gauge{Name: "bulkhead.limit", Key: e.key, Value: float64(limit)})
		}
	}
	return gauges
}
