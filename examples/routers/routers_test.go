package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestMain(m *testing.M) {
	gin.SetMode(gin.ReleaseMode)
	m.Run()
}

func Example() {
	if err := run(os.Stdout); err != nil {
		fmt.Println(err)
	}
	// Output:
	//                       GET /api/orders/7      GET /nowhere
	// ServeMux, around      GET /api/orders/{id}   unrouted
	// ServeMux, one route   GET /api/orders/{id}   (no job)
	// chi, Use              GET /api/orders/{id}   unrouted
	// chi, With             /api/orders/{id}       (no job)
	// gin, Use              GET /api/orders/:id    unrouted
	// gin, around           unrouted               unrouted
}

// send makes one request to handler over loopback, and returns the status and body as one line.
func send(t *testing.T, handler http.Handler, method, path string) string {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	r, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
	check.Must(t, err)
	response, err := server.Client().Transport.RoundTrip(r)
	check.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check.Must(t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestEveryRouterAnswersAndReportsAlike(t *testing.T) {
	for name, c := range map[string]struct {
		order   orderFunc
		want    string
		outcome executor.Outcome
	}{
		"success": {showOrder, "200 order 7", executor.Succeeded},
		"not found": {func(w http.ResponseWriter, r *http.Request, _ string) {
			http.NotFound(w, r)
		}, "404 404 page not found\n", executor.Succeeded},
		"failure": {func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.WriteHeader(http.StatusBadGateway)
		}, "502 ", executor.Failed},
		"timeout": {func(_ http.ResponseWriter, r *http.Request, _ string) {
			<-r.Context().Done()
		}, "504 request timed out\n", executor.Failed},
		"timeout after writing": {func(w http.ResponseWriter, r *http.Request, _ string) {
			fmt.Fprint(w, "first rows")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}, "200 first rows", executor.Succeeded},
	} {
		for _, a := range arrangements {
			t.Run(name+"/"+a.name, func(t *testing.T) {
				limit := time.Hour
				if strings.HasPrefix(name, "timeout") {
					limit = time.Millisecond
				}
				pool := check.NewPool(t, policies.Timeout(limit))
				check.Equal(t, "reply", send(t, a.build(pool.Executor, c.order), http.MethodGet, "/api/orders/7"), c.want)
				pool.Next(c.outcome)
			})
		}
	}
}

func TestEveryRoutersHandlerWakesFromAStalledClient(t *testing.T) {
	for _, a := range arrangements {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			pool := check.NewPool(t, policies.Timeout(time.Millisecond))
			server := httptest.NewServer(a.build(pool.Executor, func(w http.ResponseWriter, _ *http.Request, _ string) {
				for block, err := make([]byte, 256<<10), error(nil); err == nil; {
					_, err = w.Write(block)
				}
			}))
			defer server.Close()
			if response, err := server.Client().Get(server.URL + "/api/orders/7"); err == nil {
				defer response.Body.Close()
			}
			pool.Next(executor.Failed).Blames(t, executor.Client)
		})
	}
}

func TestGinKeepsItsOwnRepliesAndLetsAStatusChange(t *testing.T) {
	engine := newGin(func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.WriteHeader(http.StatusInternalServerError)
		w.WriteHeader(http.StatusAccepted)
	}, ginMiddleware(check.NewPool(t).Executor))
	check.Equal(t, "reply", send(t, engine, http.MethodGet, "/api/orders/7"), "202 ")
	check.Equal(t, "reply", send(t, engine, http.MethodGet, "/nowhere"), "404 404 page not found")
}

func TestRefusedRequestNeverReachesItsHandler(t *testing.T) {
	for _, a := range arrangements {
		handler := a.build(check.NewPool(t).Saturate().Executor, func(http.ResponseWriter, *http.Request, string) {
			t.Errorf("%s: the handler ran", a.name)
		})
		check.Equal(t, a.name, send(t, handler, http.MethodGet, "/api/orders/7"), "503 service unavailable\n")
	}
}

func TestClientsCannotInventNames(t *testing.T) {
	for _, a := range arrangements {
		pool := check.NewPool(t, executor.Middleware{If: func(job executor.Job) bool {
			if strings.Contains(strings.ToLower(job.Name), "invented") {
				t.Errorf("%s: a job is named %q", a.name, job.Name)
			}
			return true
		}})
		for _, method := range []string{http.MethodGet, http.MethodConnect, "INVENTED"} {
			for _, path := range []string{"/invented", "/api/invented", "/api/orders/invented", "/api/orders/invented/", "/api/orders/a%2Finvented"} {
				send(t, a.build(pool.Executor, showOrder), method, path)
			}
		}
		check.Equal(t, a.name+" ran jobs", pool.Stats().Submitted > 0, true)
	}
}

func TestGinsRecoveryGetsThePanicsOwnValue(t *testing.T) {
	pool := check.NewPool(t)
	recovery := gin.CustomRecoveryWithWriter(io.Discard, func(c *gin.Context, value any) {
		c.String(http.StatusInternalServerError, "%v %v", value, c.Request.Context().Err())
	})
	engine := newGin(func(http.ResponseWriter, *http.Request, string) { panic("boom") }, recovery, ginMiddleware(pool.Executor))
	check.Equal(t, "reply", send(t, engine, http.MethodGet, "/api/orders/7"), "500 boom <nil>")
	pool.Next(executor.Panicked)
}

func TestGinStreamsThroughTheWrapper(t *testing.T) {
	engine := gin.New()
	engine.GET("/events", func(c *gin.Context) {
		c.Stream(func(w io.Writer) bool {
			fmt.Fprint(w, "event")
			return false
		})
	})
	check.Equal(t, "reply", send(t, httpexec.Middleware(check.NewPool(t).Executor)(engine), http.MethodGet, "/events"), "200 event")
}
