package executor_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A line queues labelled jobs behind a held Worker and records the order in which they run.
type line struct {
	*pool
	release func()
	ran     record[string]
	futures map[string]*executor.Future[int]
}

func newLine(t *testing.T, capacity int, opts ...executor.Option) *line {
	l := &line{futures: map[string]*executor.Future[int]{}}
	l.pool, l.release = saturated(t, capacity, abort, opts...)
	return l
}

func (l *line) add(labels string, opts ...executor.TaskOption) {
	l.t.Helper()
	for label := range strings.FieldsSeq(labels) {
		l.futures[label] = l.submit(background, l.ran.task(label), opts...)
	}
}

func (l *line) expect(order string) {
	l.t.Helper()
	l.release()
	synctest.Wait()
	equal(l.t, "order", strings.Join(l.ran.all(), " "), order)
}

func TestQueueOrder(t *testing.T) {
	bubble(t, "higher priorities first, and ties in order", func(t *testing.T) {
		l := newLine(t, 10, executor.WithMiddleware(spy("a", new(record[string]))))
		l.add("low", executor.Priority(-5))
		l.add("a b")
		l.add("high1 high2", executor.Priority(3))
		l.add("c")
		l.expect("high1 high2 a b c low")
	})
	bubble(t, "a streamed job does not wait behind a lower priority", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("low", executor.Priority(-1))
		for _, label := range []string{"a", "b", "c"} {
			must(t, l.Execute(background, l.ran.task(label)))
		}
		l.expect("a b c low")
	})
	bubble(t, "tenants take turns", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("a1 a2 a3 a4", executor.Tenant("a"))
		l.add("b1 b2", executor.Tenant("b"))
		l.add("n1")
		l.expect("a1 b1 n1 a2 b2 a3 a4")
	})
	bubble(t, "a key keeps its order against priorities, and its place among ties", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("k1 k2 k3", executor.SerialKey("k"))
		l.add("a")
		l.add("k4", executor.SerialKey("k"), executor.Priority(9))
		l.futures["k1"].Cancel()
		l.expect("k2 k3 k4 a")
	})
	bubble(t, "a slow key blocks no other, and runs one job at a time", func(t *testing.T) {
		p := newPool(t, executor.Fixed(4))
		p.hold(100, executor.SerialKey("slow"))
		must(t, p.Do(background, nop, executor.SerialKey("fast")))
		s := p.settled()
		equal(t, "active and queued", [2]int{s.Active, s.Queued}, [2]int{1, 99})
	})
}

func TestOverload(t *testing.T) {
	const standing = 100 * time.Millisecond
	sheddable := executor.Sheddable()
	bubble(t, "a burst is served in order", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("s1 s2", sheddable)
		l.add("f")
		l.add("s3", sheddable)
		time.Sleep(standing - 1)
		l.expect("s1 s2 f s3")
	})
	bubble(t, "a growing queue serves the newest first and starves no other job", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("f1")
		l.add("s1", sheddable)
		time.Sleep(standing)
		l.add("s2", sheddable)
		l.add("f2 f3")
		l.add("s3 s4", sheddable)
		l.expect("f1 s4 f2 s3 f3 s2 s1")
	})
	bubble(t, "a queue that has been empty is no longer standing", func(t *testing.T) {
		l := newLine(t, 10)
		l.add("gone", sheddable)
		time.Sleep(time.Second)
		l.futures["gone"].Cancel()
		l.add("s1 s2", sheddable)
		l.expect("s1 s2")
	})
	bubble(t, "a job is shed when it has waited maxWait", func(t *testing.T) {
		l := newLine(t, 10, executor.WithShedding(standing, time.Minute))
		start := time.Now()
		l.add("s1", sheddable)
		l.add("f")
		time.Sleep(time.Second)
		l.add("s2", sheddable, executor.SerialKey("k"))
		is(t, errorOf(l.futures["s1"]), executor.ErrShed)
		equal(t, "first shed after", time.Since(start), time.Minute)
		is(t, errorOf(l.futures["s2"]), executor.ErrShed)
		equal(t, "second shed after", time.Since(start), time.Minute+time.Second)
		l.expect("f")
	})
	bubble(t, "a higher priority takes the slot of the lowest", func(t *testing.T) {
		l := newLine(t, 3)
		l.add("mid", sheddable, executor.Priority(1))
		l.add("low1 low2", sheddable)
		is(t, l.Execute(background, nop, executor.Priority(-1)), executor.ErrSaturated)
		l.add("high", executor.Priority(2))
		is(t, errorOf(l.futures["low1"]), executor.ErrShed)
		l.expect("high mid low2")
	})
	bubble(t, "a quiet tenant takes the slot of a flooding one", func(t *testing.T) {
		l := newLine(t, 4)
		l.add("a1 a2 a3 a4", sheddable, executor.Tenant("a"))
		l.add("b1 b2", executor.Tenant("b"))
		is(t, l.Execute(background, nop, executor.Tenant("b")), executor.ErrSaturated)
		l.expect("a3 b1 a4 b2")
	})
	bubble(t, "a fresh job takes a stale one's slot only in a standing queue", func(t *testing.T) {
		l := newLine(t, 2)
		l.add("s1 s2", sheddable)
		is(t, l.Execute(background, nop, sheddable), executor.ErrSaturated)
		time.Sleep(standing)
		is(t, l.Execute(background, nop), executor.ErrSaturated)
		l.add("s3", sheddable)
		l.expect("s3 s2")
	})
	bubble(t, "a flooding tenant cannot shed a quieter one", func(t *testing.T) {
		l := newLine(t, 3)
		l.add("a1 a2", executor.Tenant("a"))
		l.add("b1", executor.Tenant("b"), sheddable)
		time.Sleep(standing)
		is(t, l.Execute(background, nop, executor.Tenant("a"), sheddable), executor.ErrSaturated)
		l.futures["a2"].Cancel()
		l.add("c1", executor.Tenant("c"), sheddable)
		l.add("a3", executor.Tenant("a"), sheddable)
		l.expect("a1 c1 a3")
	})
}

func TestALongQueueKeepsItsOrderAsJobsLeaveFromTheMiddle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, random := newLine(t, executor.Unbounded), rand.New(rand.NewPCG(1, 2))
		var left []string
		for wave := range 3 {
			for i := range 5000 {
				left = append(left, fmt.Sprint(wave, ".", i))
				l.add(left[len(left)-1])
			}
			for len(left) > 100 {
				i := random.IntN(len(left))
				l.futures[left[i]].Cancel()
				left = slices.Delete(left, i, i+1)
			}
		}
		l.expect(strings.Join(left, " "))
	})
}
