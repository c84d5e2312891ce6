package loadtest

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
)

var grpcLabels = []grpcexec.Option{
	grpcexec.WithTenant(func(ctx context.Context, _ string) string { return tenantOf(ctx) }),
	grpcexec.WithPriority(func(ctx context.Context, _ string) int { return PriorityOf(ctx) }),
}

func (f *flow) fullMethod() string { return "/load.Service/" + f.route }

func handleRPC(ctx context.Context, client conversation, pool *executor.Executor) error {
	return status.FromContextError(requestOf(ctx).handle(ctx, client, pool)).Err()
}

// service is not nil, which would stand for a method that the server does not know.
var service struct{}

func callInterceptors(pool *executor.Executor) func(context.Context, *request) bool {
	unary, streaming := grpcexec.UnaryServerInterceptor(pool, grpcLabels...), grpcexec.StreamServerInterceptor(pool, grpcLabels...)
	handleUnary := func(ctx context.Context, in any) (any, error) { return in, handleRPC(ctx, nil, pool) }
	handleStream := func(_ any, s grpc.ServerStream) error { return handleRPC(s.Context(), messages{s}, pool) }
	return func(ctx context.Context, r *request) bool {
		if f := r.flow; f.style == eventStream || f.style == upload {
			info := &grpc.StreamServerInfo{FullMethod: f.fullMethod(), IsClientStream: f.style == upload, IsServerStream: f.style == eventStream}
			return streaming(service, serverStream{ctx, r}, info, handleStream) == nil
		}
		_, err := unary(ctx, nil, &grpc.UnaryServerInfo{Server: service, FullMethod: r.flow.fullMethod()}, handleUnary)
		return err == nil
	}
}

func callClientInterceptor(pool *executor.Executor) func(context.Context, *request) bool {
	intercept := grpcexec.UnaryClientInterceptor(pool, grpcLabels...)
	invoke := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
		return handleRPC(ctx, nil, nil)
	}
	return func(ctx context.Context, r *request) bool {
		return intercept(ctx, r.flow.fullMethod(), nil, nil, nil, invoke) == nil
	}
}

type messages struct{ grpc.ServerStream }

func (m messages) sendEvent() error { return m.SendMsg(nil) }

func (m messages) readUpload() error {
	for {
		if err := m.RecvMsg(nil); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

type serverStream struct {
	client context.Context
	*request
}

func (s serverStream) Context() context.Context   { return s.client }
func (serverStream) SetHeader(metadata.MD) error  { return nil }
func (serverStream) SendHeader(metadata.MD) error { return nil }
func (serverStream) SetTrailer(metadata.MD)       {}
func (s serverStream) RecvMsg(any) error          { return s.nextChunk(s.client) }

func (s serverStream) SendMsg(any) error {
	if err := s.client.Err(); err != nil {
		return err
	}
	s.heard = true
	return nil
}
