package executor

import "fmt"

// MaxLabelLength is the most bytes that a job's name, tenant or serial key may have.
const MaxLabelLength = 4096

// A TaskOption describes one job.
type TaskOption func(*taskOptions)

type taskOptions details

// describe gives a job what it inherits from parent, if it has one, and then its own options.
func (d *details) describe(e *Executor, m mode, parent *job, opts []TaskOption) error {
	d.e, d.mode = e, m
	if parent != nil && parent.ranked {
		d.ticket.Priority, d.ticket.Tenant = parent.ticket.Priority, parent.ticket.Tenant
	}
	d.ticket.Sheddable = m == inCaller && parent.partOfSheddable()
	for i, opt := range opts {
		if opt == nil {
			return fmt.Errorf("task option %d is nil", i+1)
		}
		opt((*taskOptions)(d))
	}
	return d.check()
}

// partOfSheddable says whether j is a Sheddable task that is still wanted, or in a Group of one.
func (j *job) partOfSheddable() bool {
	for j != nil && !j.ticket.Sheddable && j.member() {
		j, _ = j.ctx.Value(jobKey{}).(*job)
	}
	return j != nil && j.ticket.Sheddable && j.Err() == nil
}

// check follows any change of the details.
func (d *details) check() error {
	d.ranked = !d.ticket.Empty()
	switch {
	case len(d.name) > MaxLabelLength:
		return tooLong("name", d.name)
	case len(d.ticket.Tenant) > MaxLabelLength:
		return tooLong("tenant", d.ticket.Tenant)
	case len(d.ticket.Key) > MaxLabelLength:
		return tooLong("serial key", d.ticket.Key)
	}
	return nil
}

func tooLong(what, label string) error {
	return fmt.Errorf("the job's %s has %d bytes; the limit is %d", what, len(label), MaxLabelLength)
}

// Named names the job's span, its metrics, its limit and its breaker. Use few, fixed names.
func Named(name string) TaskOption { return func(o *taskOptions) { o.name = name } }

// Priority lets the job leave the queue before any of a lower priority. The default is that of
// the task whose context submits it, or else 0.
func Priority(p int) TaskOption { return func(o *taskOptions) { o.ticket.Priority = p } }

// Tenant says whose job this is. Of the tenants of one priority, the one with fewest jobs running
// goes first. The default is that of the task whose context submits it.
func Tenant(id string) TaskOption { return func(o *taskOptions) { o.ticket.Tenant = id } }

// SerialKey runs the jobs of one key one at a time, in the order they came, whatever their
// priorities. The empty key is no key.
func SerialKey(k string) TaskOption { return func(o *taskOptions) { o.ticket.Key = k } }

// Payload attaches data for hooks and rejection policies.
func Payload(v any) TaskOption { return func(o *taskOptions) { o.payload = v } }

// Sheddable lets the job be served out of order, or end with [ErrShed], under overload. See
// [WithShedding]. What its task, or a [Group] of its task, runs by [Executor.Do] or [Call] is
// Sheddable too.
func Sheddable() TaskOption { return func(o *taskOptions) { o.ticket.Sheddable = true } }

// Unsheddable undoes an earlier or an inherited [Sheddable].
func Unsheddable() TaskOption { return func(o *taskOptions) { o.ticket.Sheddable = false } }

// Once keeps the task from running twice, whatever the middleware does.
func Once() TaskOption { return func(o *taskOptions) { o.once = true } }
