// Package browsertest tries the live page in Chromium. It is a module of its own, so that the
// library does not require a browser driver.
package browsertest

import (
	"context"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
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
		"the figures follow the executor":                       figuresFollowTheExecutor,
		"a reload keeps the past":                               reloadKeepsThePast,
		"charts are read by keyboard and touch":                 chartsAreReadByKeyboardAndTouch,
		"hostile names stay text":                               hostileNamesStayText,
		"text has contrast in both themes":                      textHasContrast,
		"any mount path works":                                  anyMountPathWorks,
		"failures are told in plain words, even while frozen":   failuresAreToldWhileFrozen,
		"a restart is told, and no work is made up":             restartIsTold,
		"a background tab asks for nothing, and misses nothing": backgroundTabMissesNothing,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(false))
			defer closeTab()
			test(t, tab{t, ctx})
		})
	}
}
