package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// A chain is the middleware, flattened and composed. It does not change after New.
type chain struct {
	layers   []*layer
	handler  Handler  // nil if no layer has an Around
	staged   []*layer // those under an If, or with an Admit, a Recover or a Done
	hasDone  bool
	recovers bool
}

type layer struct {
	Middleware
	index, stage int  // in layers, and in staged
	end          int  // the stage after those of its nested layers
	conditional  bool // it, or a layer around it, has an If
}

// maxNesting turns Layers that contain themselves into an error.
const maxNesting = 100

func (c *chain) flatten(middleware []Middleware, conditional bool, depth int) error {
	if depth > maxNesting {
		return fmt.Errorf("middleware is nested more than %d deep", maxNesting)
	}
	for _, m := range middleware {
		l := &layer{Middleware: m, index: len(c.layers), stage: len(c.staged), conditional: conditional || m.If != nil}
		if c.layers = append(c.layers, l); l.conditional || m.Admit != nil || m.Recover != nil || m.Done != nil {
			c.staged = append(c.staged, l)
		}
		if err := c.flatten(m.Layers, l.conditional, depth+1); err != nil {
			return err
		}
		l.end = len(c.staged)
		c.hasDone, c.recovers = c.hasDone || m.Done != nil, c.recovers || m.Recover != nil
	}
	return nil
}

func (c *chain) blame(i int, err error) error {
	return fmt.Errorf("middleware %s: %w", c.nameOf(i), err)
}

func (c *chain) nameOf(i int) string {
	if name := c.layers[i].Name; name != "" {
		return name
	}
	return strconv.Itoa(i + 1)
}

// attach attaches and composes the layers, and undoes the attaching if either fails.
func (c *chain) attach(e *Executor) (err error) {
	var attached []int
	defer func() {
		if err != nil {
			c.terminate(e, attached, func(undoErr error) { err = errors.Join(err, undoErr) })
		}
	}()
	for i, l := range c.layers {
		if l.Attach == nil {
			continue
		}
		if err := callInNew(func() error { return l.Attach(e) }); err != nil {
			return c.blame(i, err)
		}
		attached = append(attached, i)
	}
	return c.compose()
}

func (c *chain) compose() error {
	next := Handler(runTask)
	for i, l := range slices.Backward(c.layers) {
		if l.Around == nil {
			continue
		}
		var wrapped Handler
		err := callInNew(func() error {
			if wrapped = l.Around(next); wrapped == nil {
				return errors.New("its Around returned a nil Handler")
			}
			return nil
		})
		if err != nil {
			return c.blame(i, err)
		}
		next = c.guard(i, wrapped, next)
		c.handler = next
	}
	return nil
}

// callInNew returns a hook's panic as an error, since the caller of New is there to see it.
func callInNew(hook func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = newPanicError(value)
		}
	}()
	return hook()
}

// terminate runs the Terminated hooks of the given layers, last to first.
func (c *chain) terminate(e *Executor, layers []int, fail func(error)) {
	house := e.housekeeping()
	ctx := &hookContext{values: house.ctx, job: house}
	forEach(0, len(layers), func(n int) {
		i := layers[len(layers)-1-n]
		if c.layers[i].Terminated == nil {
			return
		}
		var err error
		defer func() {
			if err != nil {
				fail(c.blame(i, err))
			}
		}()
		house.protect(&err, func() error { return c.layers[i].Terminated(ctx, e) })
	})
}

// Gauges returns the current readings: the executor's own, and then every layer's, outermost first.
// Of layers with the same Name, the second is called Name#2, and so on.
func (e *Executor) Gauges() []Gauge {
	if !e.built.Load() {
		return nil // a metrics reader may ask while later layers are still attaching
	}
	var gauges []Gauge
	for _, l := range e.ConcurrencyLimits() {
		gauges = append(gauges, Gauge{Layer: "executor", Name: "concurrency_limit", Key: l.Job, Value: float64(l.Value), Text: l.Reason})
	}
	seen := map[string]int{}
	for _, l := range e.chain.layers {
		if l.Gauges == nil {
			continue
		}
		name := l.Name
		if seen[name]++; seen[name] > 1 {
			name += "#" + strconv.Itoa(seen[name])
		}
		e.housekeeping().notify(func() {
			for _, g := range l.Gauges() {
				g.Layer = name
				gauges = append(gauges, g)
			}
		})
	}
	return gauges
}

var errForeignJob = errors.New("executor: next was called with a Job that is not running")

// guard stands in front of layer i. It gives the layers outside one view of those inside: a panic
// is a *PanicError, and an error without a run of the task is NotStarted.
func (c *chain) guard(i int, wrapped, next Handler) Handler {
	conditional, stage := c.layers[i].conditional, c.layers[i].stage
	return func(ctx context.Context, job Job) (err error) {
		j := job.job
		if j == nil || j.trail == nil {
			return errForeignJob
		}
		t := j.trail
		if conditional && t.stages.each[stage].job == nil {
			return next(ctx, job)
		}
		runs := t.runs.Load()
		job.Attempt = max(job.Attempt, int(runs)+1)
		returned := false
		defer func() {
			if !returned {
				j.caught(recover(), &err)
			}
		}()
		err = vetted(wrapped(ctx, job))
		if returned = true; err == nil && t.result == nil && !t.answered && t.runs.Load() > 0 {
			return nil
		}
		switch t.answered = t.answered && err == nil; {
		case t.answered:
			t.answeredBy = cmp.Or(t.answeredBy, int32(i+1))
			return nil
		case t.runs.Load() == runs && (runs == 0 || err != nil && !j.once):
			return j.notRun(err)
		case err == nil && j.typed():
			return t.result // there is no value to go with a swallowed error
		}
		return afterStart(err)
	}
}

// runTask is the innermost Handler.
func runTask(ctx context.Context, job Job) (err error) {
	j := job.job
	if j == nil || j.trail == nil || j.trail.phase != admitted {
		return errForeignJob
	}
	t := j.trail
	if j.once && t.runs.Load() > 0 {
		return t.result
	}
	t.runs.Add(1)
	t.answered = false
	returned := false
	defer func() {
		if !returned {
			j.caught(recover(), &err)
		}
		err = afterStart(err)
		t.result = err
	}()
	err = vetted(j.call(ctx))
	returned = true
	return err
}
