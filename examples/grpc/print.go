package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// printTrace lists the spans of one trace, each below its parent.
func printTrace(out io.Writer, spans []sdktrace.ReadOnlySpan) {
	if len(spans) == 0 {
		return // the environment has turned tracing off
	}
	slices.SortFunc(spans, func(a, b sdktrace.ReadOnlySpan) int { return a.StartTime().Compare(b.StartTime()) })
	fmt.Fprintf(out, "\ntrace %s\n", spans[0].SpanContext().TraceID())
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "SPAN\tSERVICE\tEXECUTOR\tPRIORITY\tSTART\tLENGTH")

	var printChildren func(parent trace.SpanID, indent string)
	printChildren = func(parent trace.SpanID, indent string) {
		for _, span := range spans {
			if span.Parent().SpanID() != parent {
				continue
			}
			fmt.Fprintf(table, "%s%s\t%s\t%s\t%s\t%v\t%v\n", indent, span.Name(),
				lookUp(span.Resource().Attributes(), "service.name"), lookUp(span.Attributes(), "penstock.executor.name"),
				lookUp(span.Attributes(), "penstock.job.priority"),
				span.StartTime().Sub(spans[0].StartTime()).Round(time.Millisecond),
				span.EndTime().Sub(span.StartTime()).Round(time.Millisecond))
			printChildren(span.SpanContext().SpanID(), indent+"  ")
		}
	}
	printChildren(trace.SpanID{}, "")
}

func lookUp(attrs []attribute.KeyValue, key attribute.Key) string {
	set := attribute.NewSet(slices.Clone(attrs)...)
	if value, ok := set.Value(key); ok {
		return value.String()
	}
	return ""
}
