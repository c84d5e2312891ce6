package natsexec

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/executor"
)

// An arrival is a fetched message, and when it came.
type arrival struct {
	msg *nats.Msg
	at  time.Time
}

// A hand is the messages that a consumer holds. About one runner for each Worker takes them to the
// executor. Those fetched ahead wait here, where they cost no goroutine.
type hand struct {
	e         *executor.Executor
	newRunner func() *runner
	handBack  func(*nats.Msg, time.Duration)
	freed     chan struct{} // signalled when there may be room
	outside   atomic.Int64  // the messages that the executor has not been given yet
	sized     atomic.Bool   // whether the pool has a size; asking for each job would take its lock
	running   sync.WaitGroup

	mu                     sync.Mutex
	ackWait                time.Duration // the server's
	backlog                []arrival     // oldest first
	backlogBytes           int
	runners                map[*runner]struct{}
	maxRunners             int
	ahead                  int // see quickJob
	restUntil, noGrowUntil time.Time
}

func newHand(c *consumer) *hand {
	return &hand{
		e: c.e, newRunner: c.newRunner, handBack: c.handBack,
		freed: make(chan struct{}, 1), runners: map[*runner]struct{}{},
	}
}

func (h *hand) setAckWait(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ackWait = d
}

func (h *hand) add(msg *nats.Msg) {
	a := arrival{msg, time.Now()}
	h.outside.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.backlog = append(h.backlog, a)
	h.backlogBytes += len(msg.Data)
	h.staffLocked()
}

// staffLocked starts the runners that are both needed and allowed.
func (h *hand) staffLocked() {
	for len(h.runners) < h.maxRunners && len(h.backlog) > 0 {
		r := h.newRunner()
		h.runners[r] = struct{}{}
		h.dealLocked(r)
		h.running.Go(func() {
			defer h.dismiss(r) // also if a job calls Goexit
			for more := true; more; more = h.next(r) {
				r.process()
			}
		})
	}
}

// dealLocked gives r the oldest message.
func (h *hand) dealLocked(r *runner) {
	r.delivery = delivery{arrival: h.backlog[0], renewed: h.backlog[0].at}
	h.backlogBytes -= len(r.msg.Data)
	h.backlog[0], h.backlog = arrival{}, h.backlog[1:]
}

// next follows the answer to r's message, and reports whether r has been dealt another.
func (h *hand) next(r *runner) bool {
	quick := r.phase.Load() == started && time.Since(r.at) < quickJob
	h.mu.Lock()
	defer h.mu.Unlock()
	if quick {
		h.ahead = min(h.ahead+1, maxAhead)
	} else {
		h.ahead = max(h.ahead-1, 0)
	}
	if len(h.backlog) == 0 || len(h.runners) > h.maxRunners || r.phase.Load() == withdrawn {
		return false
	}
	h.dealLocked(r)
	h.signalLocked()
	return true
}

func (h *hand) dismiss(r *runner) {
	r.cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.runners, r)
	h.staffLocked()
	h.signalLocked()
}

func (h *hand) signalLocked() {
	if len(h.backlog) <= h.ahead/2 {
		signal(h.freed)
	}
}
