package grpcexec_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A behaviour is the body of both of the test service's methods. Calling respond sends a message.
type behaviour func(ctx context.Context, respond func()) error

func returning(err error) behaviour { return func(context.Context, func()) error { return err } }

func responding(_ context.Context, respond func()) error {
	respond()
	return nil
}

func unreachable(t *testing.T) behaviour {
	return func(context.Context, func()) error {
		t.Error("the handler ran")
		return nil
	}
}

func untilCanceled(ctx context.Context, _ func()) error {
	<-ctx.Done()
	return ctx.Err()
}

type service struct {
	pb.UnimplementedTestServiceServer
	behave behaviour
}

func (s service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (response *pb.SimpleResponse, err error) {
	err = s.behave(ctx, func() { response = &pb.SimpleResponse{Hostname: "reply"} })
	return response, err
}

func (s service) StreamingOutputCall(_ *pb.StreamingOutputCallRequest, stream grpc.ServerStreamingServer[pb.StreamingOutputCallResponse]) error {
	return s.behave(stream.Context(), func() { _ = stream.Send(&pb.StreamingOutputCallResponse{}) })
}

// A method is one of the two, with the client's side of it.
type method struct {
	name string
	call func(context.Context, *grpc.ClientConn) (messages int, err error)
}

var unary = method{pb.TestService_UnaryCall_FullMethodName, func(ctx context.Context, conn *grpc.ClientConn) (int, error) {
	response, err := pb.NewTestServiceClient(conn).UnaryCall(ctx, &pb.SimpleRequest{})
	if response.GetHostname() == "reply" {
		return 1, err
	}
	return 0, err
}}

var streaming = method{pb.TestService_StreamingOutputCall_FullMethodName, func(ctx context.Context, conn *grpc.ClientConn) (int, error) {
	stream, err := pb.NewTestServiceClient(conn).StreamingOutputCall(ctx, &pb.StreamingOutputCallRequest{})
	messages := -1
	for ; err == nil; messages++ {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}}

func forBothMethods(t *testing.T, test func(*testing.T, method)) {
	t.Run("unary", func(t *testing.T) { test(t, unary) })
	t.Run("stream", func(t *testing.T) { test(t, streaming) })
}

func (m method) start(ctx context.Context, conn *grpc.ClientConn) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := m.call(ctx, conn)
		ended <- err
	}()
	return ended
}

func (m method) expect(t *testing.T, conn *grpc.ClientConn, want codes.Code) error {
	t.Helper()
	_, err := m.call(t.Context(), conn)
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
	return err
}

// listen starts a loopback server with the test service and the health service.
func listen(t *testing.T, behave behaviour, opts ...grpc.ServerOption) (address string) {
	server := grpc.NewServer(append(opts, grpc.WaitForHandlers(true))...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	t.Cleanup(server.Stop)
	pb.RegisterTestServiceServer(server, service{behave: behave})
	listener := check.Listen(t)
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String()
}

func dial(t *testing.T, address string, opts ...grpc.DialOption) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	check.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func interceptors(pool *check.Pool, opts ...grpcexec.Option) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.UnaryInterceptor(grpcexec.UnaryServerInterceptor(pool.Executor, opts...)),
		grpc.StreamInterceptor(grpcexec.StreamServerInterceptor(pool.Executor, opts...)),
	}
}

// serve connects a plain client to a server that runs its handlers on pool.
func serve(t *testing.T, pool *check.Pool, behave behaviour, opts ...grpcexec.Option) *grpc.ClientConn {
	return dial(t, listen(t, behave, interceptors(pool, opts...)...))
}

// callThrough connects a client that runs its calls on pool to a plain server.
func callThrough(t *testing.T, pool *check.Pool, behave behaviour, opts ...grpcexec.Option) *grpc.ClientConn {
	return dial(t, listen(t, behave), grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(pool.Executor, opts...)))
}

func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		return detail.(*errdetails.RetryInfo).GetRetryDelay().AsDuration()
	}
	return 0
}

func checkHealth(t *testing.T, conn *grpc.ClientConn) codes.Code {
	_, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	return status.Code(err)
}
