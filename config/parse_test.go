package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	yaml3 "go.yaml.in/yaml/v3"
	"go.yaml.in/yaml/v4"

	"github.com/penstock-go/penstock/config"
)

// sample is what testdata/settings.yaml says.
var sample = config.Settings{
	Name: "api", Workers: 32, Queue: new(200),
	Jobs: map[string]config.Job{
		"*":            {Timeout: new(2 * time.Second)},
		"POST /orders": {Timeout: new(5 * time.Second), Priority: new(1)},
		"GET /report":  {Bulkhead: new(4)},
		"charge card":  {Retry: &config.Retry{Attempts: 3}, Breaker: &config.Breaker{FailureRate: 0.5}},
	},
	Tenants: map[string]config.Tenant{
		"*":    {Rate: new(100.0), Burst: 20},
		"acme": {Rate: new(1000.0)},
	},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, file string) config.Settings {
	t.Helper()
	s, err := config.Parse([]byte(file))
	check(t, err)
	return s
}

func sampleFile(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/settings.yaml")
	check(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func wantSettings(t *testing.T, got, want config.Settings) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got)
		wantText, _ := json.Marshal(want)
		t.Errorf("got  %s\nwant %s", gotText, wantText)
	}
}

func TestAFileAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	clean := sampleFile(t)
	asJSON, err := json.MarshalIndent(sample, "", "\t")
	check(t, err)
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, file := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           string(wide),
		"comments":         "# für die API\n\n" + strings.ReplaceAll(clean, "\n", "  # why\n"),
		"document markers": "---\n" + clean + "---\n",
		"no last newline":  strings.TrimSpace(clean),
		"quoted numbers":   strings.NewReplacer("32", `"32"`, "0.5", "'0.5'").Replace(clean),
		"decimal points":   strings.Replace(clean, "32", "32.0", 1),
		"JSON":             string(asJSON),
		"escaped JSON":     "\ufeff" + strings.NewReplacer("/", `\/`, "\n", "\r\n").Replace(string(asJSON)),
	} {
		t.Run(name, func(t *testing.T) { wantSettings(t, parse(t, file), sample) })
	}
}

func TestJSONMayEscapeAnyCharacter(t *testing.T) {
	wantSettings(t, parse(t, `{"name": "\u00e9 \ud842\uDFB7"}`), config.Settings{Name: "é 𠮷"})
}

func TestAFileMayHaveNoSettings(t *testing.T) {
	for _, file := range []string{"", "# none yet\n", "{}", "jobs:\ntenants:\n"} {
		wantSettings(t, parse(t, file), config.Settings{})
	}
}

func TestAliasesAndMergesAreResolved(t *testing.T) {
	wantSettings(t, parse(t, "tenants:\n  a: &gold {rate: 9, burst: 2}\n  b: *gold\n  c: {<<: *gold, rate: 5}"),
		parse(t, "tenants:\n  a: {rate: 9, burst: 2}\n  b: {rate: 9, burst: 2}\n  c: {rate: 5, burst: 2}"))
}

func TestNamesThatLookLikeOtherTypesStayAsWritten(t *testing.T) {
	s := parse(t, "name: 1.10\ntenants: {007: {}, 7: {}, no: {}, 1e3: {}, 2024-01-01: {}, 'null': {}}")
	wantSettings(t, s, config.Settings{Name: "1.10", Tenants: map[string]config.Tenant{
		"007": {}, "7": {}, "no": {}, "1e3": {}, "2024-01-01": {}, "null": {},
	}})
}

func TestAnErrorNamesTheKeyItsLineAndTheCause(t *testing.T) {
	job := func(lines string) string { return "jobs:\n  GET /a:\n    " + lines }
	for file, want := range map[string]string{
		"name: a\nwokers: 3":                        "line 2: wokers: unknown key; the keys here are name, workers, queue, jobs, tenants",
		job("retyr:\n      attempts: 3"):            `line 3: jobs."GET /a".retyr: unknown key`,
		job("timeout: 5"):                           `line 3: jobs."GET /a".timeout: "5" is not a duration above zero with a unit`,
		job("timeout: 0"):                           `timeout: "0" is not a duration above zero with a unit, such as 500ms, 2s or 1m30s, or "off"`,
		job("timeout: -1s"):                         `timeout: "-1s" is not a duration above zero`,
		job("timeout:"):                             `line 3: jobs."GET /a".timeout: it has no value`,
		job("breaker:"):                             `line 3: jobs."GET /a".breaker: it has no value`,
		job("retry: 3"):                             `retry: "3" is not a set of keys, such as {attempts: 3}`,
		job("retry: {attempts: 0}"):                 `retry.attempts: "0" is not a whole number from 1`,
		job("breaker: {failure_rate: 50}"):          `failure_rate: "50" is not a number above 0 and at most 1 (0.5 is half)`,
		job("breaker: {failure_rate: NaN}"):         `failure_rate: "NaN" is not a number`,
		job("breaker: {failure_rate: 0,5}"):         `breaker.5: unknown key`,
		job("breaker: {force: true}"):               `force: "true" is not "open", "closed" or "off"`,
		job("bulkhead: 1.5"):                        `bulkhead: "1.5" is not a whole number`,
		job("bulkhead: [4]"):                        `bulkhead: a list is not a whole number`,
		job("priority: 1\n    priority: 2"):         `line 4: jobs."GET /a".priority: this key is already on line 3`,
		"tenants:\n  a: {rate: 0}":                  `line 2: tenants.a.rate: "0" is not a number above 0`,
		"tenants:\n  a: {rate: 100/s}":              `(jobs a second)`,
		"tenants:\n  a:\n    burst: 5":              `line 3: tenants.a.burst: it needs a rate`,
		"tenants:\n  a: {timeout: 1s}":              `tenants.a.timeout: unknown key; the keys here are bulkhead, rate, burst`,
		"tenants:\n  null: {rate: 1}":               `line 2: tenants.null: YAML reads this key as no key`,
		"jobs:\n  - name: a":                        `line 1: jobs: a list is not a set of keys`,
		"workers: 0":                                `line 1: workers: "0" is not a whole number from 1 to 1000000; leave the key out`,
		"workers: 1.000":                            `workers: "1.000" is not a whole number`,
		"queue: -1":                                 `queue: "-1" is not a whole number from 0`,
		"name: {a: b}":                              `name: a set of keys is not a name`,
		"just words":                                `line 1: "just words" is not a set of keys`,
		"name: a\n---\nname: b":                     "line 3: a second document",
		"jobs:\n  a:\n\ttimeout: 1s":                "on line 3, indent with spaces",
		"jobs:\n  *: {timeout: 1s}":                 `on line 2, put the * in quotes`,
		"name:\u00a0a\nqueue: 1":                    "on line 1, replace the no-break space",
		"name:a\nqueue: 1":                          "on line 1, put a space after the colon",
		"// why\n{\"queue\": 1,\n\"name\": \"a\"}":  "on line 1, a comment starts with #",
		"```yaml\nqueue: 1\n```":                    "on line 1, remove the Markdown fence",
		"# f\xfcr\nqueue: 1":                        "save the file as UTF-8",
		"jobs: &a {b: *a}":                          "contains itself",
		"{\n\"jobs\": {\n\"a\": {\"rate\": true}}}": `line 3: jobs.a.rate: "true" is not a number`,
	} {
		if _, err := config.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", file, err, want)
		}
	}
}

// repeat formats n lines, each with its number and the one before.
func repeat(n int, line string) string {
	var file strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&file, line+"\n", i, i-1)
	}
	return file.String()
}

func TestAFileThatWouldTakeTooMuchIsRefusedBriefly(t *testing.T) {
	for file, want := range map[string]string{
		strings.Repeat("#", 1<<20+1):                                                "the limit is 1048576",
		"a0: &a0 [x]\n" + repeat(60, "a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]"):          "line 1: a0: unknown key",
		"a0: &a0 {x: y}\n" + repeat(60, "a%[1]d: &a%[1]d {l: *a%[2]d, r: *a%[2]d}"): "the aliases expand to too much",
		"a0: &a0 {x: y}\n" + repeat(60, "a%[1]d: &a%[1]d {<<: [*a%[2]d, *a%[2]d]}"): "the aliases expand to too much",
		"a0: &a0 {x: y}\n" + repeat(2000, "a%[1]d: &a%[1]d {l: *a%[2]d}"):           "the aliases expand to too much",
		strings.Repeat("{a: ", 100_000):                                             "depth",
		strings.Repeat("name: a\n", 20_000):                                         "and 19989 more",
		"jobs:\n  ? " + strings.Repeat("n", 5000) + "\n  : {}\n":                    "the name has 5000 bytes",
	} {
		if _, err := config.Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 2000 {
			t.Errorf("%.60q\ngot  %.3000v\nwant %s", file, err, want)
		}
	}
}

func TestTenThousandTenantsCanShareAnAnchor(t *testing.T) {
	s := parse(t, "tenants:\n  t0: &gold {rate: 9, burst: 2}\n"+repeat(10_000, "  t%[1]d: *gold"))
	if len(s.Tenants) != 10_001 || s.Tenants["t10000"].Burst != 2 {
		t.Errorf("got %d tenants, the last %+v", len(s.Tenants), s.Tenants["t10000"])
	}
}

func TestSettingsFitInAUsersOwnStruct(t *testing.T) {
	type own struct {
		Port int
		Pool config.Settings
	}
	every := parse(t, `
queue: 0
jobs:
  a: {timeout: off, priority: 0, retry: off, breaker: off, bulkhead: off, rate: off}
  b: {retry: {}, breaker: {}, rate: 0.25, burst: 3}
  c:
    retry: {attempts: 2}
    breaker: {failure_rate: 1, min_calls: 5, force: off}
tenants: {007: {bulkhead: 1}, "": {}}`)
	for name, format := range map[string]struct {
		marshal   func(any) ([]byte, error)
		unmarshal func([]byte, any) error
	}{"JSON": {json.Marshal, json.Unmarshal}, "YAML v3": {yaml3.Marshal, yaml3.Unmarshal}, "YAML v4": {yaml.Marshal, yaml.Unmarshal}} {
		t.Run(name, func(t *testing.T) {
			for _, want := range []config.Settings{sample, every} {
				data, err := format.marshal(own{80, want})
				check(t, err)
				var got own
				check(t, format.unmarshal(data, &got))
				wantSettings(t, got.Pool, want)
			}
			err := format.unmarshal([]byte(`{"pool": {"jobs": {"a": {"timeout": 5}}}}`), new(own))
			if err == nil || !strings.Contains(err.Error(), `jobs.a.timeout: "5" is not a duration`) {
				t.Errorf("a duration with no unit gave %v", err)
			}
		})
	}
}
