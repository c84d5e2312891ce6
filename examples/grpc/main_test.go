package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

func runExample(t *testing.T) (output, traceID string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(`(?m)^trace ([0-9a-f]{32})$`).FindStringSubmatch(out.String())
	if match == nil {
		t.Fatalf("no trace id in:\n%s", &out)
	}
	return out.String(), match[1]
}

func TestTheOrderIsPlacedAndItsTraceIsPrinted(t *testing.T) {
	jaegertest.ClearEnv(t)
	output, _ := runExample(t)
	for _, want := range []string{
		`201 Created: reserved one teapot`,
		`(?m)^  POST /orders/\{item\} +storefront +requests +1 `,
		`(?m)^ {12}book courier +warehouse +background +1 `,
	} {
		if !regexp.MustCompile(want).MatchString(output) {
			t.Errorf("nothing matches %s in:\n%s", want, output)
		}
	}
}
