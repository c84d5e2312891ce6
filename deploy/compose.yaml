# Jaeger with its UI, for development: loopback only, traces in memory.
#
#   docker compose -f deploy/compose.yaml up
#
# Then set OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318, and open http://localhost:16686.
# The project's tests do not run this file. They build the same version of Jaeger from source.
name: penstock
services:
  jaeger:
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.12.0
    ports:
      - 127.0.0.1:16686:16686 # UI and query API
      - 127.0.0.1:4317:4317   # OTLP over gRPC
      - 127.0.0.1:4318:4318   # OTLP over HTTP
