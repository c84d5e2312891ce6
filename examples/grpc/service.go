package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/otelexec"
	"github.com/penstock-go/penstock/otelexec/otelsetup"
)

// A service stands for a process of its own. These two share one, so each passes its providers
// by hand, where a lone service would leave that to the globals.
type service struct {
	*otelsetup.Telemetry
	listener net.Listener
	closers  []func() error
}

func newService(ctx context.Context, name string, opts ...otelsetup.Option) (*service, error) {
	telemetry, err := otelsetup.Start(ctx, name, opts...)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, telemetry.Close())
	}
	return &service{telemetry, listener, []func() error{telemetry.Close}}, nil
}

// newExecutor returns a traced executor that is closed with the service.
func (s *service) newExecutor(name string, opts ...executor.Option) (*executor.Executor, error) {
	traced := otelexec.New(otelexec.WithTracerProvider(s.TracerProvider), otelexec.WithMeterProvider(s.MeterProvider))
	e, err := executor.New(append([]executor.Option{executor.WithName(name), executor.WithMiddleware(traced)}, opts...)...)
	if err == nil {
		s.onClose(e.Close)
	}
	return e, err
}

// serve runs a server on the service's listener until it is closed.
func (s *service) serve(serve func(net.Listener) error, stop func() error) {
	served := make(chan error, 1)
	go func() { served <- serve(s.listener) }()
	s.onClose(func() error {
		stopErr := stop()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			return errors.Join(err, stopErr)
		}
		return stopErr
	})
}

func (s *service) onClose(f func() error) { s.closers = append(s.closers, f) }

// close goes from the last part to the first: the server, then the executors, then the telemetry.
func (s *service) close() (err error) {
	for _, f := range slices.Backward(s.closers) {
		err = errors.Join(err, f())
	}
	return err
}
