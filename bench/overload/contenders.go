package main

import (
	"math"
	"net/http"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/loadtest"
	"github.com/penstock-go/penstock/policies"
)

// The contenders' names.
const (
	penstock          = "Penstock"
	penstockGRPC      = "Penstock, gRPC"
	penstockTransport = "Penstock, Transport"
	bare              = "Bare"
	fixed64           = "Fixed(64)"
	bestFixed         = "Best fixed size"
	adaptive          = "AdaptiveLimit"
	failsafe          = "failsafe-go"
	concurrencyLimits = "go-concurrency-limits"
)

// An entry is a contender with one of its settings, in virtual time.
type entry struct {
	contender, setting string
	play               func(*testing.T, *loadtest.Draw) loadtest.Result // nil for a load that it cannot carry
}

func (e entry) String() string {
	if e.setting == "" {
		return e.contender
	}
	return e.contender + ", " + e.setting
}

func entries() []entry {
	all := []entry{
		{penstock, "", playing(loadtest.Penstock(loadtest.HTTP, nil))},
		{penstockGRPC, "", playing(loadtest.Penstock(loadtest.GRPC, nil))},
		{penstockTransport, "", playing(loadtest.Penstock(loadtest.Transport, nil))},
		{bare, "", playing(loadtest.Bare())},
		{fixed64, "", playing(loadtest.Penstock(loadtest.HTTP, fixedSize(64)))},
		{bestFixed, "", sweep},
		{adaptive, "", playing(loadtest.Penstock(loadtest.HTTP, adaptiveLimit))},
	}
	return slices.Concat(all, peerEntries(failsafe, failsafeSettings), peerEntries(concurrencyLimits, concurrencyLimitsSettings))
}

func peerEntries(peer string, settings []setting) (all []entry) {
	for _, s := range settings {
		wrap := func(next http.Handler) http.Handler { return s.guard().Wrapper().HTTP(next) }
		all = append(all, entry{peer, s.name, playing(loadtest.Middleware(wrap))})
	}
	return all
}

func playing(c loadtest.Contender) func(*testing.T, *loadtest.Draw) loadtest.Result {
	return func(t *testing.T, d *loadtest.Draw) loadtest.Result {
		if !d.Suits(c) {
			return nil
		}
		return d.Play(t, c)
	}
}

func fixedSize(n int) func() []executor.Option {
	return func() []executor.Option { return []executor.Option{executor.Fixed(n)} }
}

func adaptiveLimit() []executor.Option {
	return []executor.Option{executor.WithMiddleware(policies.AdaptiveLimit(4, ceiling))}
}

// sweep tries sizes, the likeliest first, until one meets the goals, and otherwise keeps the nearest.
// It knows the dependency's capacity and chooses anew for each draw, which no user could.
func sweep(t *testing.T, d *loadtest.Draw) (best loadtest.Result) {
	sizes := []int{ceiling, 1024, 128}
	if capacity := d.Capacity(); capacity > 0 {
		sizes = nil
		for _, multiple := range []float64{1.25, 1, 1.6, 2.2, 4, 0.7, 0.4, 0.2} {
			if size := int(math.Ceil(multiple * capacity)); !slices.Contains(sizes, size) {
				sizes = append(sizes, size)
			}
		}
	}
	for _, size := range sizes {
		if result := d.Play(t, loadtest.Penstock(loadtest.HTTP, fixedSize(size))); best == nil || result.Miss() < best.Miss() {
			best = result
		}
		if best.Met() {
			break
		}
	}
	return best
}
