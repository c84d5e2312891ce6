package hooks

import (
	"bytes"
	"runtime"
	"strings"
)

// maxDump bounds the text of all goroutines' stacks, as in runtime/pprof.
const maxDump = 64 << 20

// currentGoroutine returns the id that this goroutine has in a dump.
func currentGoroutine() string {
	var header [40]byte
	return goroutineOf(header[:runtime.Stack(header[:], false)])
}

// goroutineOf reads the id from a stack, which starts "goroutine 12 [running]:".
func goroutineOf(stack []byte) string {
	id, _, _ := strings.Cut(string(bytes.TrimPrefix(stack[:min(len(stack), 40)], []byte("goroutine "))), " ")
	return id
}

// allStacks returns the stack of each goroutine by its id. It stops the world while it reads them.
func allStacks() map[string][]byte {
	var dump []byte
	for size := min(1<<16+2048*runtime.NumGoroutine(), maxDump); ; size = min(2*size, maxDump) {
		dump = make([]byte, size)
		if dump = dump[:runtime.Stack(dump, true)]; len(dump) < size || size == maxDump {
			break
		}
	}
	stacks := make(map[string][]byte)
	for stack := range bytes.SplitSeq(dump, []byte("\n\n")) {
		stacks[goroutineOf(stack)] = stack
	}
	return stacks
}
