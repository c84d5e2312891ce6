package loadtest_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/loadtest"
	"github.com/penstock-go/penstock/policies"
)

// hurried is set under the race detector, which makes a run several times slower, and by -short.
func hurried() bool {
	build, _ := debug.ReadBuildInfo()
	return testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// knownMisses are the draws of these tests that miss a goal, in the ways that docs/overload.md names.
var knownMisses = []string{
	"cache-misses/24", "priority/4", "random-order/5", "rude-awakening/4", "tenants/6", "thrashing/3", "thrashing/24",
}

// wantGoalsMet plays draws that are chosen for their low cost, and by nothing else.
func wantGoalsMet(t *testing.T, c loadtest.Contender, pattern string, draws int) {
	for _, kind := range kinds(pattern) {
		if kind.Name == "replicas" {
			continue // see TestReplicasKeepASharedDatabaseWorking
		}
		played := lightDraws(kind, draws)
		if hurried() {
			played = played[:1]
		}
		for _, d := range played {
			name := fmt.Sprintf("%s/%d", kind.Name, d.Seed)
			t.Run(name, func(t *testing.T) {
				if t.Parallel(); slices.Contains(knownMisses, name) {
					t.Skip("a known miss")
				}
				if got := d.Play(t, c); !got.Met() {
					t.Errorf("%v\n%s\ngo run ./internal/loadtest/play -kinds '^%v$' -seeds %d -timeline 250ms", got, d.Numbers(), kind, d.Seed)
				}
			})
		}
	}
}

func TestAPoolWithNoSizeDoesNoHarm(t *testing.T) {
	wantGoalsMet(t, loadtest.Penstock(loadtest.HTTP, nil), "^harm/", 2)
}

func TestAPoolWithNoSizeProtects(t *testing.T) {
	wantGoalsMet(t, loadtest.Penstock(loadtest.HTTP, nil), "^protect/", 3)
}

// Replicas tick at the same instants, in an order that Go chooses, and their p99 meets its goal in
// only some runs. Unwrapped, they serve nothing.
func TestReplicasKeepASharedDatabaseWorking(t *testing.T) {
	d := light("replicas")
	if got := d.Play(t, loadtest.Penstock(loadtest.HTTP, nil)); got[0].Share < 0.85 || got[0].Refusal > 0.6 {
		t.Errorf("%v\n%s", got, d.Numbers())
	}
}

func TestAPoolWithNoSizeStandsFurtherLoads(t *testing.T) {
	if hurried() {
		t.Skip("too slow for a hurried run")
	}
	wantGoalsMet(t, loadtest.Penstock(loadtest.HTTP, nil), "^more-", 1)
}

func TestTheGoalsHoldThroughEveryAdapter(t *testing.T) {
	for _, driver := range loadtest.Drivers()[1:] {
		pattern := "/(slower|hung-route|database|capacity-falls)$"
		if driver == loadtest.GRPC {
			pattern += "|/(streams|uploads)$"
		}
		t.Run(string(driver), func(t *testing.T) { wantGoalsMet(t, loadtest.Penstock(driver, nil), pattern, 1) })
	}
}

func TestAdaptiveLimitRecoversFromAStallIgnoresRareSlowCallsAndProtects(t *testing.T) {
	adaptive := loadtest.Penstock(loadtest.HTTP, func() []executor.Option {
		return []executor.Option{executor.WithMiddleware(policies.AdaptiveLimit(4, 500))}
	})
	wantGoalsMet(t, adaptive, "/(deadline-stall|rare-slow|capacity-falls|database)$", 1)
}
