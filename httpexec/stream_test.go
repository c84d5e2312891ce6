package httpexec_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func streaming(r *http.Request) bool {
	job, _ := executor.JobOf(r.Context())
	return job.Streaming()
}

func TestOnlyAnEventStreamOrAResponseThatKeepsFlushingIsAStream(t *testing.T) {
	for name, c := range map[string]struct {
		contentType string
		flushes     int
		apart       time.Duration
		want        bool
	}{
		"an event stream":        {"Text/Event-Stream; charset=utf-8", 1, 0, true},
		"lines as they come":     {"application/x-ndjson", 3, time.Second, true},
		"one early flush":        {"text/html", 1, time.Minute, false},
		"its head, then its end": {"text/html", 2, time.Minute, false},
		"a quick proxy's pieces": {"text/html", 100, time.Millisecond, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			handle(httpexec.Middleware(check.NewPool(t).Executor), func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", c.contentType)
				for range c.flushes {
					w.(http.Flusher).Flush()
					time.Sleep(c.apart)
				}
				check.Equal(t, name+" is a stream", streaming(r), c.want)
			}).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
		})
	}
}

func TestHijackedConnectionIsAStream(t *testing.T) {
	pool := check.NewPool(t)
	http1.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
		upgrade(t)(w, r)
		check.Equal(t, "is a stream", streaming(r), true)
	})).converseAfterUpgrade()
	pool.Next(executor.Succeeded)
}
