package queue

import "time"

const (
	// lasting is how long a backlog must have grown before it is more than a burst.
	lasting = 1200 * time.Millisecond
	// lull is how long a backlog that has grown for as long may then pause. The longer it has
	// grown the longer it may, since a slight overload pauses by chance.
	lull = 500 * time.Millisecond
	// echo is how soon a client that was refused may be back. Its return is no growth.
	echo = 20 * time.Millisecond
)

// A Trend tells overload from a burst, and from a fixed number of clients, by whether arrivals keep
// getting further ahead of starts. The length of the queue cannot, since shedding holds that down.
type Trend struct {
	Standing time.Duration // how long a backlog may grow before it counts as growing

	began, grewAt time.Duration // the first and the latest new peak of this spell; 0 if there is none
	shortfall     int           // how far arrivals less starts are below their peak
	starts        int           // since grewAt
	deafUntil     time.Duration
}

// Arrived notes an item that could not start at once, whether or not there was room for it. waiting
// is how many such items were there before it, and running how many are being served.
func (t *Trend) Arrived(now time.Duration, waiting, running int) {
	ongoing := t.ongoing(now, running)
	switch {
	case !ongoing && waiting == 0:
		t.shortfall = 0
	case now < t.deafUntil:
		return
	case t.shortfall > 0:
		t.shortfall--
		return
	}
	if !ongoing && now-t.grewAt > lull || t.grewAt == 0 || waiting == 0 && !t.Overloaded(now, running) {
		t.began = now
	}
	t.grewAt, t.starts = now, 0
}

// Started notes an item that has left the queue to run.
func (t *Trend) Started(now time.Duration, running int) {
	if now >= t.deafUntil {
		t.shortfall = min(t.shortfall+1, 2*running+32) // a peak that is long past is no measure
		t.starts++
	}
}

// Left notes an item whose caller gave up waiting. An overload lasts while that goes on.
func (t *Trend) Left(now time.Duration, running int) {
	if t.Growing(now, running) {
		t.grewAt, t.starts = now, 0
	}
}

// Shed notes that many items were refused at once.
func (t *Trend) Shed(now time.Duration) { t.deafUntil = now + echo }

// ongoing says whether the latest peak is recent. Items may start in batches, and at low rates
// peaks are far apart, so that is judged by starts as well as by time.
func (t *Trend) ongoing(now time.Duration, running int) bool {
	quiet, grew := now-t.grewAt, t.grewAt-t.began
	return t.grewAt != 0 && (quiet <= t.Standing || grew >= lull && quiet <= min(max(lull, grew/2), 2*lasting) || t.starts <= 16+running && quiet <= 4*lasting)
}

// Growing reports whether the backlog is growing, so that its oldest items are the least worth serving.
func (t *Trend) Growing(now time.Duration, running int) bool {
	return t.ongoing(now, running) && t.grewAt-t.began >= t.Standing
}

// Overloaded reports whether the backlog has been growing for longer than a burst lasts.
func (t *Trend) Overloaded(now time.Duration, running int) bool {
	return t.ongoing(now, running) && t.grewAt-t.began >= max(t.Standing, lasting)
}
