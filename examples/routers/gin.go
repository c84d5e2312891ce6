package main

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

// ginMiddleware runs the rest of gin's chain as a job, named for the method and gin's full path. Give
// it to Use after gin.Recovery. Handlers find the job's context in c.Request.Context().
func ginMiddleware(pool *executor.Executor, opts ...httpexec.Option) gin.HandlerFunc {
	byPattern := httpexec.WithRoute(func(r *http.Request) string { return r.Pattern })
	wrap := httpexec.Middleware(pool, append([]httpexec.Option{byPattern}, opts...)...)
	return func(c *gin.Context) {
		outer, writer := c.Request, c.Writer
		defer func() { c.Request, c.Writer = outer, writer }()
		if route := c.FullPath(); route != "" {
			outer.Pattern = outer.Method + " " + route
		}
		ran := false
		wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.Request, c.Writer, ran = r, &ginWriter{ResponseWriter: writer, job: w, status: writer.Status()}, true
			if c.Next(); c.Writer.Status() != writer.Status() { // else it is gin's default, such as a 404
				c.Writer.WriteHeaderNow()
			}
		})).ServeHTTP(writer, outer)
		if !ran {
			c.Abort()
		}
	}
}

// A ginWriter sends what gin's handlers write through the job's writer, which can then see the
// status, park the job and know a stream. As in gin, a status can be changed until it is written.
type ginWriter struct {
	gin.ResponseWriter
	job     http.ResponseWriter
	status  int
	written bool
}

func (w *ginWriter) Header() http.Header         { return w.job.Header() }
func (w *ginWriter) Status() int                 { return w.status }
func (w *ginWriter) Written() bool               { return w.written }
func (w *ginWriter) Unwrap() http.ResponseWriter { return w.job }

func (w *ginWriter) WriteHeader(status int) {
	if status > 0 && !w.written {
		w.status = status
	}
}

func (w *ginWriter) WriteHeaderNow() {
	if !w.written {
		w.written = true
		w.job.WriteHeader(w.status)
	}
}

func (w *ginWriter) Write(p []byte) (int, error) {
	w.WriteHeaderNow()
	return w.job.Write(p)
}

func (w *ginWriter) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w *ginWriter) Flush() {
	w.WriteHeaderNow()
	_ = http.NewResponseController(w.job).Flush()
}

func (w *ginWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.written = true
	return http.NewResponseController(w.job).Hijack()
}

func ginWithUse(pool *executor.Executor, order orderFunc) http.Handler {
	return newGin(order, ginMiddleware(pool))
}

// aroundGin cannot learn the route, since gin has no way to look one up.
func aroundGin(pool *executor.Executor, order orderFunc) http.Handler {
	return httpexec.Middleware(pool)(newGin(order))
}

func newGin(order orderFunc, middleware ...gin.HandlerFunc) *gin.Engine {
	engine := gin.New()
	engine.Use(middleware...)
	engine.Group("/api").GET("/orders/:id", func(c *gin.Context) { order(c.Writer, c.Request, c.Param("id")) })
	return engine
}
