// Package natsserver embeds a JetStream server, for the examples, tests and benchmarks.
package natsserver

import (
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// AnyPort lets [Start] choose a free port.
const AnyPort = server.RANDOM_PORT

// Start runs a server on a loopback port, with its streams in dir, until its Shutdown is called.
func Start(dir string, port int) (*server.Server, error) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: port, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		s.Shutdown()
		return nil, errors.New("the embedded NATS server did not start")
	}
	return s, nil
}
