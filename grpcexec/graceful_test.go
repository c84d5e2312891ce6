package grpcexec_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

// serveUntil runs the test and health services on pool until stop is called.
func serveUntil(t *testing.T, g grpcexec.Graceful, pool *check.Pool, behave behaviour) (conn *grpc.ClientConn, stop func(), stopped chan error) {
	server, checks := grpc.NewServer(interceptors(pool)...), health.NewServer()
	pb.RegisterTestServiceServer(server, service{behave: behave})
	grpc_health_v1.RegisterHealthServer(server, checks)
	g.Health = checks
	ctx, stop := context.WithCancel(t.Context())
	listener, stopped := check.Listen(t), make(chan error, 1)
	go func() { stopped <- g.Serve(ctx, server, listener, pool.Executor) }()
	return dial(t, listener.Addr().String()), stop, stopped
}

func TestStoppingTurnsHealthFalseEndsStreamsAndLetsCallsFinish(t *testing.T) {
	pool, started, streamEnded := check.NewPool(t), make(chan bool), make(chan bool)
	conn, stop, stopped := serveUntil(t, grpcexec.Graceful{Grace: time.Hour}, pool, func(ctx context.Context, respond func()) error {
		respond()
		started <- true
		select {
		case <-ctx.Done():
			close(streamEnded)
		case <-streamEnded:
		}
		return nil
	})
	watch, err := grpc_health_v1.NewHealthClient(conn).Watch(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	check.Must(t, err)
	nextHealth := func() string {
		update, err := watch.Recv()
		return update.GetStatus().String() + " " + status.Code(err).String()
	}
	check.Equal(t, "health", nextHealth(), "SERVING OK")
	stream, call := streaming.start(t.Context(), conn), unary.start(t.Context(), conn)
	check.Receive(t, started)
	check.Receive(t, started)
	stop()
	check.Equal(t, "health", nextHealth(), "NOT_SERVING OK")
	check.Equal(t, "the watch's end", nextHealth(), "UNKNOWN Unavailable")
	check.Equal(t, "the stream's code", status.Code(check.Receive(t, stream)), codes.Unavailable)
	check.Must(t, check.Receive(t, call))
	check.Must(t, check.Receive(t, stopped))
	check.Equal(t, "state", pool.State(), executor.Terminated)
}

func TestCallThatOutlastsTheGraceIsCancelledAndAnswered(t *testing.T) {
	pool := check.NewPool(t)
	conn, stop, stopped := serveUntil(t, grpcexec.Graceful{Grace: time.Millisecond}, pool, untilCanceled)
	call := unary.start(t.Context(), conn)
	check.Eventually(t, "the handler", func() bool { return pool.Stats().Active == 1 })
	stop()
	check.Equal(t, "code", status.Code(check.Receive(t, call)), codes.Unavailable)
	check.Must(t, check.Receive(t, stopped))
}
