package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// slips are the usual causes of a syntax error, for which the library's own words are no help.
var slips = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`\* *:`), `put the * in quotes: "*"`},
	{regexp.MustCompile(`\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`(^|\s)//`), "a comment starts with #"},
	{regexp.MustCompile("^```"), "remove the Markdown fence"},
	{regexp.MustCompile(`^\s*\w+:\w`), "put a space after the colon"},
}

// syntaxFault words the library's error about data.
func syntaxFault(err error, data []byte) fault {
	bad, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fault{cause: err.Error()}
	}
	f := fault{line: bad.Mark.Line, cause: bad.Message}
	if bad.ContextMsg != "" && bad.ContextMark.Line != f.line {
		f.cause += fmt.Sprintf(", %s from line %d", bad.ContextMsg, bad.ContextMark.Line)
	}
	if bad.Stage == yaml.ReaderStage {
		f.cause += "; save the file as UTF-8 text"
	}
	// A slip is often noticed only on the next line.
	lines := strings.Split(string(data), "\n")
	for n := min(f.line, len(lines)); n >= max(f.line-1, 1); n-- {
		for _, slip := range slips {
			if slip.line.MatchString(lines[n-1]) {
				f.cause += fmt.Sprintf("; on line %d, %s", n, slip.fix)
				return f
			}
		}
	}
	return f
}
