//go:build jaeger

package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// patience is how long a client that stays waits, before its request counts as unanswered.
const patience = 30 * time.Second

var errAbandoned = errors.New("abandoned by its client")

// A crowd is the soak's clients, and the ledger of what became of their requests.
type crowd struct {
	address string
	client  *http.Client

	mu              sync.Mutex
	sent, abandoned int
	answered        map[int]int // by status
	unanswered      []error
}

func newCrowd(url string) *crowd {
	transport := &http.Transport{MaxIdleConnsPerHost: 256, IdleConnTimeout: 10 * time.Second}
	return &crowd{
		address:  strings.TrimPrefix(url, "http://"),
		client:   &http.Client{Transport: transport, Timeout: patience},
		answered: map[int]int{},
	}
}

// arrive starts rate requests a second until ctx ends, and waits for them all.
func (c *crowd) arrive(ctx context.Context, rate int) {
	var clients sync.WaitGroup
	for next := time.Now(); ctx.Err() == nil; next = next.Add(time.Second / time.Duration(rate)) {
		time.Sleep(time.Until(next))
		c.sent++
		clients.Go(func() { c.record(c.visit()) })
	}
	clients.Wait()
	c.client.CloseIdleConnections()
}

func (c *crowd) visit() (status int, err error) {
	switch n := rand.N(100); {
	case n < 2: // sends an order in pieces, and is slow to read the answer
		return c.trickle(false)
	case n < 3: // resets the connection partway through
		return c.trickle(true)
	case n < 8: // leaves while its request is queued or running
		ctx, cancel := context.WithTimeoutCause(context.Background(), rand.N(2*queryTime), errAbandoned)
		defer cancel()
		return c.send(ctx)
	}
	return c.send(context.Background())
}

func (c *crowd) send(ctx context.Context) (int, error) {
	method, path, form := http.MethodGet, fmt.Sprint("/products/", rand.Int()), ""
	if rand.N(40) == 0 {
		method, path, form = http.MethodPost, "/orders", orderForm
	}
	r, err := http.NewRequestWithContext(ctx, method, "http://"+c.address+path, strings.NewReader(form))
	if err != nil {
		return 0, err
	}
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := c.client.Do(r)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return response.StatusCode, nil
}

func (c *crowd) trickle(vanish bool) (int, error) {
	conn, err := net.DialTimeout("tcp", c.address, patience)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	pieces := []string{"POST /orders HTTP/1.1\r\n", "Host: shop\r\n", formHeaders, orderForm[:4], orderForm[4:]}
	if vanish {
		pieces = pieces[:1+rand.N(len(pieces))]
	}
	for _, piece := range pieces {
		if _, err := io.WriteString(conn, piece); err != nil {
			return 0, err
		}
		time.Sleep(rand.N(400 * time.Millisecond))
	}
	if vanish {
		return 0, cmp.Or(conn.(*net.TCPConn).SetLinger(0), errAbandoned)
	}
	return readStatus(bufio.NewReader(conn))
}

func (c *crowd) record(status int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.answered[status]++
	case errors.Is(err, errAbandoned):
		c.abandoned++
	default:
		c.unanswered = append(c.unanswered, err)
	}
}
