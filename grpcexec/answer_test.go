package grpcexec_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func TestLayerAnswersAUnaryCall(t *testing.T) {
	var response any = &pb.SimpleResponse{Hostname: "reply"}
	for name, c := range map[string]struct {
		pool   *check.Pool
		behave behaviour
	}{
		"before it is placed": {check.NewPool(t, check.Answering(response)).Saturate(), unreachable(t)},
		"after a refusal":     {check.NewPool(t, check.FallingBack(response)).Saturate(), unreachable(t)},
		"after a failure":     {check.NewPool(t, check.FallingBack(response)), returning(status.Error(codes.Internal, "mine"))},
		"after a panic":       {check.NewPool(t, check.FallingBack(response)), explode},
	} {
		t.Run(name, func(t *testing.T) {
			messages, err := unary.call(t.Context(), serve(t, c.pool, c.behave))
			check.Must(t, err)
			check.Equal(t, "messages", messages, 1)
			c.pool.Next(executor.Succeeded)
		})
	}
}

func TestLayerWithNothingToSendNeverGivesAnEmptySuccess(t *testing.T) {
	_ = unary.expect(t, serve(t, check.NewPool(t, check.Answering[any](nil)), unreachable(t)), codes.Internal)
	forBothMethods(t, func(t *testing.T, m method) {
		_ = m.expect(t, serve(t, check.NewPool(t, check.Forgiving()), returning(status.Error(codes.DataLoss, "mine"))), codes.DataLoss)
		_ = m.expect(t, serve(t, check.NewPool(t, check.FallingBack(struct{}{})).Saturate(), unreachable(t)), codes.Unavailable)
	})
}
