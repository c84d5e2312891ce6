package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// sendCustomers sends rate requests a second for one phase, and waits for the answers. Like real
// customers, they keep coming whether or not the earlier ones have been served. One in ten orders.
func sendCustomers(ctx context.Context, client *http.Client, shop string, rate int, products, orders *tally) error {
	var customers errgroup.Group
	start, interval := time.Now(), time.Second/time.Duration(rate)
	for i := 0; i < rate*int(phaseLength/time.Second) && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
		product := strconv.Itoa(i)
		customers.Go(func() error {
			if i%10 == 0 {
				return orders.count(func() (*http.Response, error) {
					return client.PostForm(shop+"/orders", url.Values{"product": {product}})
				})
			}
			return products.count(func() (*http.Response, error) { return client.Get(shop + "/products/" + product) })
		})
	}
	return customers.Wait()
}

// A tally is what the customers of one route saw.
type tally struct {
	mu              sync.Mutex
	served          []time.Duration
	failed, refused int
}

func (t *tally) count(send func() (*http.Response, error)) error {
	start := time.Now()
	response, err := send()
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	switch response.StatusCode {
	case http.StatusOK:
		t.served = append(t.served, time.Since(start))
	case http.StatusServiceUnavailable:
		t.refused++
	default:
		t.failed++
	}
	return nil
}

// String draws a bar of the shares that were served, failed and refused, and then gives the numbers.
func (t *tally) String() string {
	const width = 20
	served := len(t.served)
	cells := func(n int) int { return n * width / max(1, served+t.failed+t.refused) }
	bar := strings.Repeat("█", cells(served)) +
		strings.Repeat("×", cells(served+t.failed)-cells(served)) +
		strings.Repeat("░", width-cells(served+t.failed))

	text := fmt.Sprintf("%s %4d served", bar, served)
	if served > 0 {
		text += " (median " + millis(slices.Sorted(slices.Values(t.served))[served/2]) + ")"
	}
	if t.failed > 0 {
		text += fmt.Sprintf(", %d failed", t.failed)
	}
	if t.refused > 0 {
		text += fmt.Sprintf(", %d refused", t.refused)
	}
	return text
}
