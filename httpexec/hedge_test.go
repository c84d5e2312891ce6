package httpexec_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestHedgesBodyIsReadableAndTheLoserIsCancelledAndNoError(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		var copies atomic.Int32
		lost := make(chan struct{})
		pool := check.NewPool(t, check.HairTrigger(), policies.Timeout(time.Hour))
		s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if copies.Add(1) == 1 {
				untilCanceled(w, r)
				close(lost)
				return
			}
			w.(http.Flusher).Flush()
			<-lost
			_, _ = w.Write(body)
		})).through(pool, httpexec.WithHedge(time.Millisecond))
		check.Equal(t, "body", s.expect("PUT / order", 200).body, "order")
		pool.Next(executor.Succeeded)
		s.expect("GET /", 200)
	})
}

// A leg is what becomes of one copy of a request. Status 0 is a broken connection, and -1 a panic.
type leg struct {
	after  time.Duration
	status int
}

// A track answers the nth request as legs(n) says, with n for a body.
type track struct {
	legs       func(n int, r *http.Request) leg
	heedless   bool // of cancellation
	sent, open atomic.Int32
}

func (tr *track) RoundTrip(r *http.Request) (*http.Response, error) {
	n := int(tr.sent.Add(1))
	l, ctx := tr.legs(n, r), r.Context()
	if tr.heedless {
		ctx = context.Background()
	}
	select {
	case <-time.After(l.after):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch l.status {
	case -1:
		panic(io.ErrNoProgress)
	case 0:
		return nil, io.ErrUnexpectedEOF
	}
	tr.open.Add(1)
	return &http.Response{StatusCode: l.status, Body: trackBody{strings.NewReader(fmt.Sprint(n)), tr}}, nil
}

type trackBody struct {
	io.Reader
	track *track
}

func (b trackBody) Close() error {
	b.track.open.Add(-1)
	return nil
}

func (tr *track) hedged(t *testing.T) *site {
	transport := httpexec.Transport(check.NewPool(t).Executor, tr, httpexec.WithHedge(time.Second))
	return &site{t: t, url: "http://a", client: &http.Client{Transport: transport}}
}

func TestFirstGoodAnswerOfAHedgeWins(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		method        string
		first, second leg
		heedless      bool
		want          string // the body, or the error
		took          time.Duration
		sent          int32
	}{
		"a quick answer":           {"GET", leg{s / 2, 200}, leg{}, false, "1", s / 2, 1},
		"a quick failure":          {"GET", leg{s / 2, 503}, leg{}, false, "1", s / 2, 1},
		"the second is quicker":    {"GET", leg{9 * s, 200}, leg{s, 404}, false, "2", 2 * s, 2},
		"the first is quicker":     {"GET", leg{2 * s, 200}, leg{9 * s, 200}, false, "1", 2 * s, 2},
		"the second fails":         {"GET", leg{9 * s, 200}, leg{s, 503}, false, "1", 9 * s, 2},
		"the first fails":          {"GET", leg{2 * s, 503}, leg{8 * s, 200}, false, "2", 9 * s, 2},
		"both fail":                {"GET", leg{3 * s, 503}, leg{s, 0}, false, "1", 3 * s, 2},
		"the loser answers anyway": {"GET", leg{2 * s, 200}, leg{2 * s, 200}, true, "1", 3 * s, 2},
		"the second panics":        {"GET", leg{3 * s, 200}, leg{s, -1}, false, "panic", 3 * s, 2},
		"the first panics":         {"GET", leg{2 * s, -1}, leg{2 * s, 200}, true, "panic", 3 * s, 2},
		"it may not be repeated":   {"POST", leg{9 * s, 200}, leg{}, false, "1", 9 * s, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := &track{heedless: c.heedless, legs: func(n int, _ *http.Request) leg { return []leg{c.first, c.second}[n-1] }}
				start, site := time.Now(), tr.hedged(t)
				got := site.try(site.request(t.Context(), c.method+" /"))
				if _, ok := errors.AsType[*executor.PanicError](got.err); ok {
					got.body = "panic"
				}
				check.Equal(t, "answer", got.body, c.want)
				check.Equal(t, "time", time.Since(start), c.took)
				check.Equal(t, "copies", tr.sent.Load(), c.sent)
				check.Equal(t, "bodies left open", tr.open.Load(), 0)
			})
		})
	}
}

func TestHedgesStayUnderATenthOfTheCalls(t *testing.T) {
	for name, c := range map[string]struct {
		host func(call int) string
		most int32
	}{
		"one slow host":           {func(int) string { return "slow" }, 60},
		"each call to a new host": {func(call int) string { return fmt.Sprint("slow", call) }, 60},
		"beside a busy quick one": {func(call int) string { return []string{"slow", "quick", "quick"}[call%3] }, 20},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tr := &track{legs: func(_ int, r *http.Request) leg {
					if r.URL.Host == "quick" {
						return leg{0, 200}
					}
					return leg{time.Minute, 200}
				}}
				s := tr.hedged(t)
				for call := range 600 {
					s.url = "http://" + c.host(call)
					s.expect("GET /", 200)
				}
				if hedges := tr.sent.Load() - 600; hedges >= c.most || hedges < c.most/2 {
					t.Errorf("%d hedges, want a little under %d", hedges, c.most)
				}
			})
		})
	}
}

func TestHedgeNeedsAClientAndAPositiveDelay(t *testing.T) {
	pool := check.NewPool(t).Executor
	check.Panics(t, "httpexec: the delay of WithHedge is 0s; it must be positive", func() { httpexec.Transport(pool, nil, httpexec.WithHedge(0)) })
	check.Panics(t, "httpexec: WithHedge is an option for a client, and was given to a server", func() { httpexec.Middleware(pool, httpexec.WithHedge(1)) })
}
