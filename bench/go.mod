module github.com/penstock-go/penstock/bench

go 1.26.0

require github.com/penstock-go/penstock v0.0.0

require (
	github.com/alitto/pond/v2 v2.7.1 // indirect
	github.com/bytedance/gopkg v0.2.0 // indirect
	github.com/failsafe-go/failsafe-go v0.9.8 // indirect
	github.com/panjf2000/ants/v2 v2.12.1 // indirect
	github.com/sourcegraph/conc v0.3.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
)

replace github.com/penstock-go/penstock => ../
