package debugexec

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strings"
)

var (
	//go:embed assets/page.html
	pageHTML string
	//go:embed assets/page.css
	pageCSS string
	//go:embed assets/format.js
	formatJS string
	//go:embed assets/history.js
	historyJS string
	//go:embed assets/chart.js
	chartJS string
	//go:embed assets/tables.js
	tablesJS string
	//go:embed assets/card.js
	cardJS string
	//go:embed assets/poll.js
	pollJS string
)

// A page is one document with its style and script inside, so that it needs no second URL and works
// at any mount path. Its content security policy allows exactly those two, by hash.
type page struct{ html, policy string }

func newPage() page {
	style, styleSource := inline(pageCSS)
	script, scriptSource := inline(formatJS + historyJS + chartJS + tablesJS + cardJS + pollJS)
	return page{
		html: strings.NewReplacer(
			"<style></style>", "<style>"+style+"</style>",
			`<script type="module"></script>`, `<script type="module">`+script+"</script>",
		).Replace(pageHTML),
		policy: strings.Join([]string{
			"default-src 'none'",
			"style-src " + styleSource,
			"script-src " + scriptSource,
			"connect-src 'self'",
			"img-src data:",
			"base-uri 'none'",
			"form-action 'none'",
			"frame-ancestors 'none'",
			"require-trusted-types-for 'script'",
		}, "; "),
	}
}

// inline returns an asset as a browser will read it, and the policy source that allows it.
func inline(asset string) (text, source string) {
	text = strings.ReplaceAll(asset, "\r\n", "\n") // a Windows checkout; browsers hash what they parsed
	sum := sha256.Sum256([]byte(text))
	return text, "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
