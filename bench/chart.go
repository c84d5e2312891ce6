package main

import (
	"fmt"
	"html"
	"os"
	"strings"
)

// drawSpeedups writes a bar chart as an SVG file, unless there is nothing to draw.
func drawSpeedups(path string, comparisons []comparison) error {
	if len(comparisons) == 0 {
		return nil
	}
	const width, rowHeight, top, valueWidth = 900, 26, 40, 64
	var labels []string
	left, longest := 0, 1.0
	for _, c := range comparisons {
		rival, _ := c.best(peer)
		label := c.name + " (vs " + rival.name + ")"
		labels, left, longest = append(labels, label), max(left, 24+7*len(label)), max(longest, c.speedup())
	}
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="%d" y="26" font-weight="bold">Times as fast as the best peer</text>
`, width, top+rowHeight*len(labels)+8, left)
	for i, c := range comparisons {
		length, y := c.speedup()/longest*float64(width-left-valueWidth), top+rowHeight*i
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-12, y+14, html.EscapeString(labels[i]))
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="18" rx="2" fill="#0969da"/>`, left, y, length)
		fmt.Fprintf(&svg, "<text x=\"%.1f\" y=\"%d\">%.1fx</text>\n", float64(left)+length+6, y+14, c.speedup())
	}
	return os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644)
}
