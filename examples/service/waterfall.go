package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

type span = sdktrace.ReadOnlySpan

// printWaterfall draws the most eventful of the traces, much as Jaeger would.
func printWaterfall(out io.Writer, all []span) {
	spans := largestTrace(all)
	if len(spans) == 0 {
		return // tracing is switched off
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.StartTime().Compare(b.StartTime()) })
	start := spans[0].StartTime()
	end := slices.MaxFunc(spans, func(a, b span) int { return a.EndTime().Compare(b.EndTime()) }).EndTime()

	const width = 32
	column := func(t time.Time) int { return int(width * t.Sub(start) / (end.Sub(start) + 1)) }
	var draw func(s span, indent string)
	draw = func(s span, indent string) {
		cell, note := style(s)
		from := column(s.StartTime())
		bar := strings.Repeat(" ", from) + strings.Repeat(cell, max(1, column(s.EndTime())-from))
		fmt.Fprintf(out, "  %-24s %-*s %6s%s\n", indent+s.Name(), width, bar, millis(s.EndTime().Sub(s.StartTime())), note)
		for _, child := range spans {
			if child.Parent().SpanID() == s.SpanContext().SpanID() {
				draw(child, indent+"  ")
			}
		}
	}

	fmt.Fprintf(out, "\nOne request, from its arrival to its receipt\n\ntrace %s\n", spans[0].SpanContext().TraceID())
	for _, s := range spans {
		if !s.Parent().IsValid() {
			draw(s, "")
		}
	}
}

func style(s span) (cell, note string) {
	attributes := attribute.NewSet(s.Attributes()...)
	pool, isJob := attributes.Value("penstock.executor.name")
	switch {
	case s.Name() == "queued":
		return "░", "  waiting for a Worker"
	case s.Status().Code == codes.Error:
		return "×", "  " + s.Status().Description
	case isJob:
		return "█", "  a job on " + pool.AsString()
	}
	return "█", ""
}

func largestTrace(all []span) (largest []span) {
	traces := map[trace.TraceID][]span{}
	for _, s := range all {
		id := s.SpanContext().TraceID()
		if traces[id] = append(traces[id], s); len(traces[id]) > len(largest) {
			largest = traces[id]
		}
	}
	return largest
}
