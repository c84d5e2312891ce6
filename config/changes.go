package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxChanges is how many changes one event lists.
const maxChanges = 20

// describeChanges says what differs, as in "queue: from 200 to 100; tenants.acme.rate: set to 5".
func describeChanges(from, to Settings) string {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, "", fileCodec.write(from))
	flatten(after, "", fileCodec.write(to))
	all := maps.Clone(before)
	maps.Copy(all, after)

	var changes []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch was, is := before[key], after[key]; {
		case was == "":
			changes = append(changes, key+": set to "+is)
		case is == "":
			changes = append(changes, key+": "+was+" removed")
		case was != is:
			changes = append(changes, key+": from "+was+" to "+is)
		}
	}
	if len(changes) == 0 {
		return "nothing changed"
	}
	if more := len(changes) - maxChanges; more > 0 {
		changes = append(changes[:maxChanges], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(changes, "; ")
}

// flatten notes the text of each setting under its path.
func flatten(texts map[string]string, path string, v value) {
	if v.kind != mapping {
		texts[path] = v.text
	} else if len(v.keys) == 0 && path != "" {
		texts[path] = "{}" // which switches a retry or a breaker on
	}
	for key, child := range v.keys {
		flatten(texts, pathOf(path, key), child)
	}
}
