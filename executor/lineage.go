package executor

import (
	"context"
	"sync/atomic"
	"time"
)

// A task that submits its successor with its own context would keep all its ancestors alive, under
// wrappers that nobody can take off. So every so many generations a splice goes into the chain of
// contexts, and the splice before it is joined straight to the first. The values of the earliest and
// the latest generations stay.
const spliceEvery = 16

type splice struct {
	link   atomic.Pointer[spliceLink]
	origin context.Context
}

type spliceLink struct {
	context.Context
	spent func() bool // says that the splice is no longer needed for cancellation
}

type spliceKey struct{}

// descend makes j, which may outlive parent, the next generation.
func (j *job) descend(parent *job) {
	switch {
	case parent == nil:
	case parent.generation+1 < spliceEvery:
		j.generation++
	default:
		j.ctx, j.generation = descend(j.ctx, parent.generation, func() bool { return j.Err() != nil })
	}
}

func descend(ctx context.Context, generation uint8, spent func() bool) (context.Context, uint8) {
	if generation++; generation < spliceEvery {
		return ctx, generation
	}
	s := new(splice)
	if previous, ok := ctx.Value(spliceKey{}).(*splice); !ok {
		s.origin = context.WithoutCancel(ctx)
	} else if s.origin = previous.origin; previous.spent() {
		previous.link.Store(&spliceLink{Context: s.origin})
	}
	s.link.Store(&spliceLink{ctx, spent})
	return s, 0
}

func (s *splice) spent() bool {
	spent := s.link.Load().spent
	return spent != nil && spent()
}

func (s *splice) Deadline() (time.Time, bool) { return s.link.Load().Deadline() }
func (s *splice) Done() <-chan struct{}       { return s.link.Load().Done() }
func (s *splice) Err() error                  { return s.link.Load().Err() }

func (s *splice) Value(key any) any {
	if _, ok := key.(spliceKey); ok {
		return s
	}
	return s.link.Load().Value(key)
}
