// Package debugexec serves a live status page for executors: their state and limits, charts of
// Workers, queue and outcomes, breakers and other gauges, and the longest-running jobs.
//
// The page is read-only and self-contained. The server keeps no history and starts no goroutine:
// the browser asks for a snapshot each second while its tab is visible, and draws the charts from
// those.
//
// Payloads are never shown, but job names, tenants and serial keys are. Like net/http/pprof, the
// page has no access control: mount it on a private port, or behind your own.
package debugexec

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/executor"
)

// Handler returns the live page for the executors, in the order given. It answers GET and HEAD at
// whatever path it is mounted on. With the query ?format=json, or the header
// Accept: application/json, it returns the same data as JSON.
//
// For each executor it lists the 20 longest-running jobs and at most 250 gauges, 50 of one name,
// and it cuts names at 200 bytes. It panics if an executor is nil.
func Handler(executors ...*executor.Executor) http.Handler {
	if i := slices.Index(executors, nil); i >= 0 {
		panic(fmt.Sprintf("debugexec.Handler: executor %d of %d is nil", i+1, len(executors)))
	}
	host, _ := os.Hostname() // only a heading: the page does without it
	return &handler{executors: slices.Clone(executors), host: host, page: newPage()}
}

type handler struct {
	executors []*executor.Executor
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
		header.Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(takeSnapshot(h.host, h.executors))
	default:
		http.Error(w, "format must be html or json", http.StatusBadRequest)
	}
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
