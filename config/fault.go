package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// maxFaults is how many faults one error lists.
const maxFaults = 10

// A fault is something wrong with one key.
type fault struct {
	line       int // 0 if not known
	key, cause string
}

func (f fault) Error() string {
	message := f.cause
	if f.key != "" {
		message = f.key + ": " + message
	}
	if f.line > 0 {
		message = fmt.Sprintf("line %d: %s", f.line, message)
	}
	return "settings: " + message
}

// joinFaults returns the first faults in the order of the file, or nil.
func joinFaults(faults []fault) error {
	slices.SortFunc(faults, func(a, b fault) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.key, b.key)) })
	var errs []error
	for _, f := range faults[:min(len(faults), maxFaults)] {
		errs = append(errs, f)
	}
	if more := len(faults) - maxFaults; more > 0 {
		errs = append(errs, fault{cause: fmt.Sprintf("and %d more", more)})
	}
	return errors.Join(errs...)
}

var plainKey = regexp.MustCompile(`^[\w-]{1,80}$`)

// pathOf names a key inside another, as in jobs."POST /orders".timeout.
func pathOf(parent, key string) string {
	if !plainKey.MatchString(key) {
		key = fmt.Sprintf("%.80q", key)
	}
	if parent == "" {
		return key
	}
	return parent + "." + key
}

// A place is a value that is being read, and where its faults go.
type place struct {
	value
	path  string
	found *[]fault
}

func (p place) fail(format string, args ...any) {
	*p.found = append(*p.found, fault{p.line, p.path, fmt.Sprintf(format, args...)})
}

func (p place) want(what string) { p.fail("%v is not %s", p.value, what) }

// at returns the place of one of p's keys.
func (p place) at(key string) place {
	child := place{p.keys[key], pathOf(p.path, key), p.found}
	child.line = cmp.Or(child.line, p.line)
	return child
}

// each visits p's keys. An empty value has none.
func (p place) each(example string, visit func(key string, child place)) {
	if p.kind != mapping && p.kind != empty {
		p.want("a set of keys, such as " + example)
	}
	for _, f := range p.faults {
		*p.found = append(*p.found, fault{f.line, pathOf(p.path, f.key), f.cause})
	}
	for key := range p.keys {
		visit(key, p.at(key))
	}
}
