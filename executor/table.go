package executor

import "maps"

// A table is a map that gives its memory back as it empties. The zero value is empty.
type table[K comparable, V any] struct {
	entries map[K]*V
	peak    int
}

func (t *table[K, V]) get(key K) *V { return t.entries[key] }

func (t *table[K, V]) len() int { return len(t.entries) }

func (t *table[K, V]) put(key K, value *V) {
	if t.entries == nil {
		t.entries = map[K]*V{}
	}
	t.entries[key] = value
	t.peak = max(t.peak, len(t.entries))
}

func (t *table[K, V]) delete(key K) {
	delete(t.entries, key)
	if mostlyUnused(len(t.entries), t.peak) {
		t.entries, t.peak = maps.Collect(maps.All(t.entries)), len(t.entries)
	}
}

// mostlyUnused says whether a container is worth copying into a smaller one.
func mostlyUnused(used, allocated int) bool {
	return allocated > 64 && used < allocated/4
}
