// Command routers puts httpexec.Middleware on ServeMux, chi and gin, and prints the name that each
// gives to the job of a request. It is a module of its own, so that Penstock depends on neither router.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/executor"
)

// An orderFunc serves "GET /api/orders/7", whatever the router.
type orderFunc func(w http.ResponseWriter, r *http.Request, id string)

// An arrangement is a router, and a place for the wrapper in it.
type arrangement struct {
	name  string
	build func(*executor.Executor, orderFunc) http.Handler
}

var arrangements = []arrangement{
	{"ServeMux, around", aroundServeMux},
	{"ServeMux, one route", insideServeMux},
	{"chi, Use", chiWithUse},
	{"chi, With", chiWithWith},
	{"gin, Use", ginWithUse},
	{"gin, around", aroundGin},
}

func main() {
	gin.SetMode(gin.ReleaseMode)
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	var name string
	pool, err := executor.New(executor.WithMiddleware(executor.Middleware{
		Done: func(_ context.Context, job executor.Job, _ executor.Result) { name = job.Name },
	}))
	if err != nil {
		return err
	}
	const row = "%-21s %-22s %s\n"
	fmt.Fprintf(out, row, "", "GET /api/orders/7", "GET /nowhere")
	for _, a := range arrangements {
		handler := a.build(pool, showOrder)
		nameOf := func(path string) string {
			name = "(no job)"
			handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
			return name
		}
		fmt.Fprintf(out, row, a.name, nameOf("/api/orders/7"), nameOf("/nowhere"))
	}
	return pool.Close()
}

func showOrder(w http.ResponseWriter, _ *http.Request, id string) { fmt.Fprint(w, "order ", id) }
