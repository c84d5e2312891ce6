package main

import (
	"fmt"
	"sync/atomic"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

// pageSection shows what the live page adds to a job. It must not grow with names, tenants or callers.
func pageSection() section {
	s := section{title: "The live page, through Do"}
	for _, size := range []struct{ labels, callers int }{{10, 1}, {100, 1}, {1000, 1}, {10_000, 1}, {10, 10}, {10, 100}} {
		s.rows = append(s.rows, row{
			fmt.Sprintf("page, names and tenants: %d, callers: %d", size.labels, size.callers), "flat",
			shape{callers: size.callers, workers: 100, queue: 1024},
			[]contender{
				{"Penstock", ours, labelled(size.labels, func(e *executor.Executor) { debugexec.Handler(e) })},
				{"no page (floor)", floor, labelled(size.labels, func(*executor.Executor) {})},
			},
		})
	}
	return s
}

// labelled gives the jobs each of n names and tenants in turn.
func labelled(n int, mount func(*executor.Executor)) func(*workload) runner {
	return func(w *workload) runner {
		e, task := w.executor(), executor.Task(w.task)
		mount(e)
		options := make([][]executor.TaskOption, n)
		for i := range options {
			options[i] = []executor.TaskOption{executor.Named(fmt.Sprint("job ", i)), executor.Tenant(fmt.Sprint("tenant ", i))}
		}
		var turn atomic.Uint64
		return w.calls(func() error { return e.Do(w.ctx, task, options[turn.Add(1)%uint64(n)]...) })
	}
}
