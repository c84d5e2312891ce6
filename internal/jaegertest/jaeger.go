// Package jaegertest runs a real Jaeger for a test, and reads traces back through its query API.
// Tests that call [Start] carry the build tag jaeger, since the first build of Jaeger takes minutes.
package jaegertest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	startTimeout  = 2 * time.Minute
	startAttempts = 3 // another process may take a port between our choosing it and Jaeger's binding it
	pollInterval  = 50 * time.Millisecond
)

// A Protocol is a value of OTEL_EXPORTER_OTLP_PROTOCOL.
type Protocol string

// The protocols that Jaeger receives.
const (
	HTTP Protocol = "http/protobuf"
	GRPC Protocol = "grpc"
)

// A Jaeger is a running server with an empty store in memory.
type Jaeger struct {
	otlp  map[Protocol]string
	query string
}

// Start runs the Jaeger of tools/jaeger on free loopback ports, until the test ends.
func Start(t testing.TB) *Jaeger {
	t.Helper()
	dir := filepath.Join(goOutput(t, "list", "-m", "-f", "{{.Dir}}", "github.com/penstock-go/penstock"), "tools", "jaeger")
	binary := goOutput(t, "-C", dir, "tool", "-n", "jaeger")
	var errs []error
	for range startAttempts {
		j, err := launch(t, binary, filepath.Join(dir, "jaeger.yaml"))
		if err == nil {
			return j
		}
		errs = append(errs, err)
	}
	t.Fatalf("starting Jaeger: %v", errors.Join(errs...))
	return nil
}

// SetEnv makes j the only collector that the environment names, until the test ends.
func (j *Jaeger) SetEnv(t testing.TB, p Protocol) {
	ClearEnv(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+j.otlp[p])
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", string(p))
}

// ClearEnv unsets the OTEL_* variables until the test ends, so that it cannot reach a collector of
// the developer's. It needs no Jaeger.
func ClearEnv(t testing.TB) {
	for _, name := range Variables() {
		t.Setenv(name, "") // restores it afterwards
		os.Unsetenv(name)
	}
}

// Variables returns the names of the OTEL_* variables that are set.
func Variables() []string {
	var names []string
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			names = append(names, name)
		}
	}
	return names
}

func goOutput(t testing.TB, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func launch(t testing.TB, binary, config string) (*Jaeger, error) {
	addrs := freeAddresses(t, 4)
	j := &Jaeger{otlp: map[Protocol]string{HTTP: addrs[0], GRPC: addrs[1]}, query: "http://" + addrs[2]}
	var log bytes.Buffer
	cmd := exec.Command(binary, "--config", config,
		"--set", "receivers.otlp.protocols.http.endpoint="+addrs[0],
		"--set", "receivers.otlp.protocols.grpc.endpoint="+addrs[1],
		"--set", "extensions.jaeger_query.http.endpoint="+addrs[2],
		"--set", "extensions.jaeger_query.grpc.endpoint="+addrs[3])
	cmd.Env = []string{"OTEL_TRACES_SAMPLER=always_off"} // Jaeger must not trace itself
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it ends by being killed, or its log says why
	}()
	stop := func() {
		_ = cmd.Process.Kill() // fails only if it has exited
		<-exited
	}
	if err := j.awaitReady(exited); err != nil {
		stop()
		return nil, fmt.Errorf("%w\n%s", err, &log)
	}
	t.Cleanup(stop)
	return j, nil
}

func freeAddresses(t testing.TB, n int) []string {
	var addrs []string
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close() // held until all are chosen, so that they differ
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

func (j *Jaeger) awaitReady(exited <-chan struct{}) error {
	deadline := time.After(startTimeout)
	for {
		select {
		case <-exited:
			return errors.New("it exited")
		case <-deadline:
			return fmt.Errorf("it was not ready after %v", startTimeout)
		case <-time.After(pollInterval):
		}
		// The query API starts first, and the HTTP receiver last.
		if answers(j.query+"/api/v3/services", http.StatusOK) &&
			answers("http://"+j.otlp[HTTP]+"/v1/traces", http.StatusMethodNotAllowed) {
			return nil
		}
	}
}

func answers(url string, want int) bool {
	status, _, err := get(url)
	return err == nil && status == want
}
