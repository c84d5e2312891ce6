// Package natsserver runs a JetStream server as a process of its own, for the examples, tests and
// benchmarks. So the server is not among the library's dependencies.
package natsserver

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// A Server is a running nats-server, on a loopback port.
type Server struct {
	dir  string
	port int
	cmd  *exec.Cmd
	log  sync.WaitGroup
}

// Start runs a server with its streams in dir, and config as its configuration file, until Stop is
// called. The first call on a machine builds the server.
func Start(dir, config string) (*Server, error) {
	s := &Server{dir: dir, port: -1} // any that is free
	if err := s.start(config); err != nil {
		return nil, err
	}
	return s, nil
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + strconv.Itoa(s.port) }

// URL is what a client connects to.
func (s *Server) URL() string { return "nats://" + s.Addr() }

// Stop shuts the server down, if it is running, and waits for it.
func (s *Server) Stop() {
	if s.cmd.Process.Signal(os.Interrupt) != nil { // as on Windows
		_ = s.cmd.Process.Kill()
	}
	s.log.Wait()
	_ = s.cmd.Wait()
}

// Restart stops the server and starts it with config, on the same port and streams.
func (s *Server) Restart(config string) error {
	s.Stop()
	return s.start(config)
}

func (s *Server) start(config string) error {
	program, err := program()
	if err != nil {
		return err
	}
	file := filepath.Join(s.dir, "server.conf")
	if err := os.WriteFile(file, []byte("host: 127.0.0.1\n"+config), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(program, "-c", file, "-p", strconv.Itoa(s.port), "-js", "-sd", s.dir)
	cmd.SysProcAttr = endWithParent()
	log, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.cmd = cmd
	if err := s.awaitReady(log); err != nil {
		s.Stop()
		return err
	}
	s.log.Go(func() { _, _ = io.Copy(io.Discard, log) })
	return nil
}

// awaitReady reads the log until the server accepts clients, and learns the port from it.
func (s *Server) awaitReady(log io.Reader) (err error) {
	var said strings.Builder
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, port, ok := strings.Cut(lines.Text(), "client connections on 127.0.0.1:"); ok {
			s.port, err = strconv.Atoi(port)
		}
		if strings.HasSuffix(lines.Text(), "Server is ready") {
			return err
		}
		fmt.Fprintln(&said, lines.Text())
	}
	return fmt.Errorf("the NATS server did not start:\n%s", &said)
}
