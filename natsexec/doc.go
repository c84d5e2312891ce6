// Package natsexec feeds executors from NATS JetStream, so that background jobs survive a crash
// and spread over many processes.
//
// [Open] names a queue, [Queue.Publish] stores a job in it, and [Queue.Consume] runs its jobs
// through an executor's whole chain. A job is a plain NATS message, so any language can produce one:
//
//	penstock.QUEUE.jobs.NAME   the subject; the body is the payload
//	Penstock-Version: 1        optional, as are Nats-Msg-Id, traceparent, tracestate and baggage
//
// Delivery is at least once and in no fixed order: write handlers that can run twice.
//
// # What becomes of a job
//
//	It succeeds                              acknowledged
//	It fails or panics                       redelivered with backoff; dead after too many failures
//	Its error is executor.Permanent          dead
//	Its message cannot be read               dead
//	Its process keeps dying while it runs    dead
//	Its error matches executor.ErrRejected   redelivered with backoff, and not counted
//	A pause or a shutdown gets in its way    redelivered at once, and not counted
//
// A dead job is copied to the subject penstock.QUEUE.dead, with the reason, before it is removed.
package natsexec
