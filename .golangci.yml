version: "2"
run:
  allow-parallel-runners: true
  build-tags: [jaeger, prometheus, release]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: indent-error-flow
        - name: superfluous-else
        - name: unused-parameter
        - name: error-strings
        - name: receiver-naming
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/penstock-go/penstock]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
