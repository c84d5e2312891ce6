package main

import (
	"context"
	"sync"

	"github.com/penstock-go/penstock/executor"
)

// lastKnown answers a job that fails, or that any layer refuses, with the latest good T of its name
// and tenant. It keeps one value for each, so it suits a known set of them.
func lastKnown[T any]() executor.Middleware {
	type key struct{ name, tenant string }
	var values sync.Map
	return executor.Middleware{
		Name: "last_known",
		Recover: func(_ context.Context, job executor.Job, err error) error {
			stored, _ := values.Load(key{job.Name, job.Tenant})
			if value, ok := stored.(T); ok && executor.Answer(job, value) {
				return nil
			}
			return err
		},
		Done: func(_ context.Context, job executor.Job, result executor.Result) {
			if value, ok := executor.ValueOf[T](job); ok && result.Err == nil && result.AnsweredBy == "" {
				values.Store(key{job.Name, job.Tenant}, value)
			}
		},
	}
}
