package config

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v4"
)

// A value is a part of a settings file, with its aliases and merges resolved. Scalars stay text, so
// that a tenant named 007 is not the number 7.
type value struct {
	kind   kind
	line   int // of its key; 0 if not known
	text   string
	keys   map[string]value
	faults []fault // in its keys
}

type kind int

const (
	empty kind = iota
	text
	number // text that is written without quotes
	list
	mapping
)

// String describes the value for an error message.
func (v value) String() string {
	if v.kind == text || v.kind == number {
		return fmt.Sprintf("%.40q", v.text)
	}
	return map[kind]string{empty: "an empty value", list: "a list", mapping: "a set of keys"}[v.kind]
}

// plain returns the value as JSON and YAML encoders take it.
func (v value) plain() any {
	switch v.kind {
	case number:
		if n, err := strconv.Atoi(v.text); err == nil {
			return n
		}
		n, _ := strconv.ParseFloat(v.text, 64) // it was formatted from one
		return n
	case mapping:
		keys := make(map[string]any, len(v.keys))
		for key, child := range v.keys {
			keys[key] = child.plain()
		}
		return keys
	}
	return v.text
}

// UnmarshalYAML has the one form that every version of go-yaml calls.
func (v *value) UnmarshalYAML(decode func(any) error) error {
	switch {
	case decode(&v.text) == nil:
		v.kind = text
	case decode(new([]skipped)) == nil:
		v.kind = list
	default:
		v.kind = mapping
		if err := decode(&v.keys); err != nil {
			return err
		}
	}
	var source located
	if decode(&source) == nil && source.node != nil {
		v.locate(source.node)
	}
	return nil
}

// locate notes the lines, and the keys that the decoder has passed over in silence.
func (v *value) locate(node *yaml.Node) {
	v.line = node.Line
	if v.kind != mapping {
		return
	}
	seen := make(map[string]int, len(v.keys))
	for i := 0; i < len(node.Content); i += 2 {
		key := node.Content[i]
		if first, twice := seen[key.Value]; twice {
			v.faults = append(v.faults, fault{key.Line, key.Value, fmt.Sprintf("this key is already on line %d", first)})
		} else if key.ShortTag() == "!!null" {
			v.faults = append(v.faults, fault{key.Line, key.Value, "YAML reads this key as no key; put it in quotes"})
		} else if child, ok := v.keys[key.Value]; ok {
			child.line = key.Line
			v.keys[key.Value] = child
		}
		seen[key.Value] = key.Line
	}
}

// A located is given its node by version 4 of go-yaml. With other versions, lines stay unknown.
type located struct{ node *yaml.Node }

func (l *located) UnmarshalYAML(node *yaml.Node) error {
	l.node = node
	return nil
}

// A skipped is an item of a list. No setting is a list, so items are never expanded.
type skipped struct{}

func (*skipped) UnmarshalYAML(func(any) error) error { return nil }
