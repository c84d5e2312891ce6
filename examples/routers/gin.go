package main

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
)

// ginMiddleware runs the rest of gin's chain as a job, named for the method and gin's full path.
func ginMiddleware(pool *executor.Executor, opts ...httpexec.Option) gin.HandlerFunc {
	wrap := httpexec.Middleware(pool, opts...)
	return func(c *gin.Context) {
		outer, ran := c.Request, false
		defer func() { c.Request = outer }()
		if route := c.FullPath(); route != "" {
			outer.Pattern = outer.Method + " " + route
		}
		wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			c.Request, ran = r, true
			c.Next()
			// gin's handlers write to c.Writer, so tell w what they did. Neither call sends anything new.
			if status := c.Writer.Status(); status != http.StatusOK {
				w.WriteHeader(status)
			} else if c.Writer.Written() {
				_, _ = w.Write(nil)
			}
		})).ServeHTTP(c.Writer, outer)
		if !ran {
			c.Abort()
		}
	}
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
