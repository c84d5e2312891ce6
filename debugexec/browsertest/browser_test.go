// Package browsertest tries the live page in Chromium. It is a module of its own, so that the
// library does not require a browser driver.
package browsertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func TestInChromium(t *testing.T) {
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
	})
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	browser, closeBrowser := chromedp.NewContext(allocator)
	defer closeBrowser()
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}

	for name, test := range map[string]func(*testing.T, tab){
		"the figures follow the executor":         figuresFollowTheExecutor,
		"hostile names stay text":                 hostileNamesStayText,
		"any mount path works":                    anyMountPathWorks,
		"an outage and a restart are shown":       outageAndRestartAreShown,
		"a gap in the history is shown as one":    gapIsShownAsOne,
		"freezing holds the display":              freezingHoldsTheDisplay,
		"a hidden tab asks for nothing":           hiddenTabAsksForNothing,
		"the theme follows the system preference": themeFollowsTheSystem,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, closeTab := chromedp.NewContext(browser)
			defer closeTab()
			test(t, tab{t, ctx})
		})
	}
}

func figuresFollowTheExecutor(t *testing.T, page tab) {
	var breaker atomic.Value
	breaker.Store("closed")
	e := newExecutor(t, executor.WithName("api"), executor.Fixed(2), executor.WithQueueCapacity(3),
		withGauges(func() []executor.Gauge {
			return []executor.Gauge{{Name: "breaker.state", Key: "pay", Text: breaker.Load().(string)}}
		}))
	page.open(debugexec.Handler(e, newExecutor(t, executor.WithName("mail"))))
	page.awaitText(".card:nth-child(2) h2", "mail")
	page.awaitText(".workers strong", "0")
	page.awaitText(".gauges .good", "closed")

	release := hold(t, e, 5, executor.Named("export"))
	page.awaitText(".workers strong", "2")
	page.awaitText(".queue strong", "3")
	page.awaitText(".findings", "queue full")
	page.awaitText(".jobs tbody tr:nth-child(2) span", "export")
	page.await(`document.querySelector(".queue g path").getBBox().height === 100`)

	if err := e.Do(t.Context(), func(context.Context) error { return nil }); !errors.Is(err, executor.ErrSaturated) {
		t.Fatal(err)
	}
	page.awaitText("[data-series=rejected] small", "1")

	release()
	breaker.Store("open")
	page.awaitText("[data-series=succeeded] small", "5")
	page.awaitText(".jobs .note", "No job is running.")
	page.awaitText(".gauges .bad", "open")
	page.await(`document.title.startsWith("breaker open")`)
	page.await(`document.querySelector(".outcomes g path:last-child").getBBox().height > 0`)

	e.Pause()
	page.awaitText(".state", "paused")
	e.ShutdownNow()
	page.awaitText(".state", "terminated")
}

func hostileNamesStayText(t *testing.T, page tab) {
	e := newExecutor(t, executor.WithName(hostile), executor.Fixed(2), withGauges(func() []executor.Gauge {
		return []executor.Gauge{{Name: hostile, Key: hostile, Text: hostile}, {Name: "z", Text: "constructor"}}
	}))
	hold(t, e, 1, executor.Named(hostile), executor.Tenant(hostile), executor.SerialKey(hostile), executor.Payload("top secret"))
	hold(t, e, 1, executor.Named("\u202e\xff"+strings.Repeat("W", 4000)))
	console := chromedp.Console(page.ctx)
	page.do(chromedp.EmulateViewport(360, 740))
	page.open(debugexec.Handler(e))

	for _, selector := range []string{"h2", ".jobs td span", ".gauges td span", ".gauges td small", ".gauges .badge"} {
		page.awaitText(selector, hostile)
	}
	page.awaitText(".jobs td small", "tenant "+hostile)
	page.await(`!window.hacked && document.images.length === 0 && document.scripts.length === 1`)
	page.await(`!document.body.textContent.includes("top secret")`)
	page.await(`document.documentElement.scrollWidth <= 360`)
	page.await(`performance.getEntriesByType("resource").every(r => r.name === location.origin + "/?format=json")`)

	// A script error or a breach of the policy would be in the console ahead of this.
	page.run(`console.log("end")`)
	for message, err := range console {
		if err != nil || message.Text != "end" {
			t.Errorf("console: %v, %v", message, err)
		}
		break
	}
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
		page.awaitText("h2", name)
	}
}

func outageAndRestartAreShown(t *testing.T, page tab) {
	var current atomic.Pointer[executor.Executor]
	current.Store(newExecutor(t))
	hold(t, current.Load(), 3)()
	page.open(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e := current.Load(); e != nil {
			debugexec.Handler(e).ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	page.awaitText("[data-series=succeeded] small", "3")

	current.Store(nil)
	page.awaitText("#connection", "Disconnected")
	page.await(`document.querySelector("#problem").innerText.includes("HTTP 502")`)

	current.Store(newExecutor(t))
	page.awaitText("[data-series=succeeded] small", "0")
	page.awaitText(".outcomes strong", "0")
	page.await(`document.querySelector("#problem").hidden`)
}

func gapIsShownAsOne(t *testing.T, page tab) {
	e := newExecutor(t)
	var minutesAhead atomic.Int64
	page.open(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := time.Now().Add(time.Duration(minutesAhead.Load()) * time.Minute).Format(time.RFC3339Nano)
		reply := httptest.NewRecorder()
		debugexec.Handler(e).ServeHTTP(reply, r)
		_, _ = io.WriteString(w, regexp.MustCompile(`"time": ".*"`).ReplaceAllString(reply.Body.String(), fmt.Sprintf(`"time": %q`, now)))
	}))
	page.awaitText(".queue .from", "1 min ago")
	minutesAhead.Store(60)
	page.awaitText(".queue .from", "5 min ago")

	page.run(`{
		const plot = document.querySelector(".queue .plot"), box = plot.getBoundingClientRect();
		plot.dispatchEvent(new PointerEvent("pointermove", { clientX: box.left + box.width / 10 }));
	}`)
	page.awaitText(".workers strong", "–")
	page.awaitText(".outcomes strong", "0")
	page.run(`document.querySelector(".queue .plot").dispatchEvent(new PointerEvent("pointerleave"))`)
	page.awaitText(".workers strong", "0")
}

func freezingHoldsTheDisplay(t *testing.T, page tab) {
	e := newExecutor(t)
	page.open(debugexec.Handler(e))
	page.awaitText(".state", "running")
	page.do(chromedp.Click(chromedp.CSS("#freeze")))
	e.Pause()
	page.run(`performance.clearResourceTimings()`)
	page.await(`performance.getEntriesByType("resource").length >= 2`)
	page.awaitText(".state", "running")
	page.do(chromedp.Click(chromedp.CSS("#freeze")))
	page.awaitText(".state", "paused")
}

func hiddenTabAsksForNothing(t *testing.T, page tab) {
	e := newExecutor(t)
	page.open(debugexec.Handler(e))
	page.awaitText(".state", "running")

	// A headless tab is always visible, so the test says otherwise. The title shows when the page has noticed.
	page.run(`Object.defineProperty(document, "hidden", { value: true, configurable: true }); document.title = "-"`)
	page.await(`document.title === "Penstock"`)
	e.Pause()
	page.run(`setTimeout(() => window.waited = true, 2000)`)
	page.await(`window.waited`)
	page.awaitText(".state", "running")

	page.run(`delete document.hidden; document.dispatchEvent(new Event("visibilitychange"))`)
	page.awaitText(".state", "paused")
}

func themeFollowsTheSystem(t *testing.T, page tab) {
	page.open(debugexec.Handler())
	page.await(`!document.querySelector("#nothing").hidden`)
	for scheme, test := range map[string]string{"light": "> 200", "dark": "< 50"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
		if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, media); err != nil {
			t.Fatal(err)
		}
		page.await(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] ` + test)
	}
}
