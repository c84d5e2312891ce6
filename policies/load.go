package policies

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	loadMemory = time.Second     // a count loses 63% of its weight in this time
	strainTime = 2 * time.Second // how long an attempt that was turned away keeps the throttle on

	sentPerAccepted = 2  // above 1, so that it finds out when the dependency can take more
	alwaysSent      = 10 // in each loadMemory, however few are accepted
	maxLevels       = 16 // of priority; further ones count with a neighbour
)

// A load is what a throttle knows of one key. Attempts are counted when they end, so that a burst of
// slow ones does not look like a burst of refusals.
type load struct {
	strained atomic.Bool  // written under mu
	calm     atomic.Int64 // attempts accepted since the last strain; this path takes no lock or clock

	mu      sync.Mutex
	updated time.Time
	strain  *strain // nil unless strained
}

// A strain lasts while attempts are being turned away.
type strain struct {
	accepted float64
	levels   []level // highest priority first
	latest   time.Time
	tenants  [256]time.Time // when each was last turned away, by a hash of its name
}

type level struct {
	priority int
	wanted   float64 // attempts, sent or not
}

func newLoad() *load { return &load{updated: time.Now()} }

// refuses decides on an attempt, given a random draw from 0 to 1.
func (l *load) refuses(priority int, tenant string, draw float64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.ageLocked()
	if s == nil || l.updated.Sub(*s.turnedAway(tenant)) >= strainTime {
		return false
	}
	i, room := s.levelOf(priority), s.allowance()
	for _, higher := range s.levels[:i] {
		room -= higher.wanted
	}
	if draw*s.levels[i].wanted < room {
		return false
	}
	s.levels[i].wanted++
	return true
}

func (l *load) accept(priority int) {
	if !l.strained.Load() {
		l.calm.Add(1)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.ageLocked(); s != nil {
		s.accepted++
		s.want(priority)
	}
}

func (l *load) turnAway(priority int, tenant string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.ageLocked()
	if s == nil {
		// It starts with credit for the calm before, so that a brief fault refuses nothing.
		now := time.Now()
		usual := float64(l.calm.Swap(0)) / max(1, float64(now.Sub(l.updated))/float64(loadMemory))
		s = &strain{accepted: usual / sentPerAccepted}
		l.strain, l.updated = s, now
		l.strained.Store(true)
	}
	s.want(priority)
	s.latest, *s.turnedAway(tenant) = l.updated, l.updated
}

func (l *load) refusedShare() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, wanted := l.ageLocked(), 0.0
	if s == nil {
		return 0
	}
	for _, level := range s.levels {
		wanted += level.wanted
	}
	return max(0, 1-s.allowance()/wanted)
}

// ageLocked brings the strain up to now, and returns it unless it is over.
func (l *load) ageLocked() *strain {
	s := l.strain
	if s == nil {
		return nil
	}
	now := time.Now()
	weight := math.Exp(-float64(now.Sub(l.updated)) / float64(loadMemory))
	s.accepted *= weight
	for i := range s.levels {
		s.levels[i].wanted *= weight
	}
	if l.updated = now; now.Sub(s.latest) >= strainTime {
		l.strain = nil
		l.strained.Store(false)
	}
	return l.strain
}

func (s *strain) allowance() float64 { return sentPerAccepted*s.accepted + alwaysSent }

func (s *strain) want(priority int) {
	i := s.levelOf(priority)
	s.levels[i].wanted++
}

func (s *strain) levelOf(priority int) int {
	i, found := slices.BinarySearchFunc(s.levels, priority, func(l level, p int) int { return cmp.Compare(p, l.priority) })
	if !found && len(s.levels) < maxLevels {
		s.levels = slices.Insert(s.levels, i, level{priority: priority})
	}
	return min(i, len(s.levels)-1)
}

func (s *strain) turnedAway(tenant string) *time.Time {
	hash := fnv.New32a()
	hash.Write([]byte(tenant))
	return &s.tenants[hash.Sum32()%uint32(len(s.tenants))]
}
