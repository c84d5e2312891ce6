package main

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A panel is one column of a bar chart, with a bar for each of the chart's labels.
type panel struct {
	title, format string
	none          string // if set, stands for a value of 0
	values        []float64
}

func drawCharts(dir string, headline []comparison, overload []overloadResult) error {
	var rows, names []string
	ratios := panel{title: "Times as fast as the best peer", format: "%.1fx"}
	for _, c := range headline {
		rival, _ := c.best(peer)
		rows, ratios.values = append(rows, c.name+" (vs "+rival.name+")"), append(ratios.values, c.speedup())
	}
	goodput := panel{title: "Goodput at 3x load", format: "%.0f%%"}
	latency := panel{title: "p99 of successes (less is better)", format: "%.0f ms", none: "no successes"}
	bursts := panel{title: "Served under bursts", format: "%.0f%%"}
	for _, r := range overload {
		names = append(names, r.name)
		goodput.values = append(goodput.values, 100*r.at3x.goodput)
		latency.values = append(latency.values, 1000*r.at3x.p99.Seconds())
		bursts.values = append(bursts.values, 100*r.burst.served)
	}
	return errors.Join(
		drawBars(filepath.Join(dir, "speed.svg"), rows, len(rows), ratios),
		drawBars(filepath.Join(dir, "overload.svg"), names, 1, goodput, latency, bursts))
}

// drawBars writes an SVG file, unless there is nothing to draw. The first labels are Penstock's.
func drawBars(path string, labels []string, highlighted int, panels ...panel) error {
	if len(labels) == 0 {
		return nil
	}
	const width, rowHeight, top, valueWidth = 900, 26, 40, 64
	left := 0
	for _, label := range labels {
		left = max(left, 24+7*len(label))
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
`, width, top+rowHeight*len(labels)+8)
	for i, label := range labels {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", left-12, top+rowHeight*i+14, html.EscapeString(label))
	}
	panelWidth := (width - left) / len(panels)
	for column, p := range panels {
		x := left + column*panelWidth
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"26\" font-weight=\"bold\">%s</text>\n", x, html.EscapeString(p.title))
		for i, value := range p.values {
			length, y, colour := value/max(slices.Max(p.values), 1)*float64(panelWidth-valueWidth), top+rowHeight*i, "#afb8c1"
			if i < highlighted {
				colour = "#0969da"
			}
			text := fmt.Sprintf(p.format, value)
			if value == 0 {
				text = cmp.Or(p.none, text)
			}
			fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"18\" rx=\"2\" fill=\"%s\"/><text x=\"%.1f\" y=\"%d\">%s</text>\n",
				x, y, length, colour, float64(x)+length+6, y+14, text)
		}
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
