package debugexec

import (
	"runtime"
	"sync"
	"weak"

	"github.com/penstock-go/penstock/executor"
)

// All the handlers of an executor share one recorder, so a program may call Handler for each
// request. The executor keeps its recorder alive, and this map keeps neither.
var (
	recordersMu sync.Mutex
	recorders   = map[weak.Pointer[executor.Executor]]weak.Pointer[recorder]{}
)

func recorderOf(e *executor.Executor) *recorder {
	recordersMu.Lock()
	defer recordersMu.Unlock()
	key := weak.Make(e)
	r := recorders[key].Value()
	if r == nil {
		r = newRecorder(e)
		recorders[key] = weak.Make(r)
		runtime.AddCleanup(e, forgetRecorder, key)
	}
	return r
}

func forgetRecorder(key weak.Pointer[executor.Executor]) {
	recordersMu.Lock()
	defer recordersMu.Unlock()
	delete(recorders, key)
}
