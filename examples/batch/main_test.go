//go:build unix

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the tests run this binary as the program itself.
func TestMain(m *testing.M) {
	if os.Getenv("BATCH_TEST_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

// batch returns the program, ready to start in the current directory, and what it will print.
func batch(t *testing.T, args ...string) (*exec.Cmd, *strings.Builder) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd, stdout := exec.CommandContext(t.Context(), self, args...), new(strings.Builder)
	cmd.Env, cmd.Stdout = append(os.Environ(), "BATCH_TEST_MAIN=1"), stdout
	return cmd, stdout
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create writes a file that holds its own path, and returns its checksum line.
func create(t *testing.T, path string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(path), 0o600))
	return fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(path)), path)
}

func TestWithNoArgumentsItHashesTheCurrentTreeInOrder(t *testing.T) {
	t.Chdir(t.TempDir())
	var want strings.Builder
	for i := range 300 {
		want.WriteString(create(t, fmt.Sprintf("%d/%03d", i/100, i)))
	}
	want.WriteString(`\` + strings.Replace(create(t, "two\nlines"), "\n", `\n`, 1))
	must(t, syscall.Mkfifo("pipe", 0o600))
	must(t, os.Symlink(".", "loop"))

	cmd, stdout := batch(t)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	must(t, cmd.Run())
	if stdout.String() != want.String() || !strings.Contains(stderr.String(), "301 files, 0.0 MB in ") {
		t.Errorf("stdout:\n%s\nstderr:\n%s", stdout, &stderr)
	}
}

func TestAnUnreadablePathIsReportedAndTheRestAreHashed(t *testing.T) {
	t.Chdir(t.TempDir())
	want := create(t, "file") + strings.Replace(create(t, "dir/file"), "dir/", "link/", 1)
	must(t, os.Symlink("dir", "link"))

	cmd, stdout := batch(t, "missing", "file", "link")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Run(); err == nil || stdout.String() != want || !strings.Contains(stderr.String(), "missing: no such file") {
		t.Errorf("%v\nstdout:\n%s\nstderr:\n%s", err, stdout, &stderr)
	}
}

func TestCtrlCStopsItWithinAnEndlessFile(t *testing.T) {
	t.Chdir(t.TempDir())
	want := create(t, "first")
	cmd, stdout := batch(t, "first", "/dev/zero", "first")
	pipe, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())

	stderr := bufio.NewReader(pipe)
	for line := ""; !strings.HasPrefix(line, "1 files") || !strings.Contains(line, "so far; 1 being read"); {
		line, err = stderr.ReadString('\n')
		must(t, err)
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(stderr)
	must(t, err)

	err = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 1 || stdout.String() != want || !strings.Contains(string(rest), "stopped early: interrupt") {
		t.Errorf("%v\nstdout:\n%s\nstderr:\n%s", err, stdout, rest)
	}
}
