package httpexec_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func TestTaskOptionsReachTheJobOnBothSides(t *testing.T) {
	opts := []httpexec.Option{
		httpexec.WithPriority(func(*http.Request) int { return 1 }),
		httpexec.WithTaskOptions(func(r *http.Request) []executor.TaskOption {
			return []executor.TaskOption{executor.Payload(r), executor.SerialKey(r.URL.Path), executor.Priority(2)}
		}),
	}
	server, client := check.NewPool(t), check.NewPool(t)
	http1.serve(t, httpexec.Middleware(server.Executor, opts...)(echo)).through(client, opts...).expect("POST /cart/7", 200)
	for _, pool := range []*check.Pool{server, client} {
		job := pool.Next(executor.Succeeded)
		check.Equal(t, "the payload's method", job.Payload.(*http.Request).Method, "POST")
		check.Equal(t, "serial key", job.SerialKey, "/cart/7")
		check.Equal(t, "priority", job.Priority, 2)
		check.Equal(t, "once", job.Once(), true)
	}
}

func TestNilTaskOptionIsAnError(t *testing.T) {
	s := http1.serve(t, unreachable(t)).through(check.NewPool(t),
		httpexec.WithTaskOptions(func(*http.Request) []executor.TaskOption { return []executor.TaskOption{nil} }))
	err := s.try(s.request(t.Context(), "GET /")).err
	check.Equal(t, "names the cause: "+err.Error(), strings.Contains(err.Error(), "is nil"), true)
}

func TestOptionOfTheOtherSidePanicsByName(t *testing.T) {
	pool := check.NewPool(t).Executor
	for want, build := range map[string]func(){
		"httpexec: WithIdempotent is an option for a client, and was given to a server": func() { httpexec.Middleware(pool, httpexec.WithIdempotent(nil)) },
		"httpexec: WithRefusal is an option for a server, and was given to a client":    func() { httpexec.Transport(pool, nil, httpexec.WithRefusal(nil)) },
	} {
		check.Panics(t, want, build)
	}
}
