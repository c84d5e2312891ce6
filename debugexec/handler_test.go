package debugexec_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func serve(h http.Handler, method, target, accept string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set("Accept", accept)
	h.ServeHTTP(response, request)
	return response
}

func TestTheRequestChoosesTheFormat(t *testing.T) {
	h := debugexec.Handler(newExecutor(t))
	for _, c := range []struct {
		method, target, accept string
		status                 int
		contentType            string
	}{
		{"GET", "/", "", 200, "text/html"},
		{"GET", "/any/path/", "text/html,*/*", 200, "text/html"},
		{"HEAD", "/any/path", "*/*", 200, "text/html"},
		{"GET", "/any/path?format=json", "", 200, "application/json"},
		{"GET", "/?token=1&format=JSON", "text/html", 200, "application/json"},
		{"GET", "/", "application/json, */*", 200, "application/json"},
		{"GET", "/?format=html", "application/json", 200, "text/html"},
		{"GET", "/?format=xml", "", 400, "text/plain"},
		{"GET", "/?format=json&since=2026-01-02T15:04:05.5%2B01:00", "", 200, "application/json"},
		{"GET", "/?format=json&since=yesterday", "", 400, "text/plain"},
		{"POST", "/", "", 405, "text/plain"},
		{"DELETE", "/?format=json", "", 405, "text/plain"},
	} {
		r := serve(h, c.method, c.target, c.accept)
		if got := r.Header().Get("Content-Type"); r.Code != c.status || !strings.HasPrefix(got, c.contentType) {
			t.Errorf("%+v: got %d %s", c, r.Code, got)
		}
	}
}

func TestThePageIsSelfContainedUnderAStrictPolicy(t *testing.T) {
	r := serve(debugexec.Handler(newExecutor(t, executor.WithName(hostile))), "GET", "/", "")
	policy := r.Header().Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("policy = %s", policy)
	}
	for _, unwanted := range []string{"http://", "https://", "hacked", "<style></style>", "></script>"} {
		if strings.Contains(r.Body.String(), unwanted) {
			t.Errorf("the page contains %q", unwanted)
		}
	}
	if got := r.Header().Get("Cache-Control"); got != "no-store" {
		t.Errorf("Cache-Control = %q", got)
	}
}

func TestGaugesAreNotReadWhileNobodyLooks(t *testing.T) {
	// A goroutine left behind would also fail the bubble.
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		h := debugexec.Handler(newExecutor(t, withGauges(func() []executor.Gauge { reads++; return nil })))
		serve(h, "GET", "/?format=json", "")
		sleep(time.Hour)
		if reads != 1 {
			t.Errorf("the gauges were read %d times for one request", reads)
		}
	})
}

func TestANilExecutorIsNamedAtOnce(t *testing.T) {
	defer func() {
		if got, want := recover(), "debugexec.Handler: executor 2 of 2 is nil"; got != want {
			t.Errorf("panic = %v, want %s", got, want)
		}
	}()
	debugexec.Handler(newExecutor(t), nil)
}

func TestThePageAnswersWhileEveryWorkerIsHeld(t *testing.T) {
	e := newExecutor(t, executor.Single(), executor.WithQueueCapacity(1))
	hold(t, e, 2)
	server := httptest.NewServer(debugexec.Handler(e))
	defer server.Close()
	response, err := server.Client().Get(server.URL + "?format=json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), `"queued": 1,`) {
		t.Errorf("got %s, %v", body, err)
	}
}
