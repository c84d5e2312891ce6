package debugexec

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// Handler returns the live page for the executors, in the order given. It answers GET and HEAD at
// whatever path it is mounted on. With the query ?format=json, or the header
// Accept: application/json, it returns the same data as JSON.
//
// Recording starts with the first call for an executor, and lasts as long as the executor. Later
// calls share that record. Handler panics if an executor is nil.
func Handler(executors ...*executor.Executor) http.Handler {
	if i := slices.Index(executors, nil); i >= 0 {
		panic(fmt.Sprintf("debugexec.Handler: executor %d of %d is nil", i+1, len(executors)))
	}
	host, _ := os.Hostname() // only a heading: the page does without it
	h := &handler{recorders: viewAll(executors, recorderOf), started: time.Now(), host: host, page: newPage()}
	for _, r := range h.recorders {
		if r.started.Before(h.started) {
			h.started = r.started
		}
	}
	return h
}

type handler struct {
	recorders []*recorder
	started   time.Time
	host      string
	page      page
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this page is read-only", http.StatusMethodNotAllowed)
		return
	}
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", h.page.policy)

	// A failed write means that the viewer has gone, so there is nobody to tell.
	switch requestedFormat(r) {
	case "html":
		header.Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, h.page.html)
	case "json":
		h.serveJSON(w, r)
	default:
		http.Error(w, "format must be html or json", http.StatusBadRequest)
	}
}

func (h *handler) serveJSON(w http.ResponseWriter, r *http.Request) {
	var since time.Time
	if text := r.URL.Query().Get("since"); text != "" && since.UnmarshalText([]byte(text)) != nil {
		http.Error(w, "since must be a time such as 2026-01-02T15:04:05Z", http.StatusBadRequest)
		return
	}
	now := time.Now() // first, so that asking for the history since this time misses nothing
	views := viewAll(h.recorders, func(r *recorder) executorView { return r.view(since) })
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(snapshot{Time: now, Started: h.started, Host: h.host, Executors: views})
}

func requestedFormat(r *http.Request) string {
	if format := r.URL.Query().Get("format"); format != "" {
		return strings.ToLower(format)
	}
	if strings.HasPrefix(r.Header.Get("Accept"), "application/json") {
		return "json"
	}
	return "html"
}
