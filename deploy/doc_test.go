// Package deploy_test runs the alert rules and the dashboard's queries on a real Prometheus. Its
// tests carry the build tag prometheus.
package deploy_test
