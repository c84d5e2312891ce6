package main

import (
	"fmt"
	"html"
	"os"
	"strings"

	"github.com/penstock-go/penstock/internal/loadtest"
)

// The chart is a grid, with a row for each kind and a column for each contender.
const (
	margin, labelWidth     = 16, 392
	columnWidth, rowHeight = 108, 22
)

// A shade says how many draws met the goals. Blue and orange stay apart for colour-blind readers.
type shade struct{ meaning, fill, ink string }

var shades = []shade{
	{"every draw met the goals", "#0969da", "#fff"},
	{"some did", "#cfe5ff", "#1f2328"},
	{"none did", "#ffd8b5", "#1f2328"},
}

func (s score) shade() shade {
	switch s.met {
	case s.draws:
		return shades[0]
	case 0:
		return shades[2]
	}
	return shades[1]
}

// A column is one setting on every row, as a service would have it.
type column struct {
	entry
	heading [2]string
}

// columns shows each peer twice, because the setting that spares a healthy service is not the one
// that protects an overloaded one.
func (c *contest) columns() (columns []column) {
	add := func(contender string, bestFor loadtest.Group, heading ...string) {
		if len(c.present(contender)) > 0 {
			columns = append(columns, column{c.best(contender, c.kindsOf(bestFor)...), [2]string(heading)})
		}
	}
	add(penstock, "", penstock, "no settings")
	add(bare, "", "No wrapper", "")
	for _, peer := range []string{failsafe, concurrencyLimits} {
		name := strings.TrimPrefix(peer, "go-")
		add(peer, loadtest.DoNoHarm, name, "set for health")
		add(peer, loadtest.Protect, name, "set for overload")
	}
	return columns
}

type chart struct {
	strings.Builder
	y int // the top of the next row
}

func (c *contest) draw(path string) error {
	if path == "" {
		return nil
	}
	columns := c.columns()
	g := &chart{y: 10}
	for line, style := range []string{`font-weight="bold" font-size="11"`, `fill="#59636e" font-size="11"`} {
		for i, column := range columns {
			g.text(centre(i), `text-anchor="middle" `+style, column.heading[line])
		}
		g.y += 15
	}
	for _, s := range sections[:2] {
		g.section(c, s, columns)
	}
	g.legend(len(c.seeds))
	return os.WriteFile(path, fmt.Appendf(nil,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
%s</svg>
`, 2*margin+labelWidth+columnWidth*len(columns), g.y+margin/2, g), 0o644)
}

func centre(column int) int { return margin + labelWidth + columnWidth*column + columnWidth/2 }

func (g *chart) section(c *contest, s section, columns []column) {
	kinds := c.kindsOf(s.group)
	if len(kinds) == 0 {
		return
	}
	g.y += 8
	g.text(margin, `font-weight="bold" font-size="15"`, s.title)
	g.text(margin+labelWidth, `fill="#59636e" font-size="12"`, "Goal: "+s.goal)
	g.y += rowHeight + 2
	for _, kind := range kinds {
		g.text(margin, "", kind.Title)
		for i, column := range columns {
			score := c.score(column.entry, kind)
			g.box(centre(i)-columnWidth/2, columnWidth-2, score.shade())
			g.text(centre(i), fmt.Sprintf(`text-anchor="middle" font-size="12" fill="%s"`, score.shade().ink), score.median.String())
		}
		g.y += rowHeight
	}
	g.text(margin, `font-weight="bold"`, "Draws that met the goals")
	for i, column := range columns {
		g.text(centre(i), `text-anchor="middle" font-weight="bold"`, c.total(column.entry, kinds).tally())
	}
	g.y += rowHeight + 4
}

func (g *chart) legend(draws int) {
	const style = `fill="#59636e" font-size="12"`
	g.y += 6
	g.text(margin, style, fmt.Sprintf("Share served or goodput, and p99: the median of %d draws.", draws))
	x := margin + labelWidth
	for _, s := range shades {
		g.box(x, rowHeight, s)
		g.text(x+rowHeight+6, style, s.meaning)
		x += rowHeight + 30 + 6*len(s.meaning)
	}
	g.y += rowHeight
	g.text(margin, style, "Simulated in virtual time. go-zero and aegis act only when the processors are busy, so here they would match the column with no wrapper.")
	g.y += rowHeight
}

func (g *chart) text(x int, attributes, text string) {
	fmt.Fprintf(g, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, g.y+15, attributes, html.EscapeString(text))
}

func (g *chart) box(x, width int, s shade) {
	fmt.Fprintf(g, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"2\" fill=\"%s\"/>\n", x, g.y, width, rowHeight-2, s.fill)
}
