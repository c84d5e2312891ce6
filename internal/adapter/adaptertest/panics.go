package adaptertest

import "testing"

// Panics fails the test unless f panics with the text want.
func Panics(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() { Equal[any](t, "panic", recover(), want) }()
	f()
}
