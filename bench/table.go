package main

import (
	"fmt"
	"io"
	"math"
	"strings"
)

func printSection(out io.Writer, s section, results []comparison) {
	if len(results) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n", s.title)
	fmt.Fprintln(out, "| Workload | Penstock: ns / CPU ns / allocs | Best peer | Ratio | Goal | Others, ns |")
	fmt.Fprintln(out, "| --- | --- | --- | --- | --- | --- |")
	logSum, compared := 0.0, 0
	for _, c := range results {
		own, _ := c.best(ours)
		rival, rivalled := c.best(peer)
		rivalCell, ratioCell := "", ""
		if rivalled {
			rivalCell = rival.name + " " + rival.figures()
		}
		if ratio := c.speedup(); ratio > 0 {
			ratioCell = fmt.Sprintf("**%.2fx**", ratio)
			logSum, compared = logSum+math.Log(ratio), compared+1
		}
		var others []string
		for _, other := range c.costs {
			if other.name != own.name && other.name != rival.name {
				others = append(others, fmt.Sprintf("%s %.0f", other.name, other.wall))
			}
		}
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", c.name, own.figures(), rivalCell, ratioCell, c.goal, strings.Join(others, ", "))
	}
	if compared > 1 {
		fmt.Fprintf(out, "\nGeometric mean: %.2fx.\n", math.Exp(logSum/float64(compared)))
	}
}

func (c cost) figures() string { return fmt.Sprintf("%.0f / %.0f / %.1f", c.wall, c.cpu, c.allocs) }
