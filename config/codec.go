package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// off is the word that switches off a policy of the entry "*".
const off = "off"

// A codec reads one kind of setting from a value, checks it, and writes it back.
type codec[T any] struct {
	read  func(place) T
	write func(T) value
}

// scalar is the codec of a text that parse accepts. wanted describes such a text.
func scalar[T any](as kind, wanted string, parse func(string) (T, bool)) codec[T] {
	return codec[T]{
		read: func(p place) T {
			setting, ok := parse(p.text)
			if !ok || p.kind != text && p.kind != number {
				p.want(wanted)
			}
			return setting
		},
		write: func(setting T) value { return value{kind: as, text: fmt.Sprint(setting)} },
	}
}

func whole(least, most int, hint string) codec[int] {
	return scalar(number, fmt.Sprintf("a whole number from %d to %d%s", least, most, hint), func(s string) (int, bool) {
		n, err := strconv.Atoi(strings.TrimSuffix(s, ".0")) // but 1.000 may mean a thousand
		return n, err == nil && least <= n && n <= most
	})
}

func positive(most float64, hint string) codec[float64] {
	return scalar(number, fmt.Sprintf("a number above 0 and at most %.0f%s", most, hint), func(s string) (float64, bool) {
		n, err := strconv.ParseFloat(s, 64)
		return n, err == nil && 0 < n && n <= most
	})
}

func duration(hint string) codec[time.Duration] {
	return scalar(text, "a duration above zero with a unit, such as 500ms, 2s or 1m30s"+hint, func(s string) (time.Duration, bool) {
		d, err := time.ParseDuration(s)
		return d, err == nil && d > 0
	})
}

// isOff accepts false too, which is what YAML 1.1 tools turn off into.
func isOff(s string) bool { return strings.EqualFold(s, off) || strings.EqualFold(s, "false") }

// optional tells a zero that was written from one that was left out.
func optional[T any](c codec[T]) codec[*T] {
	return codec[*T]{
		read:  func(p place) *T { return new(c.read(p)) },
		write: func(setting *T) value { return c.write(*setting) },
	}
}

// orOff reads the word off as the given setting. An empty value could mean off or the defaults.
func orOff[T any](c codec[T], switchedOff T, isSwitchedOff func(T) bool) codec[*T] {
	return optional(codec[T]{
		read: func(p place) T {
			if p.kind == empty {
				p.fail("it has no value; give it one, or remove the key")
			} else if !isOff(p.text) {
				return c.read(p)
			}
			return switchedOff
		},
		write: func(setting T) value {
			if isSwitchedOff(setting) {
				return value{kind: text, text: off}
			}
			return c.write(setting)
		},
	})
}

func zeroIsOff[T int | float64 | time.Duration](c codec[T]) codec[*T] {
	return orOff(c, 0, func(setting T) bool { return setting == 0 })
}

// A field ties a key of the file to a field of a struct.
type field struct {
	key   string
	read  func(place)
	write func() value // empty if the field is not set
}

func bind[T comparable](key string, setting *T, c codec[T]) field {
	return field{key, func(p place) { *setting = c.read(p) }, func() value {
		if *setting == *new(T) {
			return value{}
		}
		return c.write(*setting)
	}}
}

// bindEntries binds a map whose keys are job names or tenants.
func bindEntries[T any](key string, entries *map[string]T, c codec[T]) field {
	read := func(p place) {
		p.each(`"*"`, func(name string, entry place) {
			if len(name) > executor.MaxLabelLength {
				entry.fail("the name has %d bytes; the limit is %d", len(name), executor.MaxLabelLength)
			}
			if *entries == nil {
				*entries = make(map[string]T, len(p.keys))
			}
			(*entries)[name] = c.read(entry)
		})
	}
	return field{key, read, func() value {
		if len(*entries) == 0 {
			return value{}
		}
		v := value{kind: mapping, keys: make(map[string]value, len(*entries))}
		for name, entry := range *entries {
			v.keys[name] = c.write(entry)
		}
		return v
	}}
}

// section is the codec of a struct with the given fields.
func section[T any](example string, fieldsOf func(*T) []field) codec[T] {
	read := func(p place) (setting T) {
		fields := fieldsOf(&setting)
		p.each(example, func(key string, child place) {
			if i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); i >= 0 {
				fields[i].read(child)
			} else {
				child.fail("unknown key; the keys here are %s", keysOf(fields))
			}
		})
		return setting
	}
	return codec[T]{read, func(setting T) value {
		v := value{kind: mapping, keys: map[string]value{}}
		for _, f := range fieldsOf(&setting) {
			if child := f.write(); child.kind != empty {
				v.keys[f.key] = child
			}
		}
		return v
	}}
}

func keysOf(fields []field) string {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.key
	}
	return strings.Join(keys, ", ")
}
