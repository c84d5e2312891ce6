package otelexec

import "go.opentelemetry.io/otel/attribute"

const (
	executorKey   = attribute.Key("penstock.executor.name")
	stateKey      = attribute.Key("penstock.executor.state")
	jobKey        = attribute.Key("penstock.job.name")
	outcomeKey    = attribute.Key("penstock.job.outcome")
	tenantKey     = attribute.Key("penstock.job.tenant")
	priorityKey   = attribute.Key("penstock.job.priority")
	attemptsKey   = attribute.Key("penstock.job.attempts")
	blamedKey     = attribute.Key("penstock.job.blamed")
	overQuotaKey  = attribute.Key("penstock.job.over_quota")
	answeredByKey = attribute.Key("penstock.job.answered_by")
	parkedKey     = attribute.Key("penstock.job.parked_seconds")
	reasonKey     = attribute.Key("penstock.limit.reason")
	middlewareKey = attribute.Key("penstock.middleware.name")
	gaugeNameKey  = attribute.Key("penstock.gauge.name")
	gaugeKeyKey   = attribute.Key("penstock.gauge.key")
)
