package adapter

import (
	"hash/crc32"
	"sync/atomic"
)

// byRoute keeps a number for each route, in fixed memory however many hosts are called. Routes whose
// hashes collide share one.
type byRoute [1024]atomic.Int32

func (b *byRoute) of(route string) *atomic.Int32 {
	return &b[crc32.ChecksumIEEE([]byte(route))%uint32(len(b))]
}

// addWithin adds delta to n, and reports true, unless that would take n out of [least, most].
func addWithin(n *atomic.Int32, delta, least, most int32) bool {
	for {
		old := n.Load()
		if old+delta < least || old+delta > most {
			return false
		}
		if n.CompareAndSwap(old, old+delta) {
			return true
		}
	}
}
