// Package executor runs jobs on a bounded pool of Workers, through a chain of middleware. It is
// the pool of Java's ThreadPoolExecutor, made for Go, and imports only the standard library.
//
// # Ways in
//
//	Call      Runs on                  The caller's context          Result
//	Execute   a Worker's goroutine     limits admission only         to the error handler
//	Submit    a Worker's goroutine     cancels the job               in a Future
//	Do, Call  the caller's goroutine   cancels the job               returned
//
// All keep the context's values, and refuse one that is already done. A task's context is
// cancelled when its job ends. [Group], [All], [Any] and [Map] run many jobs together, and a
// [Schedule] runs one later.
//
// # A job's way
//
//	submit -> Admit hooks -> placement -> (queue) -> Worker -> Around chain -> task
//	                             |                                              |
//	                      rejection policy ---------> Done hooks <--------------+
//
// Placement takes the first rule that fits:
//
//  1. With fewer than core Workers, or none, one is started for the job.
//  2. An idle Worker takes it, the most recently idle first.
//  3. If the queue has room, it is queued.
//  4. With fewer than max Workers, one is started for it. [WithEagerGrowth] swaps 3 and 4.
//  5. A [Sheddable] job may give up its slot; otherwise the [RejectionPolicy] decides.
//
// A job that may not run yet, because the executor is paused or its [SerialKey] is busy, can only
// queue.
//
// # States
//
//	Running -> ShuttingDown -> Stopping -> Tidying -> Terminated
//
// Shutdown leads to ShuttingDown, and ShutdownNow to Stopping. From either, the executor goes on
// to Tidying when its last job has ended and its last Worker has left.
//
// # Guarantees
//
//  1. One ending. Every job ends once, with one [Outcome]. No waiter is left hanging, whether the
//     job is refused, evicted, shed, cancelled, drained, panics or calls runtime.Goexit.
//  2. Exact limits. At most max jobs hold Workers. A runnable job is saturated only when max
//     Workers are taken and the queue is full. Its Worker is free before its waiter is released.
//  3. No idle waiting. No runnable job stays queued while a Worker is idle. Only higher priorities
//     can starve a job or a blocked submitter.
//  4. Do owns its task. After Do returns, the task is not running and never will.
//  5. Nothing vanishes silently. What no caller will see, and every panic in a task or a hook, goes
//     to the error handler.
//  6. Hooks are balanced, and run outside the executor's lock. A panicking hook never costs a
//     Worker or another layer its Done.
//  7. No leaks. There is no goroutine before the first job or after termination. A finished job's
//     closure and context can be collected at once, a cancelled job frees its queue slot at once,
//     and memory follows use, not capacity.
//  8. The counts add up: see [Stats].
//  9. Nesting cannot deadlock. A task that waits on its own executor, using the context it was
//     given (Do, Future.Wait, a group, a blocked submission), lends its Worker to the work it waits
//     for. That work runs inline, one job at a time, and the loan is void once the task returns.
//     Waiting on one's own serial key is [ErrWouldDeadlock]. [Group.Go] takes no context, so it
//     lends only the Worker of the task that made the group.
//  10. Testable. Everything works inside a testing/synctest bubble, and the package has no
//     changeable state of its own.
package executor
