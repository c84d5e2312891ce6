package limit

import "time"

type Ending uint8

const (
	Inconclusive Ending = iota
	Completed
	Failed
	GivenUp
)

type Sample struct{}

func (Sample) Timed() bool { return false }

type Load struct {
	Working, Waiting                        int
	Overloaded, Favoured, ShortOfProcessors bool
}
type Law struct{}

func (*Law) Resume(time.Duration)                 {}
func (*Law) Start(int, string) Sample             { return Sample{} }
func (*Law) End(Sample, time.Duration, Ending)    {}
func (*Law) Tick(_, _ time.Duration, _ Load) bool { return false }
func (*Law) Limit() int                           { return 0 }

type Processors struct{}

func (*Processors) Limited() bool                          { return false }
func (*Processors) Strained() bool                         { return false }
func (*Processors) Limit() int                             { return 0 }
func (*Processors) Admits(int) bool                        { return true }
func (*Processors) Tick(_, _ time.Duration, _ int, _ Load) {}
