package httpexec_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestRefusalsSayWhenToRetryAndNothingElse(t *testing.T) {
	secret := errors.New("secret")
	shutDown := check.NewPool(t)
	check.Must(t, shutDown.Close())
	spent := rate.NewLimiter(rate.Every(time.Hour), 1)
	spent.Allow()
	panicking := check.Around(func(context.Context, executor.Job, executor.Handler) error { panic(secret) })
	const unavailable, tooMany = "service unavailable\n", "too many requests\n"
	for name, c := range map[string]struct {
		pool        *check.Pool
		status      int
		after, body string
	}{
		"saturated":         {check.NewPool(t).Saturate(), 503, "1", unavailable},
		"shut down":         {shutDown, 503, "1", unavailable},
		"by a layer":        {check.NewPool(t, check.Refusing(secret)), 503, "1", unavailable},
		"wait rounded up":   {check.NewPool(t, check.Refusing(executor.RetryLater(secret, 2001*time.Millisecond))), 503, "3", unavailable},
		"a layer's timeout": {check.NewPool(t, check.Refusing(context.DeadlineExceeded)), 503, "1", unavailable},
		"over quota":        {check.NewPool(t, check.Refusing(executor.RetryLater(executor.ErrOverQuota, time.Minute))), 429, "60", tooMany},
		"a layer panicked":  {check.NewPool(t, panicking), 500, "", "internal error\n"},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				got := p.serve(t, httpexec.Middleware(c.pool.Executor)(unreachable(t))).expect("POST / order", c.status)
				check.Equal(t, "Retry-After", got.header.Get("Retry-After"), c.after)
				check.Equal(t, "body", got.body, c.body)
				check.Equal(t, "a header leaks", strings.Contains(fmt.Sprint(got.header), "secret"), false)
			})
		})
	}
	limited := check.NewPool(t, policies.RateLimit(spent))
	got := http1.serve(t, httpexec.Middleware(limited.Executor)(unreachable(t))).expect("GET /", 429)
	check.Equal(t, "digits in a wait of most of an hour", len(got.header.Get("Retry-After")), 4)
}

func TestShedRequestGets503(t *testing.T) {
	pool := check.NewPool(t).Resize(1, 1)
	pool.Pause()
	s := http1.serve(t, httpexec.Middleware(pool.Executor)(unreachable(t)))
	replies := s.start(s.request(t.Context(), "GET /"))
	pool.AwaitQueued(1)
	check.Must(t, pool.Execute(t.Context(), func(context.Context) error { return nil }, executor.Priority(1)))
	check.Equal(t, "shed", errors.Is(pool.Next(executor.Dropped).Err, executor.ErrShed), true)
	check.Equal(t, "status", check.Receive(t, replies).status, 503)
}

func TestWithRefusalWritesTheReply(t *testing.T) {
	custom := httpexec.WithRefusal(func(w http.ResponseWriter, r *http.Request, status int, err error) {
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintln(w, r.URL.Path, status, errors.Is(err, executor.ErrSaturated))
	})
	got := http1.serve(t, httpexec.Middleware(check.NewPool(t).Saturate().Executor, custom)(unreachable(t))).expect("GET /a", 418)
	check.Equal(t, "body", got.body, "/a 503 true\n")
	check.Equal(t, "Retry-After", got.header.Get("Retry-After"), "1")
}

func TestTimeoutNeverGivesAnEmpty200(t *testing.T) {
	const timedOut = "request timed out\n"
	for name, c := range map[string]struct {
		late   func(http.ResponseWriter)
		status int
		body   string
	}{
		"nothing":    {func(http.ResponseWriter) {}, 504, timedOut},
		"a bare 200": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK) }, 504, timedOut},
		"only hints": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints) }, 504, timedOut},
		"only headers": {func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "1000")
			w.Header().Set("Cache-Control", "max-age=3600")
		}, 504, timedOut},
		"an empty copy": {func(w http.ResponseWriter) { _, _ = w.(io.ReaderFrom).ReadFrom(io.LimitReader(nil, 0)) }, 504, timedOut},
		"its own error": {func(w http.ResponseWriter) { http.Error(w, "mine", http.StatusBadGateway) }, 502, "mine\n"},
		"a late answer": {func(w http.ResponseWriter) { w.WriteHeader(http.StatusOK); fmt.Fprint(w, "late") }, 200, "late"},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				pool := check.NewPool(t, policies.Timeout(time.Millisecond))
				got := p.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
					<-r.Context().Done()
					c.late(w)
				})).expect("GET /", c.status)
				check.Equal(t, "body", got.body, c.body)
				if c.status == http.StatusGatewayTimeout {
					check.Equal(t, "Cache-Control", got.header.Get("Cache-Control"), "no-store")
					check.Equal(t, "timed out", errors.Is(pool.Next(executor.Failed).Err, policies.ErrTimeout), true)
				}
			})
		})
	}
}

func TestOuterDeadlineThatPassesInTheQueueGives504(t *testing.T) {
	pool := check.NewPool(t)
	pool.Pause()
	inner := httpexec.Middleware(pool.Executor)(unreachable(t))
	http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		inner.ServeHTTP(w, r.WithContext(ctx))
	})).expect("GET /", 504)
}

func TestShutdownNowAnswersRunningAndQueuedRequests(t *testing.T) {
	pool := check.NewPool(t).Resize(1, 1)
	s := http1.serve(t, httpexec.Middleware(pool.Executor)(untilCanceled))
	first, second := s.start(s.request(t.Context(), "GET /")), s.start(s.request(t.Context(), "GET /"))
	pool.AwaitQueued(1)
	pool.ShutdownNow()
	a, b := check.Receive(t, first), check.Receive(t, second)
	check.Equal(t, "statuses", [2]int{a.status, b.status}, [2]int{503, 503})
	check.Equal(t, "Retry-After, for the one that never ran", a.header.Get("Retry-After")+b.header.Get("Retry-After"), "1")
}

func TestReplyInTheHandlersPlaceHasTheHeadersOfOuterMiddlewareAlone(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t, policies.Timeout(time.Millisecond))
		inner := handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			w.Header().Set("Etag", "1")
			w.Header().Add("Vary", "Accept-Encoding")
			w.Header().Del("X-Request-Id")
			<-r.Context().Done()
		})
		got := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "Origin")
			w.Header().Set("X-Request-Id", "7")
			inner.ServeHTTP(w, r)
		})).expect("GET /", 504)
		check.Equal(t, "body", got.body, "request timed out\n")
		check.Equal(t, "headers", fmt.Sprint(got.header["Etag"], got.header["Vary"], got.header["X-Request-Id"]), "[] [Origin] [7]")
	})
}
