package executor

import "fmt"

// MaxLabelLength is the most bytes that a job's name, tenant or serial key may have.
const MaxLabelLength = 4096

// A TaskOption describes one job.
type TaskOption func(*taskOptions)

type taskOptions struct {
	name, tenant, key string
	priority          int
	payload           any
	sheddable, once   bool
}

func (o *taskOptions) apply(opts []TaskOption) error {
	for i, opt := range opts {
		if opt == nil {
			return fmt.Errorf("task option %d is nil", i+1)
		}
		opt(o)
	}
	switch {
	case len(o.name) > MaxLabelLength:
		return tooLong("name", o.name)
	case len(o.tenant) > MaxLabelLength:
		return tooLong("tenant", o.tenant)
	case len(o.key) > MaxLabelLength:
		return tooLong("serial key", o.key)
	}
	return nil
}

func tooLong(what, label string) error {
	return fmt.Errorf("the job's %s has %d bytes; the limit is %d", what, len(label), MaxLabelLength)
}

// Named names the job's span, its metrics and its breaker. Use few, fixed names.
func Named(name string) TaskOption { return func(o *taskOptions) { o.name = name } }

// Priority lets the job leave the queue before any of a lower priority. The default is 0.
func Priority(p int) TaskOption { return func(o *taskOptions) { o.priority = p } }

// Tenant says whose job this is. The tenants of one priority take turns.
func Tenant(id string) TaskOption { return func(o *taskOptions) { o.tenant = id } }

// SerialKey runs the jobs of one key one at a time, in the order they came, whatever their
// priorities. The empty key is no key.
func SerialKey(k string) TaskOption { return func(o *taskOptions) { o.key = k } }

// Payload attaches data for hooks and rejection policies.
func Payload(v any) TaskOption { return func(o *taskOptions) { o.payload = v } }

// Sheddable lets the job be served out of order, or end with [ErrShed], under overload. See
// [WithShedding].
func Sheddable() TaskOption { return func(o *taskOptions) { o.sheddable = true } }

// Once keeps the task from running twice, whatever the middleware does.
func Once() TaskOption { return func(o *taskOptions) { o.once = true } }
