// Package natsexec feeds executors from NATS JetStream, so that background jobs survive a crash
// and spread over many processes.
//
// [Open] names a queue, [Queue.Publish] stores a job in it, and [Queue.Consume] runs its jobs
// through an executor's whole chain. A job is a plain NATS message, so any language can produce one:
//
//	penstock.QUEUE.jobs.NAME   the subject; the body is the payload
//	Penstock-Version: 1        optional, as are Nats-Msg-Id, Penstock-Priority, Penstock-Tenant,
//	                           traceparent, tracestate and baggage
//
// Delivery is at least once and in no fixed order: write handlers that can run twice. The server must
// be version 2.9 or later.
//
// # What becomes of a job
//
//	It succeeds                              acknowledged
//	It fails or panics                       redelivered with backoff; dead after too many failures
//	Its handler hangs                        the same
//	Its error is executor.Permanent          dead
//	Its message cannot be read               dead
//	Its process keeps dying while it runs    dead
//	executor.Blamed blames nobody for it     redelivered with backoff, and not counted
//	A pause or a shutdown gets in its way    redelivered at once, and not counted
//
// The attempts of a Retry layer are one delivery, and so one failure. A handler hangs if it has not
// returned one ack wait after its context ended. It keeps its Worker, while its job goes back.
//
// The jobs that were running in two crashes in a row take turns. After a third, a job runs alone:
// the consumers on its connection start no other job until it ends, and it first waits up to a minute
// for those that are running. If the process dies again, that job is dead.
//
// # How much a process takes
//
// Consume fetches one job for each free Worker. It never fills the executor's queue to make the pool
// grow, so for more than the core size use Fixed, Cached or WithEagerGrowth. While jobs end within
// 50 ms it fetches ahead, up to 1,024 jobs, about 16 MiB, and the capacity of the executor's queue. A
// job that has waited a second for a Worker is handed back. An executor that refuses jobs is offered
// at most 500 a second. Queues that share an executor get no fair share of it.
//
// # Dead letters
//
// A dead job is copied to the subject penstock.QUEUE.dead before it is removed. Until that succeeds
// it stays in the queue, and does not run. The letter has the job's body, its headers except those
// that begin with "Nats-", and these:
//
//	Penstock-Dead-Reason      failures, permanent, unreadable or crashes
//	Penstock-Dead-Error       the last error, as one line of up to 1,024 bytes
//	Penstock-Dead-Failures    how often the job failed
//	Penstock-Dead-Subject     the job's subject
//	Penstock-Dead-Id          its ID, if it had one
//	Penstock-Dead-Oversized   only if these headers do not fit beside the job: the sequence number, in
//	                          the same stream, of a message on penstock.QUEUE.oversized that holds it
//
// # Traces
//
// The spans follow OpenTelemetry's messaging conventions. Each delivery is a consumer span, which is a
// child of the producer's span and linked to it. A name without a handler never reaches the executor,
// and its span is "process penstock.QUEUE.jobs.{name}". So a producer cannot invent span names.
package natsexec
