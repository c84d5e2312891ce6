// Package docs_test keeps the manual true to the code.
package docs_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

const module = "github.com/penstock-go/penstock"

var (
	repository = os.DirFS("..")

	goBlock     = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	anyBlock    = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	program     = regexp.MustCompile(`(?m)^package main$`)
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	numbered    = regexp.MustCompile(`(?m)^(\d+)\. `)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryFragmentIsQuotedFromCompiledCode(t *testing.T) {
	code := "\n" + indentation.ReplaceAllString(sources(t, "."), "")
	for _, page := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			if !program.MatchString(block[1]) && !strings.Contains(code, "\n"+indentation.ReplaceAllString(block[1], "")) {
				t.Errorf("%s: this is neither a whole program nor consecutive lines of a .go file:\n%s", page, block[1])
			}
		}
	}
}

func TestEveryProgramCompilesAndTheReadmesServes(t *testing.T) {
	// An overlay puts the programs in this module without writing to the checkout.
	dir, overlay := t.TempDir(), map[string]string{}
	var packages, toRun []string
	for _, page := range pages(t) {
		for i, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			if !program.MatchString(block[1]) {
				continue
			}
			name := fmt.Sprint(strings.TrimSuffix(path.Base(page), ".md"), "-block", i+1)
			file := filepath.Join(dir, name+".go")
			check(t, os.WriteFile(file, []byte(strings.ReplaceAll(block[1], "localhost:8080", "127.0.0.1:0")), 0o600))
			overlay[filepath.Join("docs", name, "main.go")] = file
			packages = append(packages, "./docs/"+name)
			if page == "README.md" {
				toRun = append(toRun, filepath.Join(dir, name))
			}
		}
	}
	if len(toRun) == 0 {
		t.Fatal("README.md has no whole program")
	}
	config, err := json.Marshal(map[string]any{"Replace": overlay})
	check(t, err)
	configFile := filepath.Join(dir, "overlay.json")
	check(t, os.WriteFile(configFile, config, 0o600))
	run(t.Context(), t, "go", append([]string{"build", "-buildvcs=false", "-overlay", configFile, "-o", dir}, packages...)...)

	for _, binary := range toRun {
		serveOneRequest(t, binary)
	}
}

// serveOneRequest starts the README's server, calls it, and stops it with a signal.
func serveOneRequest(t *testing.T, binary string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary)
	cmd.Env = []string{} // so that it reaches no collector of the developer's
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	line, err := bufio.NewReader(stderr).ReadString('\n')
	check(t, err)
	_, address, _ := strings.Cut(strings.TrimSpace(line), "listening on ")

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/orders", nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("POST /orders: %s", response.Status)
	}
	if runtime.GOOS != "windows" { // which cannot send the signal
		check(t, cmd.Process.Signal(os.Interrupt))
		check(t, cmd.Wait())
	}
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && path.Ext(target) == ".md" && !hasHeading(prose(t, target), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func TestEveryGuaranteeHasATest(t *testing.T) {
	guarantees, tests := numbered.FindAllStringSubmatch(read(t, "docs/guarantees.md"), -1), sources(t, "executor")
	if len(guarantees) != 10 {
		t.Errorf("docs/guarantees.md lists %d guarantees, want 10", len(guarantees))
	}
	for _, g := range guarantees {
		if !regexp.MustCompile(`\nfunc Test(G\d+_)*G` + g[1] + `_`).MatchString(tests) {
			t.Errorf("guarantee %s has no test", g[1])
		}
	}
}

func TestExecutorDependsOnlyOnTheStandardLibrary(t *testing.T) {
	got := run(t.Context(), t, "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./executor")
	for path := range strings.FieldsSeq(got) {
		if path != module+"/executor" && !strings.HasPrefix(path, module+"/internal/") {
			t.Errorf("outside the standard library: %s", path)
		}
	}
}

func pages(t *testing.T) []string {
	t.Helper()
	manual, err := fs.Glob(repository, "docs/*.md")
	check(t, err)
	return append(manual, "README.md", "CONTRIBUTING.md", "CHANGELOG.md")
}

// sources joins the Go files under root, in any module, but not those that the go command skips.
func sources(t *testing.T, root string) string {
	t.Helper()
	var all strings.Builder
	check(t, fs.WalkDir(repository, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == root {
			return err
		}
		name := entry.Name()
		skipped := name == "testdata" || name[0] == '.' || name[0] == '_'
		if skipped && entry.IsDir() {
			return fs.SkipDir
		}
		if !skipped && path.Ext(name) == ".go" {
			if text := read(t, file); !strings.HasPrefix(text, "//go:build ignore") {
				all.WriteString(text)
			}
		}
		return nil
	}))
	return all.String()
}

func hasHeading(text, anchor string) bool {
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		if strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor {
			return true
		}
	}
	return false
}

func prose(t *testing.T, page string) string {
	t.Helper()
	return anyBlock.ReplaceAllString(read(t, page), "")
}

func read(t *testing.T, file string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, file)
	check(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// run returns the standard output of a command run at the repository's root.
func run(ctx context.Context, t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = "..", &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
