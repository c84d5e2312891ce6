package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// A tab drives one browser tab, and fails the test at the first error.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func (p tab) do(action chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, action); err != nil {
		p.t.Fatal(err)
	}
}

func (p tab) run(script string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](script))
}

// open serves h on loopback, goes there, and returns the address.
func (p tab) open(h http.Handler) string {
	p.t.Helper()
	server := httptest.NewServer(h)
	p.t.Cleanup(server.Close)
	p.do(chromedp.Navigate(server.URL))
	return server.URL
}

func (p tab) await(condition string) {
	p.t.Helper()
	// Not chromedp.Poll, which just after a navigation can address the page that has gone.
	poll := chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`(async () => {
		for (let tries = 0; !(%s); tries++) {
			if (tries === 1200) throw new Error("a minute has passed");
			await new Promise(resolve => setTimeout(resolve, 50));
		}
	})()`, condition), chromedp.EvalAwaitPromise)
	if err := chromedp.Do(p.ctx, poll); err != nil {
		text, _ := chromedp.Run(p.ctx, chromedp.Evaluate[string](`document.body.innerText`))
		p.t.Fatalf("waiting for %s: %v\nThe page says:\n%s", condition, err, text)
	}
}

func (p tab) awaitText(selector, want string) {
	p.t.Helper()
	p.await(fmt.Sprintf(`document.querySelector(%q)?.textContent === %q`, selector, want))
}

// awaitPolls waits until the page has had n more answers from its server.
func (p tab) awaitPolls(n int) {
	p.t.Helper()
	p.run(`performance.clearResourceTimings()`)
	p.await(fmt.Sprint(`performance.getEntriesByType("resource").length >= `, n))
}

func (p tab) toFront() {
	p.t.Helper()
	if _, err := chromedp.Call(p.ctx, page.BringToFront, cdp.Empty{}); err != nil {
		p.t.Fatal(err)
	}
}
