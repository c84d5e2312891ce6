package debugexec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

type tally[T any] interface {
	*T
	add(*T)
	weight() uint64
}

// A table keeps a tally for each of a bounded number of keys, and one for all the others.
type table[T any, P tally[T]] struct {
	rows   map[string]P
	others T
}

// keyOf keeps just enough of a label for clip to see whether it was too long.
func keyOf(label string) string { return label[:min(len(label), maxLabelBytes+1)] }

// row returns key's tally, or that of the others if key is new and there are limit keys already.
func (t *table[T, P]) row(key string, limit int) P {
	key = keyOf(key)
	if row, ok := t.rows[key]; ok {
		return row
	}
	if len(t.rows) >= limit {
		return &t.others
	}
	if t.rows == nil {
		t.rows = map[string]P{}
	}
	row := P(new(T))
	t.rows[strings.Clone(key)] = row // the key may be part of something large
	return row
}

// add adds other's tallies, and then keeps the limit heaviest keys.
func (t *table[T, P]) add(other *table[T, P], limit int) {
	P(&t.others).add(&other.others)
	for key, row := range other.rows {
		if row.weight() > 0 {
			t.row(key, limit+len(other.rows)).add(row)
		}
	}
	t.trim(limit)
}

func (t *table[T, P]) trim(limit int) {
	if len(t.rows) <= limit {
		return
	}
	for _, key := range t.ranked(P.weight)[limit:] {
		P(&t.others).add(t.rows[key])
		delete(t.rows, key)
	}
}

// reset sets every tally to zero. The limit heaviest keys keep their rows, so that a flood of new
// keys cannot crowd them out: the method is known as sample and hold.
func (t *table[T, P]) reset(limit int) {
	maps.DeleteFunc(t.rows, func(_ string, row P) bool { return row.weight() == 0 })
	t.trim(limit)
	var zero T
	for _, row := range t.rows {
		*row = zero
	}
	t.others = zero
}

// ranked returns the keys whose score is not zero, the highest first.
func (t *table[T, P]) ranked(score func(P) uint64) []string {
	type entry struct {
		key   string
		score uint64
	}
	entries := make([]entry, 0, len(t.rows))
	for key, row := range t.rows {
		if s := score(row); s > 0 {
			entries = append(entries, entry{key, s})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.key, b.key)) })
	return viewAll(entries, func(e entry) string { return e.key })
}

func (t *table[T, P]) total() P {
	sum := t.others
	for _, row := range t.rows {
		P(&sum).add(row)
	}
	return &sum
}
