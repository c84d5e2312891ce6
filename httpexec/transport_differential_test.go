package httpexec_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// drawnReply answers as the seed in the path says, and tells in a header all that it received.
func drawnReply(w http.ResponseWriter, r *http.Request) {
	seed, _ := strconv.ParseUint(r.URL.Path[1:], 10, 64)
	random := rand.New(rand.NewPCG(seed, 1))
	body, err := io.ReadAll(r.Body)
	w.Header()["Date"] = nil
	w.Header().Set("Received", fmt.Sprint(r.Method, r.Host, r.Header, r.ContentLength, r.TransferEncoding, crc32.ChecksumIEEE(body), err, r.Trailer))
	w.Header().Set("Location", fmt.Sprint("/", seed+1000))
	var out io.Writer = w
	trait := oneOf(random, "", "", "gzip", "trailer", "hints", "abort")
	switch trait {
	case "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(w)
		defer zipped.Close()
		out = zipped
	case "trailer":
		w.Header().Set("Trailer", "Sum")
		defer w.Header().Set("Sum", "7")
	case "hints":
		w.WriteHeader(http.StatusEarlyHints)
	}
	status := oneOf(random, 200, 200, 204, 302, 304, 307, 404, 429, 500, 501, 503)
	w.WriteHeader(status)
	_, _ = io.WriteString(out, strings.Repeat("x", oneOf(random, 0, 10, 5000, 300_000)))
	if trait == "abort" && r.Method != http.MethodHead && status != 204 && status != 304 {
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
}

// drawnCall makes the request of a seed, and describes all that its caller can see.
func drawnCall(ctx context.Context, client *http.Client, url string, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 2))
	var gotConn atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { gotConn.Store(true) }})
	text := strings.Repeat("y", oneOf(random, 1, 100, 100_000))
	body := oneOf[io.Reader](random, nil, strings.NewReader(text), io.LimitReader(strings.NewReader(text), 1<<20))
	method := oneOf(random, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
	if method == http.MethodGet || method == http.MethodHead || method == http.MethodDelete {
		body = nil
	}
	r, _ := http.NewRequestWithContext(ctx, method, fmt.Sprint(url, "/", seed), body)
	switch random.IntN(8) {
	case 0:
		r.Header.Set("A", "b\nc")
	case 1:
		r.Header.Set("Idempotency-Key", "7")
	case 2:
		r.Host, r.Close = "other", true
	case 3:
		if r.ContentLength == 0 && body != nil {
			r.Trailer = http.Header{"Sum": {"9"}}
		}
	}
	response, err := client.Do(r)
	if err != nil {
		return fmt.Sprintf("%T %v", err, err)
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil {
		got = nil // how much came before an abort is a race
	}
	return fmt.Sprintln(response.Status, response.Proto, response.Header, response.Trailer, response.ContentLength, response.Uncompressed,
		response.Request.Method, response.Request.URL, response.Request.Context().Err(), r.Header, len(got), crc32.ChecksumIEEE(got), err != nil, gotConn.Load())
}

func TestWrappedClientBehavesAsABareOne(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, http.HandlerFunc(drawnReply))
		pool := check.NewPool(t, retryAtOnce(2), policies.Timeout(time.Hour))
		bare := &http.Client{Transport: s.transport}
		plain := &http.Client{Transport: httpexec.Transport(pool.Executor, s.transport)}
		hedged := &http.Client{Transport: httpexec.Transport(pool.Executor, s.transport, httpexec.WithHedge(time.Microsecond))}
		for seed := range uint64(150) {
			want := drawnCall(t.Context(), bare, s.url, seed)
			wrapped, queued, got := []*http.Client{plain, plain, hedged}[seed%3], seed%2 == 1, make(chan string)
			if queued {
				pool.Pause()
			}
			go func() { got <- drawnCall(t.Context(), wrapped, s.url, seed) }()
			if queued {
				pool.AwaitQueued(1)
				pool.Resume()
			}
			check.Equal(t, fmt.Sprint("seed ", seed), check.Receive(t, got), want)
		}
	})
}
