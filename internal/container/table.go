package container

import "maps"

// A Table is a map that gives its memory back as it empties.
type Table[K comparable, V any] struct {
	entries map[K]*V
	peak    int

	// The latest entry found, since the next lookup is so often the same.
	lastKey K
	last    *V
}

// Len returns the number of entries.
func (t *Table[K, V]) Len() int { return len(t.entries) }

// Get returns the entry for key, or nil.
func (t *Table[K, V]) Get(key K) *V {
	if t.last == nil || t.lastKey != key {
		t.lastKey, t.last = key, t.entries[key]
	}
	return t.last
}

// Open returns the entry for key, and whether it had to be made.
func (t *Table[K, V]) Open(key K) (entry *V, made bool) {
	if entry = t.Get(key); entry != nil {
		return entry, false
	}
	if t.entries == nil {
		t.entries = map[K]*V{}
	}
	t.last = new(V)
	t.entries[key] = t.last
	t.peak = max(t.peak, len(t.entries))
	return t.last, true
}

// Delete removes the entry for key.
func (t *Table[K, V]) Delete(key K) {
	var none K
	delete(t.entries, key)
	if t.lastKey, t.last = none, nil; mostlyUnused(len(t.entries), t.peak) {
		t.entries, t.peak = maps.Collect(maps.All(t.entries)), len(t.entries)
	}
}

// keptEntries is how many entries a table may have and still keep one that is out of use.
const keptEntries = 8

// Release says that the entry for key is out of use, and as good as new. A small table keeps it, so
// that a key that comes and goes costs no allocation. Release reports whether it was deleted.
func (t *Table[K, V]) Release(key K) bool {
	if len(t.entries) <= keptEntries {
		return false
	}
	t.Delete(key)
	return true
}

// All yields the entries in no useful order.
func (t *Table[K, V]) All(yield func(K, *V) bool) { maps.All(t.entries)(yield) }

// mostlyUnused says whether a container is worth copying into a smaller one.
func mostlyUnused(used, allocated int) bool { return allocated > 64 && used < allocated/4 }
