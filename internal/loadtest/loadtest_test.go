package loadtest_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/loadtest"
)

func kinds(pattern string) []loadtest.Kind { return loadtest.Kinds(regexp.MustCompile(pattern)) }

// light returns the draw with the fewest requests among the first few.
func light(name string) *loadtest.Draw { return lightDraws(kinds("/" + name + "$")[0], 1)[0] }

// lightDraws returns the n draws with the fewest requests, of the first 8n.
func lightDraws(kind loadtest.Kind, n int) (draws []*loadtest.Draw) {
	for seed := range uint64(8 * n) {
		draws = append(draws, kind.Draw(seed+1))
	}
	slices.SortStableFunc(draws, func(a, b *loadtest.Draw) int { return a.Requests() - b.Requests() })
	return draws[:n]
}

func fixed(driver loadtest.Driver, size int) loadtest.Contender {
	return loadtest.Penstock(driver, func() []executor.Option { return []executor.Option{executor.Fixed(size)} })
}

// before runs f ahead of each handler, and refuses the request if it returns false.
func before(f func() bool) loadtest.Contender {
	return loadtest.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if f() {
				next.ServeHTTP(w, r)
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	})
}

// semaphore lets n requests in, and has the others wait for a while before it refuses them.
func semaphore(n int, wait time.Duration) loadtest.Contender {
	return loadtest.Middleware(func(next http.Handler) http.Handler {
		permits := make(chan struct{}, n)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case permits <- struct{}{}:
				next.ServeHTTP(w, r)
				<-permits
			default:
				time.Sleep(wait)
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	})
}

func TestTheBareServerPassesEveryHealthyKindAndFailsEveryOverload(t *testing.T) {
	for _, kind := range kinds("") {
		d := lightDraws(kind, 1)[0]
		if got, healthy := d.Play(t, loadtest.Bare()), d.Capacity() == 0; got.Met() != healthy {
			t.Errorf("%v, %s: %v", kind, d.Numbers(), got)
		}
	}
}

func TestRefusingOrDelayingHealthyRequestsIsHarm(t *testing.T) {
	var requests atomic.Int64
	refusing := light("heavy-tail").Play(t, before(func() bool { return requests.Add(1)%50 != 0 }))
	if f := refusing[0]; refusing.Met() || f.Share < 0.975 || f.Share > 0.985 {
		t.Errorf("with one in fifty refused: %v", refusing)
	}
	delaying := light("cold-start").Play(t, before(func() bool { time.Sleep(900 * time.Millisecond); return true }))
	if delaying.Met() || delaying[0].P99 < 1.5 {
		t.Errorf("with each delayed: %v", delaying)
	}
}

func TestOnlyTheRightLimitWithPromptRefusalsProtects(t *testing.T) {
	d := light("database")
	size := int(d.Capacity())
	if got := d.Play(t, semaphore(2*size, 0)); !got.Met() {
		t.Errorf("twice the capacity: %v", got)
	}
	if got := d.Play(t, semaphore(size/2, 0)); got.Met() || got[0].Share > 0.52 {
		t.Errorf("half the capacity: %v", got)
	}
	if got := d.Play(t, semaphore(10*size, 0)); got.Met() || got[0].P99 < 3 {
		t.Errorf("ten times the capacity: %v", got)
	}
	if got := d.Play(t, semaphore(2*size, 700*time.Millisecond)); got.Met() || got[0].Refusal != 0.7 {
		t.Errorf("slow refusals: %v", got)
	}
}

func TestAThrashingDependencyDoesLessWithMoreCalls(t *testing.T) {
	d := light("thrashing")
	size := int(d.Capacity())
	fitting, crowded := d.Play(t, semaphore(size, 0))[0], d.Play(t, semaphore(3*size, 0))[0]
	if fitting.P99 > 1.001 || crowded.Share > 0.91 || crowded.Share < 0.7 { // 3 to the power of -0.1, and of -0.3
		t.Errorf("at its capacity: %v; at three times that: %v", fitting, crowded)
	}
}

func TestEveryDriverCarriesTheLoadThatSuitsIt(t *testing.T) {
	for _, name := range []string{"quick-errors", "fan-out", "uploads", "streams"} {
		d := light(name)
		for _, driver := range loadtest.Drivers() {
			if roomy := fixed(driver, 10_000); d.Suits(roomy) {
				if got := d.Play(t, roomy); !got.Met() {
					t.Errorf("%s through %s: %v", name, driver, got)
				}
			}
		}
	}
	for _, driver := range loadtest.Drivers() {
		if got := light("slow-calls").Play(t, fixed(driver, 2)); got[0].Share > 0.5 {
			t.Errorf("%s lets calls past a small pool: %v", driver, got)
		}
	}
}

func TestADrawPlaysTheSameEachTime(t *testing.T) {
	var first, second strings.Builder
	light("priority").Trace(t, semaphore(8, 0), time.Second, &first)
	light("priority").Trace(t, semaphore(8, 0), time.Second, &second)
	if first.String() != second.String() || strings.Count(first.String(), " high ") < 10 {
		t.Errorf("got\n%s\nand then\n%s", &first, &second)
	}
}

func TestSeedsAreNumbersAndRanges(t *testing.T) {
	if got, err := loadtest.Seeds("1-3,1000"); err != nil || !slices.Equal(got, []uint64{1, 2, 3, 1000}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "3-1", "1-", "x", "1-99999999999"} {
		if got, err := loadtest.Seeds(bad); err == nil {
			t.Errorf("%q gave %v", bad, got)
		}
	}
}
