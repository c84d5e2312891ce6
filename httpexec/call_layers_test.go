package httpexec_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// These tests are of what layers, and the engine's parking, do for an outgoing call.

func scripted(t *testing.T, pool *check.Pool, base http.RoundTripper) *site {
	return &site{t: t, url: "http://a", client: &http.Client{Transport: httpexec.Transport(pool.Executor, base)}}
}

func TestFallbackAnswersAFailedOrRefusedCall(t *testing.T) {
	base := &script{status: 503}
	s := scripted(t, check.NewPool(t, check.HairTrigger(), policies.Fallback(func(context.Context, executor.Job, error) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("stale"))}, nil
	})), base)
	for range 2 {
		check.Equal(t, "body", s.expect("GET /", 200).body, "stale")
		base.expectReleased(t, 1)
	}
}

func TestLayersAnswerIsCompletedAndNilIsAnError(t *testing.T) {
	got := scripted(t, check.NewPool(t, check.Answering(&http.Response{StatusCode: http.StatusNoContent})), nil).expect("GET /", 204)
	check.Equal(t, "has a header", got.header != nil, true)
	s := scripted(t, check.NewPool(t, check.Answering[*http.Response](nil)), nil)
	check.Equal(t, "nil is an error", s.try(s.request(t.Context(), "GET /")).err != nil, true)
}

func TestLayerCanWrapAResponsesBody(t *testing.T) {
	base := &script{status: 200}
	s := scripted(t, check.NewPool(t, check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		check.Must(t, next(ctx, job))
		response, _ := executor.ValueOf[*http.Response](job) //nolint:bodyclose // the transport closes it
		executor.Answer(job, &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.LimitReader(response.Body, 2))})
		return nil
	})), base)
	check.Equal(t, "body", s.expect("GET /", 200).body, "bo")
	base.expectReleased(t, 1)
}

type keptResponses map[string]*http.Response

func (k keptResponses) Get(key string) (*http.Response, bool) { return k[key], k[key] != nil }
func (k keptResponses) Set(key string, r *http.Response)      { k[key] = r }

func TestResponseThatIsKeptAsItIsGivesAnErrorNotAnEmptyBody(t *testing.T) {
	s := scripted(t, check.NewPool(t, policies.Cache(keptResponses{}, func(executor.Job) string { return "one" })), &script{status: 200})
	s.expect("GET /", 200)
	err := s.try(s.request(t.Context(), "GET /")).err
	check.Equal(t, "names the cause", err != nil && strings.Contains(err.Error(), "can be read only once"), true)
}

func TestOneHostsRetryAfterDoesNotDelayAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := check.NewPool(t, policies.Retry(2))
		busy := scripted(t, pool, roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{"Retry-After": {"10"}}}, nil
		}))
		start := time.Now()
		var waiting []<-chan reply
		for range 20 { // five times the Workers
			waiting = append(waiting, busy.start(busy.request(t.Context(), "GET /")))
		}
		synctest.Wait()
		healthy := scripted(t, pool, &script{status: 200})
		healthy.url = "http://b"
		healthy.expect("GET /", 200)
		check.Equal(t, "the healthy host's call took under a second", time.Since(start) < time.Second, true)
		for _, replies := range waiting {
			check.Equal(t, "status", (<-replies).status, 503)
		}
	})
}
