// Package debugexec serves a live page for executors. It says what is wrong now and what was wrong
// in the last 15 minutes, with charts, figures for each job name and tenant, events, breakers and the
// longest-running jobs.
//
// The page is read-only and self-contained. It never shows payloads or the errors of jobs, but it
// does show names, tenants, serial keys and the text of events. Like net/http/pprof, it has no
// access control: mount it on a private port, or behind your own.
//
// # Cost and limits
//
// Each job is counted as it ends, and a timer takes a sample each second while the executor has
// jobs. An idle executor has no timer, and there is never a goroutine. For each executor it keeps:
//
//   - 15 minutes of samples;
//   - figures for the 100 names and 200 tenants with the most jobs, where a lost job weighs ten times
//     as much. If there are more, the rest are counted together, and a row may miss some of its jobs;
//   - the last 200 events, and 50 of one name, with their text cut at 500 bytes.
//
// It lists the 20 longest-running jobs and 250 gauges, of one name the 50 with the highest values.
// Findings count them all. Names, tenants and keys are cut at 200 bytes. Percentiles are within 7%,
// or 5 µs, up to an hour.
//
// # JSON
//
// The document has time, host, executors and started, which is when recording began, and so changes
// with a restart. Each executor has:
//
//	name, paused, sized  as the methods of the executor
//	state                in snake case, such as shutting_down
//	limits               core, max, queue (null if unbounded), keep_alive_seconds, core_timeout
//	workers, active, parked, queued, blocked, largest_workers, submitted
//	                     as in executor.Stats
//	outcomes             totals: succeeded, failed, panicked, rejected, dropped, canceled
//	jobs                 longest first: id, name, tenant, serial_key, priority, worker (0 for none),
//	                     elapsed_seconds (up to 0.1 too high)
//	gauges               layer, name, key, value (null if not finite), text
//	started              when its recording began
//	findings             level (bad, warn or past), title, text; a past one has from and to
//	last_10s, last_15m   seconds (the time covered), names, other_names (null if none),
//	                     busiest_tenants, most_refused_tenants
//	events               oldest first: time, name, key, text
//	history              oldest first, a sample for each second that was not idle: time, seconds,
//	                     workers, active, parked, queued, blocked, outcomes, wait_seconds, run_seconds
//	jobs_omitted, gauges_omitted, events_omitted
//	                     how many the limits left out
//
// A row of names has name, rate (jobs ended a second), outcomes, wait_seconds and run_seconds (each
// p50 and p99, or null), running, and limit (value, reason and shared, or null). A tenant has tenant,
// rate, outcomes and working_seconds. Jobs with no tenant are in neither list of tenants.
//
// The query since=TIME, in the form of RFC 3339, leaves out the history up to that time. The words of
// findings are for people, and may change.
package debugexec
