package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/penstock-go/penstock/bench/overload/service"
	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	"github.com/penstock-go/penstock/httpexec"
)

// A server is a contender in real time.
type server struct {
	name    string
	wrapper func() service.Wrapper // if this program serves it
	program string                 // otherwise, the folder of the one that does
}

var bareServer = server{name: bare, wrapper: func() service.Wrapper {
	return service.Wrapper{HTTP: func(next http.Handler) http.Handler { return next }}
}}

// servers has a fixed pool of the given size, which is what one who knew the handler would choose.
func servers(size int) []server {
	all := []server{
		{name: penstock, wrapper: pooled(func() []executor.Option { return nil })},
		bareServer,
		{name: fixed64, wrapper: pooled(fixedSize(64))},
		{name: fmt.Sprintf("Fixed(%d), to fit", size), wrapper: pooled(fixedSize(size))},
		{name: adaptive, wrapper: pooled(adaptiveLimit)},
	}
	return slices.Concat(all, peerServers(failsafe, failsafeSettings), peerServers(concurrencyLimits, concurrencyLimitsSettings),
		[]server{{name: "go-zero", program: "gozero"}, {name: "aegis", program: "aegis"}})
}

func pooled(options func() []executor.Option) func() service.Wrapper {
	return func() service.Wrapper {
		e := must(executor.New(options()...))
		return service.Wrapper{HTTP: httpexec.Middleware(e), GRPC: grpcexec.UnaryServerInterceptor(e)}
	}
}

func peerServers(peer string, settings []setting) (all []server) {
	for _, s := range settings {
		if !s.virtualOnly {
			all = append(all, server{name: peer + ", " + s.name, wrapper: func() service.Wrapper { return s.guard().Wrapper() }})
		}
	}
	return all
}

// serveCommand is what the commands in real time run in another process.
func serveCommand() func(context.Context, *selection) error {
	name, size := flag.String("name", bare, "the contender"), flag.Int("size", 1, "of the pool that is made to fit")
	return func(context.Context, *selection) error {
		for _, s := range servers(*size) {
			if s.name == *name && s.wrapper != nil {
				service.Main(s.wrapper())
				return nil
			}
		}
		return fmt.Errorf("this program does not serve %q", *name)
	}
}

// A workload is a handler to serve.
type workload struct {
	service.Spec
	size int // the fixed size that fits it
}

// with runs the server in a process of its own for as long as use takes.
func (s server) with(ctx context.Context, w workload, use func(address string) error) error {
	command := exec.CommandContext(ctx, must(os.Executable()), "serve", "-name", s.name, "-size", strconv.Itoa(w.size))
	if s.program != "" {
		folder, err := os.MkdirTemp("", "overload")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		if _, err := output(ctx, "go", "build", "-o", folder, "github.com/penstock-go/penstock/bench/overload/"+s.program); err != nil {
			return err
		}
		command = exec.CommandContext(ctx, filepath.Join(folder, s.program))
	}
	command.Stderr = os.Stderr
	in, out := must(command.StdinPipe()), must(command.StdoutPipe())
	if err := command.Start(); err != nil {
		return err
	}
	defer func() { // killed, since a server that is far behind would take long to notice anything else
		_ = command.Process.Kill()
		_ = command.Wait()
	}()
	sendErr := json.NewEncoder(in).Encode(w.Spec)
	address, readErr := bufio.NewReader(out).ReadString('\n')
	if err := errors.Join(sendErr, readErr); err != nil {
		return fmt.Errorf("%s did not start: %w", s.name, err)
	}
	return cmp.Or(use(strings.TrimSpace(address)), ctx.Err())
}

func output(ctx context.Context, command ...string) (string, error) {
	text, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, text)
	}
	return strings.TrimSpace(string(text)), nil
}
