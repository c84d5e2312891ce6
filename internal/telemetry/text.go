// Package telemetry is what the library's packages share when they write to a span: the limits on
// text, and the names of errors. It uses only the OpenTelemetry API.
package telemetry

import "strings"

// With these limits a whole batch of panics fits in the 4 MiB that a gRPC collector accepts.
const (
	maxLabelBytes   = 256
	maxMessageBytes = 1024
	maxStackBytes   = 4096
)

// Label clips a span's name or an attribute's value.
func Label(s string) string { return clip(s, maxLabelBytes) }

// clip cuts s to limit bytes of valid UTF-8, without which Prometheus refuses a series.
func clip(s string, limit int) string {
	if len(s) > limit {
		s = strings.Clone(s[:limit]) // lets go of the rest
	}
	return strings.ToValidUTF8(s, "?")
}
