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
	middlewareKey = attribute.Key("penstock.middleware.name")
	gaugeNameKey  = attribute.Key("penstock.gauge.name")
	gaugeKeyKey   = attribute.Key("penstock.gauge.key")
)
