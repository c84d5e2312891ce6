// Package hooks turns plain functions into [executor.Middleware], and has ready-made layers for
// watching jobs.
//
//   - [BeforeExecute], [AfterExecute] and [Terminated] are the hooks of Java's ThreadPoolExecutor.
//     [Rejected] sees the jobs that were refused or dropped.
//   - [Chain] and [When] combine layers.
//   - [Log] writes a line for each job, [ProfileLabels] names jobs in pprof, and [Watchdog] reports
//     those that run too long.
//
// A bad argument, such as a nil function, is reported by [executor.New]. Any of these layers may
// be given to several executors.
package hooks
