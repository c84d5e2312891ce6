package delay_test

import (
	"math"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/delay"
)

func TestWaitsAreSpreadOverTheirRange(t *testing.T) {
	const s, forever = time.Second, time.Duration(math.MaxInt64)
	for _, c := range []struct {
		backoff            delay.Backoff
		retry              int
		asked, least, most time.Duration
	}{
		{delay.Backoff{First: s, Longest: 8 * s}, 1, 0, s / 2, 3 * s / 2},
		{delay.Backoff{First: s, Longest: 8 * s}, 3, 0, 2 * s, 6 * s},
		{delay.Backoff{First: s, Longest: 8 * s}, 1000, 0, 4 * s, 8 * s},
		{delay.Backoff{First: s, Longest: 8 * s}, 1, 20 * s, 20 * s, 25 * s},
		{delay.Backoff{First: s, Longest: forever}, 1000, 0, forever / 2, forever},
		{delay.Backoff{First: s, Longest: s}, 1, forever - s, forever - s, forever},
	} {
		waits := make(map[time.Duration]bool)
		for range 100 {
			wait := c.backoff.Before(c.retry, c.asked)
			if waits[wait] = true; wait < c.least || wait > c.most {
				t.Fatalf("%+v: got %v", c, wait)
			}
		}
		if len(waits) < 95 {
			t.Errorf("%+v: only %d of 100 waits differ", c, len(waits))
		}
	}
}
