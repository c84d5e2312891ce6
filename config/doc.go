// Package config builds an executor from a settings file, and changes it while jobs run.
//
//	name: api
//	workers: 32            # leave out to have no size
//	queue: 200
//	jobs:                  # by job name; an entry adds to "*"
//	  "*":
//	    timeout: 2s
//	  POST /orders:
//	    timeout: 5s
//	    priority: 1
//	  GET /report:
//	    bulkhead: 4
//	  charge card:
//	    retry: {attempts: 3}
//	    breaker: {failure_rate: 0.5}   # force: open or closed, to overrule it
//	tenants:
//	  "*": {rate: 100, burst: 20}
//	  acme: {rate: 1000}
//
// [Parse] reads such a file, [New] makes the pool, and [Pool.Apply] changes it. The fields of
// [Settings] list every key. The policies themselves are those of package policies.
package config
