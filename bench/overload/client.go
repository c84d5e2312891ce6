package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/penstock-go/penstock/bench/overload/service"
)

// patience is how long a client waits before it disconnects. The server is told no deadline.
const patience = time.Second

// A client sends one request, and reports whether it was served.
type client func(context.Context) bool

// withClient runs the server for as long as use takes.
func (s server) withClient(ctx context.Context, w workload, use func(client)) error {
	return s.with(ctx, w, func(address string) error {
		if w.GRPC {
			return withGRPCClient(address, use)
		}
		transport := &http.Transport{MaxIdleConnsPerHost: ceiling}
		defer transport.CloseIdleConnections()
		use(func(ctx context.Context) bool {
			response, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+service.Path, nil)))
			if err != nil {
				return false
			}
			_, err = io.Copy(io.Discard, response.Body)
			return errors.Join(err, response.Body.Close()) == nil && response.StatusCode == http.StatusOK
		})
		return nil
	})
}

// withGRPCClient spreads the calls over connections, as a server's many clients would.
func withGRPCClient(address string, use func(client)) error {
	var connections []*grpc.ClientConn
	for range 16 {
		connection, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
		if err != nil {
			return err
		}
		defer connection.Close()
		connection.Connect()
		connections = append(connections, connection)
	}
	use(func(ctx context.Context) bool {
		return connections[rand.IntN(len(connections))].Invoke(ctx, service.Method, new(emptypb.Empty), new(emptypb.Empty)) == nil
	})
	return nil
}

// An attempt is one request. Its times count from when it was due, so a late sender cannot flatter it.
type attempt struct {
	due, took time.Duration
	served    bool
}

func (send client) try(ctx context.Context, start time.Time, due time.Duration) attempt {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	timer := time.AfterFunc(due+patience-time.Since(start), leave)
	defer timer.Stop()
	served := send(ctx)
	took := time.Since(start) - due
	return attempt{due, min(took, patience), served && took < patience}
}

// A phase is Poisson arrivals at a rate.
type phase struct {
	rate   float64
	length time.Duration
}

// openLoop sends on time, whatever is answered.
func (send client) openLoop(ctx context.Context, phases ...phase) []attempt {
	var attempts []attempt
	random, begin := rand.New(rand.NewPCG(1, 2)), time.Duration(0)
	for _, p := range phases {
		for due := begin; due < begin+p.length; due += time.Duration(random.ExpFloat64() / p.rate * float64(time.Second)) {
			attempts = append(attempts, attempt{due: due})
		}
		begin += p.length
	}
	var senders sync.WaitGroup
	start := time.Now()
	for i := 0; i < len(attempts) && ctx.Err() == nil; i++ {
		time.Sleep(attempts[i].due - time.Since(start))
		senders.Go(func() { attempts[i] = send.try(ctx, start, attempts[i].due) })
	}
	senders.Wait()
	return attempts
}

// closedLoop has some clients each send again when answered, and measures them once they are warm.
func (send client) closedLoop(ctx context.Context, clients int) measurement {
	const warmUp, window = 300 * time.Millisecond, 1500 * time.Millisecond
	var senders sync.WaitGroup
	attempts, start := make([][]attempt, clients), time.Now()
	for i := range attempts {
		senders.Go(func() {
			for time.Since(start) < warmUp+window && ctx.Err() == nil {
				attempts[i] = append(attempts[i], send.try(ctx, start, time.Since(start)))
			}
		})
	}
	senders.Wait()
	return measure(slices.Concat(attempts...), warmUp, window)
}

// A measurement is of the requests that were due within a window. Only the rate goes by when they
// ended, so that a growing backlog does not pass for throughput.
type measurement struct {
	rate          float64       // served each second
	refused, gone float64       // shares of those sent
	p99, refusal  time.Duration // of those served; of the others
}

func measure(attempts []attempt, from, window time.Duration) (m measurement) {
	var served, unserved []time.Duration
	outside := func(t time.Duration) bool { return t < from || t >= from+window }
	for _, a := range attempts {
		if a.served && !outside(a.due+a.took) {
			m.rate++
		}
		switch {
		case outside(a.due):
		case a.served:
			served = append(served, a.took)
		case a.took < patience:
			unserved, m.refused = append(unserved, a.took), m.refused+1
		default:
			unserved, m.gone = append(unserved, a.took), m.gone+1
		}
	}
	sent := float64(max(1, len(served)+len(unserved)))
	return measurement{m.rate / window.Seconds(), m.refused / sent, m.gone / sent, p99(served), p99(unserved)}
}

func p99(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}
