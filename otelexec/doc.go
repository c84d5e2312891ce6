// Package otelexec reports an executor's work to OpenTelemetry.
//
// Each job has one span, a child of its submitter's, from admission to its ending. Jobs that are
// refused or dropped have one too. A job that waited has a child span named "queued", and a panic
// carries its stack. Metrics cover waiting and running times, outcomes, Workers, the queue, the
// limits and every layer's gauges.
//
// Put the layer first, so that it sees what the layers after it refuse, and they see its span.
//
// The package uses only the OpenTelemetry API. The sub-package otelsetup sets up the SDK.
package otelexec
