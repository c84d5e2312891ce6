package otelexec

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/penstock-go/penstock/internal/telemetry"
)

// A cache builds a value for each of the first keys that it is asked for, and refuses the rest.
// It is copied on write, so reading takes no lock, and neither does a flood of new keys.
type cache[K comparable, V any] struct {
	limit int
	build func(K) V

	mu      sync.Mutex // held to replace entries
	entries atomic.Pointer[map[K]V]
}

func newCache[K comparable, V any](limit int, build func(K) V) *cache[K, V] {
	c := &cache[K, V]{limit: limit, build: build}
	c.entries.Store(&map[K]V{})
	return c
}

func (c *cache[K, V]) get(key K) (V, bool) {
	if value, ok, settled := c.find(key); settled {
		return value, ok
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok, settled := c.find(key); settled {
		return value, ok
	}
	grown := maps.Clone(*c.entries.Load())
	grown[key] = c.build(key)
	c.entries.Store(&grown)
	return grown[key], true
}

// find is settled if the key is there, or never will be.
func (c *cache[K, V]) find(key K) (value V, ok, settled bool) {
	entries := *c.entries.Load()
	value, ok = entries[key]
	return value, ok, ok || len(entries) >= c.limit
}

// A labelCache has a value for each of the first labels, and one that all later labels share.
type labelCache[V any] struct {
	first *cache[string, V]
	other V
}

func newLabelCache[V any](limit int, build func(label string) V) *labelCache[V] {
	return &labelCache[V]{newCache(limit, build), build(telemetry.Other)}
}

func (c *labelCache[V]) get(text string) V {
	// Text that is a key as it stands needs no clipping, which would read all of it.
	value, ok, _ := c.first.find(text)
	if !ok {
		value, ok = c.first.get(telemetry.Label(text))
	}
	if !ok {
		return c.other
	}
	return value
}
