//go:build jaeger

package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/penstock-go/penstock/internal/jaegertest"
)

const wantOutline = `storefront: POST /orders/{item}
  storefront: POST /orders/{item} [requests] [1] [succeeded]
    storefront: /shop.Warehouse/Reserve [warehouse-calls] [1] [succeeded]
      storefront: shop.Warehouse/Reserve
        warehouse: shop.Warehouse/Reserve
          warehouse: /shop.Warehouse/Reserve [calls] [1] [succeeded]
            warehouse: print label [background] [1] [succeeded]
            warehouse: book courier [background] [1] [succeeded]
`

func TestJaegerHasTheWholeTraceAndItsPriorityAcrossBothServices(t *testing.T) {
	jaeger := jaegertest.Start(t)
	for _, protocol := range []jaegertest.Protocol{jaegertest.HTTP, jaegertest.GRPC} {
		t.Run(string(protocol), func(t *testing.T) {
			jaeger.SetEnv(t, protocol)
			output, id := runExample(t)
			outline := jaeger.Trace(t, id).Outline("penstock.executor.name", "penstock.job.priority", "penstock.job.outcome")

			// Which jobs wait depends on the machine's load, but Jaeger must have each wait that was printed.
			if got, want := strings.Count(outline, "queued"), strings.Count(output, "queued"); got != want {
				t.Errorf("Jaeger has %d waits, want %d", got, want)
			}
			if got := regexp.MustCompile(` +warehouse: queued\n`).ReplaceAllString(outline, ""); got != wantOutline {
				t.Errorf("got\n%swant\n%s", got, wantOutline)
			}
		})
	}
}
