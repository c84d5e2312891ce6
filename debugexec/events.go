package debugexec

import (
	"slices"
	"sync"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	maxEvents        = 200
	maxEventsPerName = 50 // so that flapping breakers do not hide a change of settings
	maxEventBytes    = 500
)

type event struct {
	Time time.Time `json:"time"`
	Name string    `json:"name"`
	Key  string    `json:"key"`
	Text string    `json:"text"`
}

// An eventLog keeps the latest events, oldest first.
type eventLog struct {
	mu      sync.Mutex
	events  []event
	omitted int
}

func (l *eventLog) record(e executor.Event) {
	added := event{Time: e.Time, Name: clip(e.Name), Key: clip(e.Key), Text: clipTo(e.Text, maxEventBytes)}
	alike := func(e event) bool { return e.Name == added.Name }

	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, added)
	if count(l.events, alike) > maxEventsPerName {
		l.omitLocked(slices.IndexFunc(l.events, alike))
	} else if len(l.events) > maxEvents {
		l.omitLocked(0)
	}
}

func (l *eventLog) omitLocked(i int) {
	l.events = slices.Delete(l.events, i, i+1)
	l.omitted++
}

func (l *eventLog) list() (events []event, omitted int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]event{}, l.events...), l.omitted
}

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
