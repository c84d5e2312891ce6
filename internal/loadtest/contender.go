package loadtest

import (
	"context"
	"net/http"

	"github.com/penstock-go/penstock/executor"
)

// A Contender is a way to wrap a service.
type Contender struct {
	start      func([]*flow) *server // called in the bubble, for each replica
	clientSide bool
}

// A server is one replica of a wrapped service.
type server struct {
	call  func(context.Context, *request) (ok bool)
	pools []*executor.Executor // the first is the one being judged
}

func (s *server) close() {
	for _, pool := range s.pools {
		must(0, pool.Close())
	}
}

// Bare is the service with no wrapper.
func Bare() Contender { return Middleware(func(next http.Handler) http.Handler { return next }) }

// Middleware is a service behind wrap, which is called once for each replica of each run.
func Middleware(wrap func(http.Handler) http.Handler) Contender {
	return Contender{start: func(flows []*flow) *server { return &server{call: callHandler(wrap(newMux(flows, nil)))} }}
}

// A Driver is the adapter through which an executor meets the load.
type Driver string

// The drivers. Behind a client each route is a host, or a method, and the caller is a Sheddable task.
const (
	HTTP       Driver = "http"
	GRPC       Driver = "grpc"
	Transport  Driver = "transport"
	GRPCClient Driver = "grpc-client"
	Proxy      Driver = "proxy" // Middleware and Transport on one executor
)

// Drivers lists them all.
func Drivers() []Driver { return []Driver{HTTP, GRPC, Transport, GRPCClient, Proxy} }

// Penstock is a service behind an executor. Each executor gets fresh options, of which nil gives none.
func Penstock(driver Driver, options func() []executor.Option) Contender {
	start := func(flows []*flow) *server {
		var opts []executor.Option
		if options != nil {
			opts = options()
		}
		pool := must(executor.New(opts...))
		s := &server{pools: []*executor.Executor{pool}}
		switch driver {
		case HTTP:
			s.call = callHandler(middleware(pool)(newMux(flows, pool)))
		case GRPC:
			s.call = callInterceptors(pool)
		case Transport:
			s.callFromTask(callTransport(pool))
		case GRPCClient:
			s.callFromTask(callClientInterceptor(pool))
		case Proxy:
			s.call = callHandler(middleware(pool)(newProxy(flows, pool)))
		default:
			panic("loadtest: no driver " + driver)
		}
		return s
	}
	return Contender{start: start, clientSide: driver != HTTP && driver != GRPC}
}

// callFromTask makes each call as a server's handler would, on a pool too large to hold any back.
func (s *server) callFromTask(call func(context.Context, *request) bool) {
	handlers := must(executor.New(executor.Cached(100_000)))
	s.pools = append(s.pools, handlers)
	s.call = func(ctx context.Context, r *request) (ok bool) {
		err := handlers.Do(ctx, func(ctx context.Context) error {
			ok = call(ctx, r)
			return nil
		}, executor.Sheddable())
		return ok && err == nil
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
