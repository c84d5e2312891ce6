package middlewaretest_test

import (
	"testing"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/middlewaretest"
	"github.com/penstock-go/penstock/policies"
)

func ExampleCheck() {
	// This is the body of a test.
	_ = func(t *testing.T) {
		middlewaretest.Check(t, func() executor.Middleware { return policies.Bulkhead(4) })
	}
}
