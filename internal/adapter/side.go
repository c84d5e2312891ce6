package adapter

import (
	"fmt"

	"github.com/penstock-go/penstock/executor"
)

// A Side is one end of a call.
type Side int

// The sides.
const (
	Server Side = iota
	Client
)

// Usage notes the options that only one side can use.
type Usage struct{ only [2]string }

// Only notes that the named option is for side alone.
func (u *Usage) Only(side Side, option string) { u.only[side] = option }

// MustSuit panics if a wrapper is built without an executor, or with an option of the other side.
// Either would otherwise show only at the first call, or never.
func (u *Usage) MustSuit(side Side, e *executor.Executor, pkg string) {
	if e == nil {
		panic(pkg + ": the executor is nil")
	}
	other, names := 1-side, [...]string{Server: "server", Client: "client"}
	if option := u.only[other]; option != "" {
		panic(fmt.Sprintf("%s: %s is an option for a %s, and was given to a %s", pkg, option, names[other], names[side]))
	}
}
