// Package otelexec reports an executor's work to OpenTelemetry.
//
// Put the layer first, so that it sees what the layers after it refuse, and they see its span. The
// package uses only the OpenTelemetry API. The sub-package otelsetup sets up the SDK.
//
// # Spans
//
// Each job has one span, a child of its submitter's, from admission to its ending. Jobs that are
// refused or dropped have one too, unless the executor has shut down and has no work left. A job
// that waited a millisecond or more has a child span named "queued". A panic adds an exception
// event with its stack.
//
// Attributes are set when the job ends, so a sampler sees only the span's name, and the priority and
// tenant are as the layers left them. Payloads and serial keys are never recorded.
//
// error.type is the first of these that applies:
//   - canceled, if the caller cancelled the job;
//   - the result of a method ErrorType() string on the error, or on one that it wraps;
//   - deadline_exceeded or canceled, for the context's errors;
//   - the error's Go type, such as *fs.PathError, under any wrapping by fmt or [executor.Permanent];
//   - _OTHER, as for errors.New.
//
// # Metrics
//
// These are recorded as each job ends, with its span as their exemplar. The histograms are in seconds,
// with 18 bounds from 100 µs to 5 minutes.
//
//	penstock.job.wait.duration  jobs that ran or waited; instant refusals and answers are left out
//	penstock.job.run.duration   jobs that ran, with all their attempts
//	penstock.job.park.duration  jobs that parked; part of the time run
//	penstock.job.errors         jobs that did not succeed
//	penstock.job.answered       jobs that a layer answered
//	penstock.tenant.jobs        jobs with a tenant, given [WithTenantCounters]
//
// These are read from Stats, Limits and Gauges at each collection, and cost a job nothing.
//
//	penstock.job.submitted, .ended
//	penstock.job.active, .parked, .queued, .blocked
//	penstock.worker.count, .largest, .core, .limit
//	penstock.queue.limit        absent if the queue is unbounded
//	penstock.executor.status    1 for the current penstock.executor.state
//	penstock.executor.paused
//	penstock.middleware.gauge   by penstock.middleware.name, penstock.gauge.name and penstock.gauge.key
//
// The number of series is bounded for each executor. The first names, keys and tenants to appear
// keep their places for its life. Past 2,000 series of one metric, over all executors, the SDK adds
// up the rest in one overflow series.
package otelexec
