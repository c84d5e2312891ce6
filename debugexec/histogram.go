package debugexec

import (
	"math"
	"math/bits"
	"time"
)

const (
	unitBits  = 13 // the narrowest bucket is 2¹³ ns, or 8 µs
	rangeBits = 42 // the last one takes all beyond 2⁴² ns, or 73 minutes
	splitBits = 3  // each doubling is split in eight, so a bucket's middle is within 6% of its edges

	buckets = (rangeBits - unitBits - splitBits + 1) << splitBits
)

// A histogram counts durations in buckets that widen as the durations grow.
type histogram struct {
	counts  [buckets]uint32
	count   uint64
	longest time.Duration
}

func (h *histogram) record(d time.Duration) {
	units := uint64(max(d, 0)) >> unitBits
	shift := max(bits.Len64(units)-splitBits-1, 0)
	h.counts[min(shift<<splitBits+int(units>>shift), buckets-1)]++
	h.count++
	h.longest = max(h.longest, d)
}

func (h *histogram) add(other *histogram) {
	for i, n := range &other.counts {
		h.counts[i] += n
	}
	h.count += other.count
	h.longest = max(h.longest, other.longest)
}

// quantile returns the duration that the share q of those recorded did not exceed, or 0 if there are none.
func (h *histogram) quantile(q float64) time.Duration {
	rank, seen := uint64(math.Ceil(q*float64(h.count))), uint64(0)
	for i, n := range h.counts[:buckets-1] {
		if seen += uint64(n); seen >= rank {
			return min((lowerEdge(i)+lowerEdge(i+1))/2, h.longest)
		}
	}
	return h.longest
}

func lowerEdge(bucket int) time.Duration {
	shift := max(bucket>>splitBits-1, 0)
	return time.Duration(bucket-shift<<splitBits) << (shift + unitBits)
}
