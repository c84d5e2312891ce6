package httpexec_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

var stale = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "stale") })

func TestLayerAnswersARequestBeforeItIsPlaced(t *testing.T) {
	pool := check.NewPool(t, check.Answering[http.Handler](echo)).Saturate()
	check.Equal(t, "body", http1.serve(t, httpexec.Middleware(pool.Executor)(unreachable(t))).expect("POST / order", 200).body, "order")
	pool.Next(executor.Succeeded)
}

func TestFallbackTakesThePlaceOfWhateverWasNotSent(t *testing.T) {
	long := strings.Repeat("x", 3000)
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		status  int
		body    string
	}{
		"a timeout":  {untilCanceled, 200, "stale"},
		"a panic":    {explode, 200, "stale"},
		"a 502":      {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "mine", http.StatusBadGateway) }, 200, "stale"},
		"a long 502": {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, long, http.StatusBadGateway) }, 502, long + "\n"},
		"a 502, and sent": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadGateway)
			w.(http.Flusher).Flush()
		}, 502, ""},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				pool := check.NewPool(t, check.FallingBack[http.Handler](stale), policies.Timeout(20*time.Millisecond))
				got := p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
					w.Header().Set("Etag", "1")
					c.handler(w, r)
				})).expect("GET /", c.status)
				check.Equal(t, "body", got.body, c.body)
				check.Equal(t, "the handler's header is sent", got.header.Get("Etag") != "", c.status != 200)
			})
		})
	}
}

func TestFallbackForARefusalGetsTheBodyThatWasReadAhead(t *testing.T) {
	pool := check.NewPool(t, check.FallingBack[http.Handler](echo))
	pool.Pause()
	inner := httpexec.Middleware(pool.Executor)(unreachable(t))
	s := http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		uploading := *r
		uploading.Body = io.NopCloser(io.MultiReader(r.Body, atEOF(func() { pool.ShutdownNow() })))
		inner.ServeHTTP(w, &uploading)
	}))
	check.Equal(t, "body", s.expect("POST / order", 200).body, "order")
}

func TestLayerWithNothingToSendNeverGivesAnEmpty200(t *testing.T) {
	skipping := check.Around(func(context.Context, executor.Job, executor.Handler) error { return nil })
	for name, c := range map[string]struct {
		layer  executor.Middleware
		status int
	}{
		"swallows a timeout":  {check.Forgiving(), 504},
		"skips the handler":   {skipping, 503},
		"answers with nil":    {check.Answering[http.Handler](nil), 500},
		"falls back on nil":   {check.FallingBack[http.Handler](nil), 504},
		"has some other type": {check.FallingBack("stale"), 504},
	} {
		t.Run(name, func(t *testing.T) {
			pool := check.NewPool(t, c.layer, policies.Timeout(time.Millisecond))
			http1.serve(t, httpexec.Middleware(pool.Executor)(untilCanceled)).expect("GET /", c.status)
		})
	}
}
