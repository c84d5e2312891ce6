package httpexec_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func someText(random *rand.Rand) string {
	return strings.Repeat(pick(random, "x", "<html>"), pick(random, 0, 1, 100, 511, 512, 2048, 2049, 9000))
}

// improvise is a handler that does what its seed tells it, and sends to told what it saw. It first
// deals with the body, since what HTTP/1 leaves of one after a reply has begun depends on timing.
func improvise(told chan<- string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var notes []string
		note := func(what ...any) { notes = append(notes, fmt.Sprintln(what...)) }
		defer func() { told <- strings.Join(notes, "") }()
		seed, _ := strconv.ParseUint(r.URL.Query().Get("seed"), 10, 64)
		random := rand.New(rand.NewPCG(seed, 1))
		_, hijacker := w.(http.Hijacker)
		note(r.Pattern, r.PathValue("id"), r.ContentLength, r.Body == http.NoBody, hijacker)

		readAll := func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			note("read", len(body), crc32.ChecksumIEEE(body), err, r.Trailer)
			if err != nil {
				w.WriteHeader(pick(random, 400, 413, 500))
			}
		}
		pick(random,
			func() {},
			func() { readAll(w, r) },
			func() { readAll(w, r); note(r.Body.Close()) },
			func() {
				http.MaxBytesHandler(http.HandlerFunc(readAll), pick[int64](random, 0, 99, 100, 5000)).ServeHTTP(w, r)
			},
			func() { note(io.ReadFull(r.Body, make([]byte, 10))) },
			func() { note(r.ParseForm(), len(r.PostForm)) },
		)()

		if r.ProtoMajor == 2 && r.Method == http.MethodHead {
			note = func(...any) {} // the header ends the stream, and net/http's writes race with that
		}
		for range random.IntN(7) {
			pick(random,
				func() { w.Header().Add(pick(random, "Etag", "X-Outer", "Sum"), strconv.Itoa(random.IntN(9))) },
				func() { w.Header().Del("X-Outer") },
				func() { w.Header().Set("Trailer", "Sum") },
				func() { w.Header().Set(http.TrailerPrefix+"Late", "1") },
				func() { w.Header().Set("Content-Type", "text/event-stream") },
				func() { w.WriteHeader(pick(random, 103, 200, 201, 204, 304, 404, 500, 503)) },
				func() { http.Error(w, someText(random), pick(random, 400, 502)) },
				func() { note(w.Write([]byte(someText(random)))) },
				func() { note(io.WriteString(w, someText(random))) },
				func() { note(io.Copy(w, struct{ io.Reader }{strings.NewReader(someText(random))})) },
				func() { note(http.NewResponseController(w).Flush()) },
				func() { note(http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Hour))) },
			)()
		}
	}
}

// A stage serves improvise, and describes everything that its two ends can see of a request.
type stage struct {
	*site
	told chan string
}

func newStage(t *testing.T, p protocol, wrap func(http.Handler) http.Handler) stage {
	told := make(chan string, 2)
	mux := muxOf("/plain", improvise(told))
	mux.Handle("/orders/{id}", improvise(told))
	inner := wrap(mux)
	server := httptest.NewUnstartedServer(nil)
	server.Config = p.server(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Outer", "set")
		inner.ServeHTTP(w, r)
		told <- fmt.Sprintln("outside:", r.Pattern, len(r.PostForm))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // of superfluous calls of WriteHeader
	server.Start()
	t.Cleanup(server.Close)
	return stage{p.visit(t, server.Listener.Addr().String()), told}
}

func (s stage) play(seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 2))
	line := fmt.Sprint(pick(random, "/plain", "/orders/7"), "?seed=", seed)
	r := s.request(s.t.Context(), pick(random, "GET "+line, "HEAD "+line, "POST "+line+" "+someText(random), "PUT "+line+" "+someText(random)))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if r.ContentLength > 0 && random.IntN(3) == 0 {
		r.ContentLength, r.Trailer = -1, http.Header{"Sum": {"42"}}
	}
	response, err := s.client.Do(r)
	check.Must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	response.Header.Del("Date")
	return fmt.Sprintln(r.Method, response.Status, response.Header, response.ContentLength, response.TransferEncoding, "close:", response.Close,
		len(body), crc32.ChecksumIEEE(body), err, response.Trailer) + check.Receive(s.t, s.told) + check.Receive(s.t, s.told)
}

func TestWrappedHandlerBehavesAsABareOne(t *testing.T) {
	for name, c := range map[string]struct {
		queued time.Duration
		seeds  uint64
	}{"at once": {0, 600}, "queued": {15 * time.Millisecond, 100}} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, p protocol) {
				t.Parallel()
				pool := check.NewPool(t, policies.Timeout(time.Hour))
				bare := newStage(t, p, func(h http.Handler) http.Handler { return h })
				wrapped := newStage(t, p, httpexec.Middleware(pool.Executor, httpexec.WithTaskOptions(func(r *http.Request) []executor.TaskOption {
					if c.queued > 0 {
						pool.Pause()
						time.AfterFunc(c.queued, pool.Resume)
					}
					return unsheddable(r)
				})))
				for seed := range c.seeds {
					if want, got := bare.play(seed), wrapped.play(seed); got != want {
						t.Errorf("seed %d, bare:\n%swrapped:\n%s", seed, want, got)
					}
				}
			})
		})
	}
}

func TestOuterLimitLetsAFormExceedTheDefault(t *testing.T) {
	inner := handle(httpexec.Middleware(check.NewPool(t).Executor), func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, len(r.PostFormValue("a")))
	})
	r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("a="+strings.Repeat("x", 10<<20))), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	http.MaxBytesHandler(inner, 11<<20).ServeHTTP(w, r)
	check.Equal(t, "the value's length", w.Body.String(), strconv.Itoa(10<<20))
}
