package natsexec

import (
	"math/rand/v2"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// maxDelay bounds every wait, so that a job comes back long before its record expires.
const maxDelay = 24 * time.Hour

// backoff is the wait after a job's nth setback, or longer if err asks for it.
func (s *settings) backoff(n int, err error) time.Duration {
	delay := s.firstDelay
	for ; n > 1 && delay < s.lastDelay; n-- {
		delay = min(2*delay, s.lastDelay)
	}
	asked, _ := executor.RetryAfter(err)
	return max(delay-rand.N(delay/2+1), min(asked, maxDelay))
}
