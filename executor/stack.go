package executor

import (
	"reflect"
	"runtime"
)

// onStack reports whether the calling goroutine is inside method, which must not be inlined. It is
// how Group.Go and Future.Cancel, which take no context, learn that a task is calling them.
func onStack[F func(*job) | func(*job) error](method F) bool {
	entry := reflect.ValueOf(method).Pointer()
	var frames [32]uintptr
	for skip := 2; ; skip += len(frames) {
		n := runtime.Callers(skip, frames[:])
		for _, pc := range frames[:n] {
			// Both methods are short, which spares looking up nearly every frame.
			if pc-entry < 1<<12 && runtime.FuncForPC(pc-1).Entry() == entry {
				return true
			}
		}
		if n < len(frames) {
			return false
		}
	}
}
