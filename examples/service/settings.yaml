# The shop's settings. They name no size: the pool finds a limit for each route when it needs one.
name: api
jobs:
  "*":
    timeout: 2s
  POST /orders:
    timeout: 5s
    priority: 1
  GET /report:
    timeout: 1m
  charge card:
    breaker: {failure_rate: 0.5, min_calls: 5} # add "force: open" to stop taking payments
  send receipt:
    retry: {attempts: 5}
tenants:
  trial: {rate: 1, burst: 2}
