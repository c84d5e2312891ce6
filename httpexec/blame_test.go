package httpexec_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// careless takes any trouble for a fault of its own.
func careless(fail func(http.ResponseWriter, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/wait":
			<-r.Context().Done()
			err = r.Context().Err()
		case "/flood":
			err = flood(w)
		}
		if err != nil {
			fail(w, err)
		}
	}
}

func recovering(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		next.ServeHTTP(w, r)
	}
}

func TestNoClientCanOpenABreaker(t *testing.T) {
	post := func(header, body string) string { return "POST / HTTP/1.1\r\nHost: x\r\n" + header + "\r\n\r\n" + body }
	hangUp := func(conn net.Conn) { conn.Close() }
	for name, c := range map[string]struct {
		request string
		then    func(net.Conn)
	}{
		"a malformed chunk":     {post("Transfer-Encoding: chunked", "nonsense\r\n"), nil},
		"a malformed trailer":   {post("Transfer-Encoding: chunked", "0\r\nnonsense\r\n\r\n"), nil},
		"a body cut short":      {post("Content-Length: 10", "half"), hangUp},
		"over the inner limit":  {post("Content-Length: 200", strings.Repeat("x", 200)), nil},
		"just over it":          {post("Content-Length: 101", strings.Repeat("x", 101)), nil},
		"leaving":               {"GET /wait HTTP/1.1\r\nHost: x\r\n\r\n", hangUp},
		"leaving in a download": {"GET /flood HTTP/1.1\r\nHost: x\r\n\r\n", hangUp},
		"its own deadline":      {"GET /wait HTTP/1.1\r\nHost: x\r\nPenstock-Timeout: 100\r\n\r\n", nil},
	} {
		for way, fail := range map[string]func(http.ResponseWriter, error){
			"500":   func(w http.ResponseWriter, _ error) { w.WriteHeader(http.StatusInternalServerError) },
			"abort": func(http.ResponseWriter, error) { panic(http.ErrAbortHandler) },
			"panic": func(_ http.ResponseWriter, err error) { panic(err.Error()) },
		} {
			if way == "500" && strings.Contains(c.request, "flood") {
				continue // too late for a status
			}
			t.Run(name+"/"+way, func(t *testing.T) {
				t.Parallel()
				pool, started := check.NewPool(t, check.HairTrigger()), make(chan bool, 2)
				s := http1.serve(t, recovering(handle(httpexec.Middleware(pool.Executor, httpexec.WithPropagation()), func(w http.ResponseWriter, r *http.Request) {
					started <- true
					http.MaxBytesHandler(careless(fail), 100).ServeHTTP(w, r)
				})))
				conn := s.dial(c.request)
				if check.Receive(t, started); c.then != nil {
					c.then(conn)
				}
				outcome := executor.Failed
				if way == "panic" {
					outcome = executor.Panicked
				}
				pool.Next(outcome).Blames(t, executor.Client)
				s.expect("POST / order", 200)
			})
		}
	}
}

func TestBodyOverAnOuterLimitAndAnUnknownMethodAreTheClientsFault(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		pool := check.NewPool(t)
		wrap := httpexec.Middleware(pool.Executor)
		failing := careless(func(w http.ResponseWriter, _ error) { w.WriteHeader(http.StatusInternalServerError) })
		p.serve(t, http.MaxBytesHandler(wrap(failing), 2)).expect("POST / order", 500)
		pool.Next(executor.Failed).Blames(t, executor.Client)
		p.serve(t, wrap(replying(501))).expect("INVENTED /", 501)
		pool.Next(executor.Failed).Blames(t, executor.Client)
	})
}

func TestTheServicesOwnFaultsStillOpenTheBreaker(t *testing.T) {
	for name, c := range map[string]struct {
		after  http.HandlerFunc
		status int
	}{
		"a 500":  {replying(500), 500},
		"a hang": {untilCanceled, 504},
		"its own misuse": {func(w http.ResponseWriter, r *http.Request) {
			r.Body.Close()
			_, _ = r.Body.Read(make([]byte, 1))
			w.WriteHeader(http.StatusInternalServerError)
		}, 500},
	} {
		t.Run(name, func(t *testing.T) {
			pool := check.NewPool(t, check.HairTrigger(), policies.Timeout(300*time.Millisecond))
			s := http1.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.ReadAll(http.MaxBytesReader(w, r.Body, 100))
				c.after(w, r)
			}))
			s.expect("POST / order", c.status)
			pool.Next(executor.Failed).Blames(t, executor.Dependency)
			s.expect("POST / order", 503)
		})
	}
}

func TestClientThatUsesUpTheTimeoutCannotOpenABreaker(t *testing.T) {
	for _, delay := range []time.Duration{600 * time.Millisecond, 990 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			pool := check.NewPool(t, check.HairTrigger(), policies.Timeout(time.Second))
			h := handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.ReadAll(r.Body)
				query, done := context.WithTimeout(r.Context(), 500*time.Millisecond)
				defer done()
				if <-query.Done(); r.Context().Err() != nil {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			status := func(delay time.Duration) int {
				w := httptest.NewRecorder()
				h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", atEOF(func() { time.Sleep(delay) })))
				return w.Code
			}
			check.Equal(t, fmt.Sprint("the status after ", delay), status(delay), 500)
			check.Equal(t, "the next client's", status(0), 200)
		})
	}
}
