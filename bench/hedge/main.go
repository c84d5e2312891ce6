// Command hedge calls an HTTP server on loopback on which 2% of the requests take 50 times longer,
// with and without hedging, and prints the latencies and how many more requests the server got.
//
//	go run ./hedge [-calls 5000] [-latency 10ms] [-after 20ms]
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

const callers = 16

func main() {
	log.SetFlags(0)
	calls := flag.Int("calls", 5000, "how many calls each contender makes")
	latency := flag.Duration("latency", 10*time.Millisecond, "of a usual request")
	after := flag.Duration("after", 20*time.Millisecond, "when a call is hedged")
	flag.Parse()
	if *calls < 100 || *after <= 0 {
		log.Fatal("-calls must be at least 100, and -after positive")
	}
	pool, err := executor.New()
	if err != nil {
		log.Fatal(err)
	}
	base := &http.Transport{MaxIdleConnsPerHost: 2 * callers}
	policy := hedgepolicy.NewBuilderWithDelay[*http.Response](*after).WithBudget(budget.New()).Build() //nolint:bodyclose // a type argument

	fmt.Println("| Client | p50 | p99 | p99.9 | Extra requests |\n| --- | --- | --- | --- | --- |")
	for _, c := range []struct {
		name      string
		transport http.RoundTripper
	}{
		{"no hedging", base},
		{"Penstock", httpexec.Transport(pool, base, httpexec.WithHedge(*after))},
		{"failsafe-go", failsafehttp.NewRoundTripper(base, policy)},
	} {
		times, received, err := measure(&http.Client{Transport: c.transport}, *calls, *latency)
		if err != nil {
			log.Fatalf("%s: %v", c.name, err)
		}
		at := func(quantile float64) time.Duration {
			return times[int(quantile*float64(len(times)))].Round(100 * time.Microsecond)
		}
		fmt.Printf("| %s | %v | %v | %v | %.1f%% |\n", c.name, at(0.5), at(0.99), at(0.999), 100*float64(received-*calls)/float64(*calls))
	}
}

// measure returns the calls' times in order, and how many requests the server received.
func measure(client *http.Client, calls int, latency time.Duration) ([]time.Duration, int, error) {
	var received atomic.Uint64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wait := latency
		if rand.New(rand.NewPCG(received.Add(1), 0)).IntN(50) == 0 {
			wait *= 50
		}
		select {
		case <-time.After(wait):
			fmt.Fprintln(w, "item")
		case <-r.Context().Done():
		}
	}))
	defer server.Close()

	times := make([]time.Duration, calls)
	var group errgroup.Group
	group.SetLimit(callers)
	for i := range times {
		group.Go(func() error {
			start := time.Now()
			response, err := client.Get(server.URL)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			_, err = io.Copy(io.Discard, response.Body)
			times[i] = time.Since(start)
			return err
		})
	}
	err := group.Wait()
	slices.Sort(times)
	return times, int(received.Load()), err
}
