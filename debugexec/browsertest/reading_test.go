package browsertest

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func figuresFollowTheExecutor(t *testing.T, page tab) {
	var breaker atomic.Value
	breaker.Store("closed")
	e := newExecutor(t, executor.WithName("api"), executor.Fixed(2), executor.WithQueueCapacity(3),
		withGauges(func() []executor.Gauge {
			return []executor.Gauge{{Name: "breaker.state", Key: "export", Text: breaker.Load().(string)}}
		}))
	page.open(debugexec.Handler(e, newExecutor(t, executor.WithName("mail"))))
	page.awaitText(".card:nth-child(2) h2", "mail")
	page.awaitText(".state.good", "running")
	page.awaitText(".findings", "Nothing is wrong now.")
	page.awaitText(".gauges .good", "closed")

	release := hold(t, e, 5, executor.Named("export"))
	page.awaitText(".running strong", "2")
	page.awaitText(".queue strong", "3")
	page.awaitText(".jobs tbody tr:nth-child(2) span", "export")
	page.await(`document.querySelector(".queue g path").getBBox().height === 100`)
	page.awaitText(".findings .bad b", "Every Worker is stuck")
	page.await(`document.title.startsWith("Every Worker is stuck") && !document.querySelector(".card:first-child .state.good")`)

	run(e, 5, executor.Named("export"), executor.Tenant("acme"))
	release()
	breaker.Store("half-open")
	page.run(`document.querySelector(".period [value=last_15m]").click()`)
	page.awaitText(".names .words", "50% succeeded50% rejected")
	page.awaitText(".names .limit", "breaker half-open")
	page.awaitText(".refused tbody tr", "acme5100%")
	page.awaitText(".jobs .note", "No job is running.")
	page.await(`document.querySelector(".outcomes g path:last-child").getBBox().height > 0`)

	e.Pause()
	page.awaitText(".state", "paused")
	e.ShutdownNow()
	page.awaitText(".state", "terminated")
}

func reloadKeepsThePast(t *testing.T, page tab) {
	e := newExecutor(t, executor.Cached(1))
	h := debugexec.Handler(e)
	overload(t, e)
	e.Announce(executor.Event{Name: "settings.applied"})
	page.open(h)
	for range 2 {
		page.await(`document.querySelector(".outcomes g .series-rejected")?.getBBox().height > 50`)
		page.awaitText(".events .badge", "settings applied")
		page.await(`document.querySelector(".findings").textContent.includes("Overload")`)
		page.do(chromedp.Reload())
	}
}

func chartsAreReadByKeyboardAndTouch(t *testing.T, page tab) {
	e := newExecutor(t, executor.Single())
	hold(t, e, 8)
	page.do(chromedp.EmulateViewport(390, 2000, chromedp.EmulateTouch))
	page.open(debugexec.Handler(e))
	page.await(`document.querySelector(".queue g path")?.getBBox().height > 0`)
	page.await(`/^\d\d:\d\d/.test(document.querySelector(".queue .axis span").textContent)`)
	const reading = `document.querySelector(".queue .plot").ariaValueText`

	page.do(chromedp.Focus(chromedp.CSS(".outcomes .plot")))
	page.do(chromedp.KeyEvent(kb.ArrowLeft))
	page.await(`/^at \d\d:\d\d:\d\d: queued 7, blocked 0$/.test(` + reading + `)`)
	page.do(chromedp.KeyEvent(kb.Escape))
	page.await(reading + `.startsWith("now")`)

	page.run(`document.querySelector(".range [value='15']").click()`)
	page.do(chromedp.Tap(chromedp.CSS(".queue .plot")))
	page.awaitPolls(2) // the reading stays when the finger is lifted
	page.await(reading + `.startsWith("not recorded at")`)
	page.do(chromedp.Tap(chromedp.CSS(".card h2")))
	page.awaitText(".queue strong", "7")
}

func hostileNamesStayText(t *testing.T, page tab) {
	e := newExecutor(t, executor.WithName(hostile), executor.Cached(2), withGauges(func() []executor.Gauge {
		return []executor.Gauge{{Name: hostile, Key: hostile, Text: hostile}, {Name: "z", Text: "constructor"}}
	}))
	hold(t, e, 1, executor.Named(hostile), executor.Tenant(hostile), executor.SerialKey(hostile), executor.Payload("top secret"))
	hold(t, e, 1, executor.Named("\u202e\xff"+strings.Repeat("W", 4000)))
	h := debugexec.Handler(e)
	e.Announce(executor.Event{Name: hostile, Key: hostile, Text: hostile})
	run(e, 1, executor.Named(hostile), executor.Tenant(hostile)) // refused
	console := chromedp.Console(page.ctx)
	page.do(chromedp.EmulateViewport(360, 740))
	page.open(h)

	for _, selector := range []string{
		".card h2", ".jobs td span", ".gauges td span", ".gauges td small", ".gauges .badge",
		".names td span", ".refused td span", ".events .badge", ".events td small",
	} {
		page.awaitText(selector, hostile)
	}
	page.awaitText(".jobs td small", "tenant "+hostile)
	page.await(`document.querySelector(".findings").textContent.includes("<img src=x")`)
	page.await(`!window.hacked && document.images.length === 0 && document.scripts.length === 1`)
	page.await(`!document.body.textContent.includes("top secret")`)
	page.await(`document.documentElement.scrollWidth <= 360`)
	page.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin + "/?format=json"))`)

	// A script error or a breach of the policy would be in the console ahead of this.
	page.run(`console.log("end")`)
	for message, err := range console {
		if err != nil || message.Text != "end" {
			t.Errorf("console: %v, %v", message, err)
		}
		break
	}
}

// faintText lists the text that has less contrast than WCAG's level AA asks for.
const faintText = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
	const luminance = (colours) => {
		for (const colour of colours) {
			canvas.fillStyle = colour;
			canvas.fillRect(0, 0, 1, 1);
		}
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
		return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
	};
	const hasText = (node) => [...node.childNodes].some((child) => child instanceof Text && child.data.trim());
	return [...document.querySelectorAll("body *")].filter((node) => node.checkVisibility() && hasText(node)).filter((node) => {
		const styles = [];
		for (let n = node; n; n = n.parentElement) styles.unshift(getComputedStyle(n));
		const behind = styles.map((style) => style.backgroundColor);
		const ratio = luminance(behind) / luminance([...behind, styles.at(-1).color]);
		return Math.max(ratio, 1 / ratio) < 4.5 || styles.some((style) => style.opacity < 1 || style.filter !== "none");
	}).map((node) => node.textContent);
})()`

func textHasContrast(t *testing.T, page tab) {
	e := newExecutor(t, executor.Cached(1))
	server := newFaultyServer(debugexec.Handler(e))
	overload(t, e)
	e.Pause()
	for _, name := range []string{"breaker.opened", "breaker.half_open", "breaker.closed"} {
		e.Announce(executor.Event{Name: name})
	}
	page.open(server)
	for _, connection := range []string{"good", "bad"} {
		page.await(`document.querySelector("#connection").className === "` + connection + `"`)
		for scheme, test := range map[string]string{"light": "> 200", "dark": "< 50"} {
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
			if _, err := chromedp.Call(page.ctx, emulation.SetEmulatedMedia, media); err != nil {
				t.Fatal(err)
			}
			page.await(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] ` + test)
			if faint, err := chromedp.Run(page.ctx, chromedp.Evaluate[[]string](faintText)); err != nil || len(faint) > 0 {
				t.Errorf("%s, with a %s connection: %q, %v", scheme, connection, faint, err)
			}
		}
		server.fail(answering(http.StatusBadGateway))
	}
}
