//go:build !oldnats

package natsserver

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

//go:embed server.mod server.sum
var module embed.FS

// program has Go build the server of server.mod, and returns its path in the build cache.
var program = sync.OnceValues(func() (string, error) {
	dir, err := os.MkdirTemp("", "natsserver")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for _, ext := range []string{".mod", ".sum"} {
		text, err := module.ReadFile("server" + ext)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "go"+ext), text, 0o600)); err != nil {
			return "", err
		}
	}
	var said strings.Builder
	cmd := exec.Command("go", "-C", dir, "tool", "-n", "nats-server")
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOWORK=off"), &said
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("building the NATS server: %w\n%s", err, &said)
	}
	return strings.TrimSpace(string(path)), nil
})
