// Package executor runs jobs through a chain of middleware, and decides which start, which wait
// and which are refused. Given a size, it is the pool of Java's ThreadPoolExecutor. Given none, it
// finds its own limits. It depends on no other module.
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
// [Schedule] runs one later. A job submitted with a task's context inherits its [Priority] and
// [Tenant], and one of Do or Call also [Sheddable].
//
// # With no size
//
// Jobs of Do and Call start at once, up to the ceiling of [WithCeiling]. A job name has a
// [ConcurrencyLimit] only while its work is congested, and all names share one while the processors
// are short. The futures and groups of such a job run apart from other jobs', at least 16 at a time.
// Everything else runs on GOMAXPROCS Workers.
//
// # A job's way
//
//	submit -> Admit hooks -> placement -> (queue) -> Worker -> Around chain -> task
//	                             |                                              |
//	                      rejection policy ----> Recover, Done hooks <----------+
//
// For a job that needs a Worker, placement takes the first rule that fits:
//
//  1. With fewer than core Workers, or none, one is started for the job.
//  2. An idle Worker takes it, the most recently idle first.
//  3. If the queue has room, it is queued.
//  4. With fewer than max Workers, one is started for it. [WithEagerGrowth] swaps 3 and 4.
//  5. A [Sheddable] job may give up its slot; otherwise the [RejectionPolicy] decides.
//
// A job that may not run yet, because the executor is paused or its [SerialKey] is busy, can only
// queue. The queue serves the highest priority, then the tenant with fewest jobs running. While
// others wait, it refuses a job whose deadline is nearer than its name's jobs take.
//
// # Waiting
//
// A Worker is for work. A task in [Park] lets any job have its Worker. A task that waits on its own
// executor, with the context it was given (Do, Future.Wait, a group, a blocked submission), lends
// its Worker to the work that it waits for, one job at a time. That work runs on another goroutine,
// unless it is a Do or the task is on a goroutine of [WithWorkerFactory].
//
// A blocked submission that lends waits for its job to end, for at most a second. One that cannot
// lend, because its submitter holds the serial key or is 64 loans deep, is queued beyond the
// capacity. Past max + 1,024 such jobs it gets [ErrWouldDeadlock].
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
//     A waiting task holds none, and more than max tasks can run in three cases: a task hands its
//     context to a goroutine that waits, and so counts as waiting; a job that wants its Worker back
//     goes on after a second in which none is freed; and a wait whose context ends goes on beside
//     the job that has its Worker.
//  3. No idle waiting. No runnable job stays queued while a Worker is idle. Only higher priorities
//     can starve a job or a blocked submitter.
//  4. Do owns its task. After Do returns, the task is not running and never will.
//  5. Nothing vanishes silently. What no caller will see, and every panic in a task or a hook, goes
//     to the error handler.
//  6. Hooks are balanced, and run outside the executor's lock. A panicking hook never costs a
//     Worker or another layer its Done.
//  7. No leaks. There is no goroutine before the first job or after termination. A finished job's
//     closure and context can be collected at once, a cancelled job frees its queue slot at once,
//     and memory follows use, not capacity. (Queued jobs of Submit that are cancelled together
//     share one watch, which keeps the first one's context until the last has left the queue.)
//  8. The counts add up: see [Stats].
//  9. Nesting cannot deadlock, if a task waits on its executor with the context it was given. The
//     wait keeps its deadline, except on a goroutine of a Worker factory. A group's own tasks may
//     call [Group.Go]. Waiting on one's own serial key is [ErrWouldDeadlock].
//  10. Testable. Everything works inside a testing/synctest bubble, and the package has no
//     changeable state of its own.
package executor
