package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/penstock-go/penstock/internal/loadtest"
)

type section struct {
	group       loadtest.Group
	title, goal string
}

const (
	healthyGoal  = "99% served, with a p99 within 1.5 times the bare server's"
	overloadGoal = "93% of the possible goodput, a p99 within 3 times the unloaded one, refusals within 0.6 s"
)

var sections = []section{
	{loadtest.DoNoHarm, "A healthy service", healthyGoal},
	{loadtest.Protect, "An overloaded service", overloadGoal},
	{loadtest.MoreHealthy, "More healthy loads", healthyGoal},
	{loadtest.MoreOverload, "More overloads", overloadGoal},
}

const legend = `
A cell has the draws that met the goals, then the median and the worst of each figure: the share served or
the goodput, the p99 as a multiple of its reference, and in overload the p99 of refusals. Where a kind also
judges a second route or tenant, the worse figure is shown.

Penstock is executor.New() with no option. The best fixed size is swept anew for each draw, around the
dependency's true capacity. failsafe-go and go-concurrency-limits each get their best setting for each kind.

go-zero and aegis cannot run in virtual time: they sample the real processors on the real clock. By their
source they refuse nothing until the processors are busy, so under these loads they would be the bare server.
The commands processors, postgres and wrk measure them.
`

func (c *contest) print(out io.Writer) {
	fmt.Fprint(out, legend)
	for _, s := range sections {
		c.printSection(out, s.title, s, c.present(penstock, bare, fixed64, bestFixed, adaptive, failsafe, concurrencyLimits))
	}
	for _, s := range sections {
		c.printSection(out, s.title+", through the other adapters", s, c.present(penstockGRPC, penstockTransport))
	}
	c.printSettings(out)
}

func (c *contest) printSection(out io.Writer, title string, s section, contenders []string) {
	kinds := c.kindsOf(s.group)
	if len(kinds) == 0 || len(contenders) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\nGoal: %s.\n\n", title, s.goal)
	printHeader(out, append([]string{"Kind"}, contenders...)...)
	totals := make([]score, len(contenders))
	for _, kind := range kinds {
		cells := []string{kind.Title}
		for i, name := range contenders {
			score := c.score(c.best(name, kind), kind)
			totals[i].add(score)
			cells = append(cells, score.cell(s.goal == overloadGoal))
		}
		printRow(out, cells...)
	}
	cells := []string{"**Draws that met the goals**"}
	for _, total := range totals {
		cells = append(cells, "**"+total.tally()+"**")
	}
	printRow(out, cells...)
}

func (s score) cell(overloaded bool) string {
	if s.draws == 0 {
		return "does not apply"
	}
	tally := s.tally()
	if s.met == s.draws {
		tally = "**" + tally + "**"
	}
	line := func(f figures) string {
		if !overloaded {
			return f.String()
		}
		return fmt.Sprintf("%v, %.2f s", f, f.refusal)
	}
	return tally + "<br>" + line(s.median) + "<br>" + line(s.worst)
}

func (c *contest) printSettings(out io.Writer) {
	fmt.Fprint(out, "\n### Draws that met the goals, with one setting throughout\n\n")
	header := []string{"Contender"}
	for _, s := range sections {
		header = append(header, s.title)
	}
	printHeader(out, header...)
	for _, e := range c.entries {
		cells := []string{e.String()}
		for _, s := range sections {
			cells = append(cells, c.total(e, c.kindsOf(s.group)).tally())
		}
		printRow(out, cells...)
	}
}

func printHeader(out io.Writer, titles ...string) {
	printRow(out, titles...)
	printRow(out, slices.Repeat([]string{"---"}, len(titles))...)
}

func printRow(out io.Writer, cells ...string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}
