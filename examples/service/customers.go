package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// visits are what the customers of each route saw.
type visits struct{ products, orders, reports tally }

func (v *visits) String() string {
	return fmt.Sprintf("   products  %s\n   orders    %s\n   reports   %s\n", &v.products, &v.orders, &v.reports)
}

// sendCustomers sends a scene's requests, and waits for the answers. Like real customers, they keep
// coming whether or not the earlier ones have been served. Of ten, one orders and one wants a report.
func (d *demo) sendCustomers(ctx context.Context, s scene) (*visits, error) {
	var seen visits
	var customers errgroup.Group
	start, interval := time.Now(), time.Second/time.Duration(s.rate)
	for i := 0; i < int(s.length/interval) && sleep(ctx, time.Until(start.Add(time.Duration(i)*interval))) == nil; i++ {
		if i > 0 && i%s.rate == 0 && s.endsEarly != nil && s.endsEarly(d) {
			break
		}
		route, method, path := &seen.products, http.MethodGet, fmt.Sprint("/products/", i)
		switch i % 10 {
		case 0:
			route, path = &seen.reports, "/report"
		case 5:
			route, method, path = &seen.orders, http.MethodPost, fmt.Sprint("/orders?product=", i)
		}
		customers.Go(func() error {
			ctx, leave := context.WithTimeout(ctx, s.patience)
			defer leave()
			sent := time.Now()
			status, err := d.visit(ctx, method, path)
			if err != nil && ctx.Err() == nil {
				return err
			}
			route.count(status, time.Since(sent))
			return nil
		})
	}
	return &seen, customers.Wait()
}

func (d *demo) visit(ctx context.Context, method, path string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, d.url()+path, nil)
	if err != nil {
		return 0, err
	}
	response, err := d.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

// A tally is what the customers of one route saw.
type tally struct {
	mu                      sync.Mutex
	served                  []time.Duration
	failed, gaveUp, refused int
}

// count takes the status 0 for a customer who left with no answer.
func (t *tally) count(status int, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch status {
	case http.StatusOK:
		t.served = append(t.served, took)
	case http.StatusServiceUnavailable:
		t.refused++
	case 0:
		t.gaveUp++
	default:
		t.failed++
	}
}

// String draws a bar of the shares that were served, lost and refused, and then gives the numbers.
func (t *tally) String() string {
	const width = 20
	served, lost := len(t.served), t.failed+t.gaveUp
	cells := func(n int) int { return n * width / max(1, served+lost+t.refused) }
	bar := strings.Repeat("█", cells(served)) +
		strings.Repeat("×", cells(served+lost)-cells(served)) +
		strings.Repeat("░", width-cells(served+lost))

	text := fmt.Sprintf("%s %4d served", bar, served)
	if served > 0 {
		text += " (median " + millis(slices.Sorted(slices.Values(t.served))[served/2]) + ")"
	}
	return text + mention(t.failed, "failed") + mention(t.gaveUp, "gave up") + mention(t.refused, "refused")
}

func mention(n int, what string) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", n, what)
}
