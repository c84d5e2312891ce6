package hooks

import (
	"slices"

	"github.com/penstock-go/penstock/executor"
)

// Chain makes one layer of several. The first is outermost.
func Chain(layers ...executor.Middleware) executor.Middleware {
	return executor.Middleware{Name: "chain", Layers: slices.Clone(layers)}
}

// When applies layer only to the jobs that match. It asks once for each job, at submission.
func When(matches func(executor.Job) bool, layer executor.Middleware) executor.Middleware {
	const name = "when"
	if matches == nil {
		return invalid(name, errNilFunction)
	}
	return executor.Middleware{Name: name, If: matches, Layers: []executor.Middleware{layer}}
}
