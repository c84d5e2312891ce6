//go:build jaeger

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

func TestThePrintedTraceIsInJaeger(t *testing.T) {
	jaeger := jaegertest.Start(t)
	jaeger.SetEnv(t, jaegertest.HTTP)
	output := launch(t).wait(t)

	root := jaeger.Trace(t, find(t, `(?m)^trace ([0-9a-f]{32})$`, output))
	waterfall := find(t, `(?s)\ntrace \w+\n(.*)`, output)
	printed := regexp.MustCompile(`(?m)^  | +[█░×].*`).ReplaceAllString(waterfall, "")
	if stored := strings.ReplaceAll(root.Outline(), "shop: ", ""); stored != printed || root.Find("charge card") == nil {
		t.Errorf("Jaeger has:\n%s\nThe tour printed:\n%s", stored, waterfall)
	}
}
