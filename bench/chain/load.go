package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

type request struct {
	sent, ended    time.Duration // since the start
	urgent, served bool
	sentToLast     int64 // the chain's count when this was sent
}

type result struct {
	urgentServed, goodput, amplification float64
	recovery                             time.Duration // when the last request that failed was sent, after the load fell
}

// run sends Poisson arrivals, whether or not earlier ones have been answered.
func (t trial) run(c contender) result {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	chain, transport := startChain(ctx, c, t.connections), newTransport()
	random, start := rand.New(rand.NewPCG(t.seed, 0)), time.Now()
	var requests []*request
	var clients sync.WaitGroup
	for at := time.Duration(0); at < 2*calm+t.overload; at += time.Duration(random.ExpFloat64() / t.rate(at) * float64(time.Second)) {
		time.Sleep(at - time.Since(start))
		r, url := &request{sent: at, urgent: random.IntN(5) == 0, sentToLast: chain.sentToLast.Load()}, chain.url
		if requests = append(requests, r); r.urgent {
			url += "?urgent"
		}
		clients.Go(func() {
			ctx, leave := context.WithTimeout(ctx, t.patience)
			defer leave()
			r.served = get(ctx, transport, url)
			r.ended = time.Since(start)
		})
	}
	clients.Wait()
	return t.judge(requests)
}

func (t trial) rate(at time.Duration) float64 {
	if calm <= at && at < calm+t.overload {
		return 3 * t.capacity()
	}
	return t.capacity() / 2
}

func (t trial) judge(requests []*request) (r result) {
	from, to := calm+settling, calm+t.overload
	var counted []*request
	var served, urgent, urgentServed float64
	for _, q := range requests {
		if q.served && from <= q.ended && q.ended < to {
			served++
		}
		if !q.served {
			r.recovery = max(r.recovery, q.sent-to)
		}
		if q.sent < from || q.sent >= to {
			continue
		}
		if counted = append(counted, q); q.urgent {
			urgent++
		}
		if q.urgent && q.served {
			urgentServed++
		}
	}
	r.urgentServed, r.goodput = urgentServed/urgent, served/(t.capacity()*(to-from).Seconds())
	r.amplification = float64(counted[len(counted)-1].sentToLast-counted[0].sentToLast) / float64(len(counted)-1)
	return r
}
