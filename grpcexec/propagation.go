package grpcexec

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/penstock-go/penstock/internal/adapter"
)

// pushbackKey is the trailer of gRFC A6: the milliseconds to wait before a retry, or a negative
// number for none.
const pushbackKey = "grpc-retry-pushback-ms"

// propagate returns task with its labels in its outgoing metadata. gRPC sends the deadline.
func propagate(task context.Context) context.Context {
	md, ok := metadata.FromOutgoingContext(task)
	if !ok {
		md = metadata.MD{}
	}
	adapter.Propagate(task, func(key string, values ...string) {
		md.Delete(key)
		md.Set(key, values...)
	})
	return metadata.NewOutgoingContext(task, md)
}

// discourageRetry marks the call's ending if a call that its handler made has failed for good. Its
// context comes from adapter.WatchExhaustion.
func discourageRetry(ctx context.Context) {
	if adapter.Exhausted(ctx) {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, "-1")) // fails only if the call is over
	}
}
