package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"
)

const (
	maxFileSize = 1 << 20
	maxDepth    = 20
	// maxAliasSteps is the decoder's work for about 20,000 aliases of an entry with two keys.
	maxAliasSteps = 300_000
)

var limits = loaderlimits.New(loaderlimits.DepthValue(maxDepth), loaderlimits.AliasFunc(func(steps, _ int) error {
	if steps > maxAliasSteps {
		return errors.New("the aliases expand to too much")
	}
	return nil
}))

// Parse reads a settings file, in YAML or JSON, of at most 1 MiB. Anchors, aliases and merge keys
// work, unless they expand to far more than that size could hold. An empty file has no settings.
//
// The error names each bad key, its line and the cause, up to ten of them.
func Parse(data []byte) (Settings, error) {
	v, err := decodeFile(data)
	if err != nil {
		return Settings{}, err
	}
	return read(v)
}

// Load parses the settings file at path.
func Load(path string) (Settings, error) {
	file, err := os.Open(path)
	if err != nil {
		return Settings{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return Settings{}, err
	}
	s, err := Parse(data)
	if err != nil {
		return Settings{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func decodeFile(data []byte) (value, error) {
	if len(data) > maxFileSize {
		return value{}, fault{cause: fmt.Sprintf("the file is too large; the limit is %d bytes", maxFileSize)}
	}
	// The library's search for repeated keys takes quadratic time and memory, so value.locate does it.
	var documents []value
	err := yaml.Load(joinSurrogates(data), &documents, yaml.WithAllDocuments(), yaml.WithUniqueKeys(false), yaml.WithPlugin(limits))
	if err != nil {
		return value{}, syntaxFault(err, data)
	}
	var file value
	for _, document := range documents {
		if file.kind == empty {
			file = document
		} else if document.kind != empty {
			return value{}, fault{line: document.line, cause: "a second document begins; a file holds one"}
		}
	}
	return file, nil
}

var surrogatePair = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}`)

// joinSurrogates spells out the one escape of JSON that the YAML library does not read.
func joinSurrogates(data []byte) []byte {
	return surrogatePair.ReplaceAllFunc(data, func(pair []byte) []byte {
		var character string
		_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, pair), &character) // the pattern admits only valid ones
		return []byte(character)
	})
}

// UnmarshalYAML reads and checks the settings as [Parse] does, as part of a larger document.
func (s *Settings) UnmarshalYAML(decode func(any) error) (err error) {
	var v value
	if err = decode(&v); err == nil {
		*s, err = read(v)
	}
	return err
}

// UnmarshalJSON reads and checks the settings as [Parse] does. Lines count from their own first.
func (s *Settings) UnmarshalJSON(data []byte) (err error) {
	*s, err = Parse(data)
	return err
}

// MarshalYAML writes the settings as [Parse] reads them.
func (s Settings) MarshalYAML() (any, error) { return fileCodec.write(s).plain(), nil }

// MarshalJSON writes the settings as [Parse] reads them.
func (s Settings) MarshalJSON() ([]byte, error) { return json.Marshal(fileCodec.write(s).plain()) }
