package browsertest

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

// A faultyServer counts its requests, and can be made to fail.
type faultyServer struct {
	handler  atomic.Pointer[http.HandlerFunc]
	requests atomic.Int64
}

func newFaultyServer(h http.Handler) *faultyServer {
	s := new(faultyServer)
	s.fail(h.ServeHTTP)
	return s
}

func (s *faultyServer) fail(h http.HandlerFunc) { s.handler.Store(&h) }

func (s *faultyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	s.handler.Load().ServeHTTP(w, r)
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func anyMountPathWorks(t *testing.T, page tab) {
	named := func(name string) http.Handler { return debugexec.Handler(newExecutor(t, executor.WithName(name))) }
	mux := http.NewServeMux()
	mux.Handle("GET /exact", named("exact"))
	mux.Handle("/a/tree/", named("tree"))
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", named("stripped")))
	guarded := named("guarded")
	mux.HandleFunc("/guarded", func(w http.ResponseWriter, r *http.Request) {
		if _, _, ok := r.BasicAuth(); !ok || r.FormValue("region") != "north" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		guarded.ServeHTTP(w, r)
	})
	address := strings.Replace(page.open(mux), "//", "//user:password@", 1)
	for path, name := range map[string]string{
		"/exact": "exact", "/a/tree/": "tree", "/a/tree": "tree", "/stripped/": "stripped", "/guarded?region=north#top": "guarded",
	} {
		page.do(chromedp.Navigate(address + path))
		page.awaitText(".card h2", name)
	}
}

func failuresAreToldWhileFrozen(t *testing.T, page tab) {
	e := newExecutor(t)
	server := newFaultyServer(debugexec.Handler(e))
	page.open(server)
	page.awaitText(".state", "running")
	page.do(chromedp.Click(chromedp.CSS("#freeze")))
	e.Pause()
	page.awaitPolls(2)
	page.await(`document.querySelector(".state").textContent.startsWith("running at")`)

	for words, fault := range map[string]http.HandlerFunc{
		"down or overloaded (HTTP 502)": answering(http.StatusBadGateway),
		"Access was denied":             answering(http.StatusForbidden),
		"perhaps a sign-in page":        func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<form>") },
		"cannot be reached":             func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server.fail(fault)
		page.await(`document.querySelector("#problem").innerText.includes("` + words + `")`)
		page.awaitText("#connection", "Disconnected")
	}

	server.fail(debugexec.Handler(e).ServeHTTP)
	page.await(`document.querySelector("#problem").hidden`)
	page.do(chromedp.Click(chromedp.CSS("#freeze")))
	page.awaitText(".state", "paused")
}

func backgroundTabMissesNothing(t *testing.T, page tab) {
	e := newExecutor(t, executor.Cached(1))
	server := newFaultyServer(debugexec.Handler(e))
	page.open(server)
	page.awaitText(".state", "running")

	ctx, closeTab := chromedp.NewContext(page.ctx)
	defer closeTab()
	other := tab{t, ctx}
	other.open(debugexec.Handler(e))
	other.toFront()
	page.await(`document.hidden`)
	page.awaitText("#connection", "Connecting")
	other.awaitPolls(2)
	before := server.requests.Load()

	overload(t, e)
	other.awaitText(".findings .bad b", "Overload")
	other.awaitText(".findings .past b", "Earlier: Overload")
	other.awaitText(".state.good", "running")
	if n := server.requests.Load() - before; n != 0 {
		t.Errorf("the hidden tab made %d requests", n)
	}

	page.toFront()
	page.awaitText(".findings .past b", "Earlier: Overload")
	page.await(`!document.querySelector(".findings .bad") && !document.title.includes("Overload")`)
	page.awaitText(".outcomes strong", "0")
	page.await(`document.querySelector(".outcomes g .series-rejected").getBBox().height > 50`)
}
