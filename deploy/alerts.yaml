# Prometheus alert rules for otelexec, otelsetup and natsexec. The thresholds are a start.
#
# A job that ran is in the run histogram, and one that never did is in the errors. "or" joins such
# series, since their labels differ.
groups:
  - name: penstock
    rules:
      # A job over its quota, or stopped by a breaker, is no sign of overload and counts on neither
      # side. A job whose caller gave up in the queue is.
      - alert: JobsRefused
        expr: |
          sum by (job, penstock_executor_name, penstock_job_name) (
            rate(penstock_job_errors_total{penstock_job_outcome=~"rejected|dropped|canceled", penstock_job_over_quota!="true", error_type!="circuit_open"}[5m]))
          / sum by (job, penstock_executor_name, penstock_job_name) (
            rate(penstock_job_errors_total{penstock_job_outcome=~"rejected|dropped|canceled", penstock_job_over_quota!="true", error_type!="circuit_open"}[5m])
            or rate(penstock_job_run_duration_seconds_count[5m]))
          > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of "{{ $labels.penstock_job_name }}" jobs on {{ $labels.penstock_executor_name }} are refused, shed or given up in the queue.'

      # A client's bad request and a caller's cancellation are not failures. A missed deadline is.
      - alert: JobsFailing
        expr: |
          sum by (job, penstock_executor_name, penstock_job_name) (
            rate(penstock_job_errors_total{penstock_job_outcome=~"failed|panicked", penstock_job_blamed!~"caller|client"}[5m])
            or rate(penstock_job_errors_total{penstock_job_outcome="failed", penstock_job_blamed="caller", error_type!="canceled"}[5m]))
          / sum by (job, penstock_executor_name, penstock_job_name) (rate(penstock_job_run_duration_seconds_count[5m]))
          > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of "{{ $labels.penstock_job_name }}" jobs on {{ $labels.penstock_executor_name }} fail.'

      - alert: JobsWaitLong
        expr: |
          histogram_quantile(0.99, sum by (le, job, penstock_executor_name, penstock_job_name) (
            rate(penstock_job_wait_duration_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'The slowest 1% of "{{ $labels.penstock_job_name }}" jobs on {{ $labels.penstock_executor_name }} wait {{ $value | humanizeDuration }} to start.'

      - alert: QueueNearlyFull
        expr: penstock_job_queued / (penstock_queue_limit > 0) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The queue of {{ $labels.penstock_executor_name }} is {{ $value | humanizePercentage }} full.'

      - alert: ExecutorStuck
        expr: |
          penstock_job_queued > 0 unless ignoring (penstock_job_outcome)
          rate(penstock_job_ended_total{penstock_job_outcome=~"succeeded|failed|panicked"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value }} jobs wait on {{ $labels.penstock_executor_name }}, and none finishes.'

      - alert: JobPanicked
        expr: increase(penstock_job_ended_total{penstock_job_outcome="panicked"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'A job on {{ $labels.penstock_executor_name }} panicked. Its span has the stack.'

      # A breaker that flaps is closed now and then, so this asks for half of the time.
      - alert: BreakerNotClosed
        expr: avg_over_time((penstock_middleware_gauge{penstock_gauge_name="breaker.state"} > bool 0)[2m:15s]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The breaker "{{ $labels.penstock_gauge_key }}" on {{ $labels.penstock_executor_name }} is refusing jobs.'

      - alert: SpansLost
        expr: increase(penstock_span_lost_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Spans of {{ $labels.instance }} are not reaching the collector.'

      # Every process that has a queue open reports the same figures.
      - alert: DurableJobIsOld
        expr: max by (job, penstock_nats_queue) (penstock_nats_oldest_age_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The oldest job in the queue {{ $labels.penstock_nats_queue }} has waited {{ $value | humanizeDuration }}.'

      - alert: DeadLetters
        expr: max by (job, penstock_nats_queue) (penstock_nats_dead) > 0
        labels: {severity: warning}
        annotations:
          summary: 'The queue {{ $labels.penstock_nats_queue }} has {{ $value }} dead letters.'
