package grpcexec_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestFallbackAnswersAFailedOrRefusedCall(t *testing.T) {
	pool := check.NewPool(t, check.HairTrigger(), check.FallingBack[proto.Message](&pb.SimpleResponse{Hostname: "reply"}))
	conn := callThrough(t, pool, returning(status.Error(codes.Internal, "fault")))
	for range 2 {
		messages, err := unary.call(t.Context(), conn)
		check.Must(t, err)
		check.Equal(t, "messages", messages, 1)
	}
}

func TestAnswerThatIsNotTheCallsReplyIsAnError(t *testing.T) {
	err := unary.expect(t, callThrough(t, check.NewPool(t, check.Answering[proto.Message](&pb.Empty{})), unreachable(t)), codes.Internal)
	check.Equal(t, "names the type: "+err.Error(), strings.Contains(err.Error(), "Empty"), true)
	for _, none := range []proto.Message{nil, (*pb.SimpleResponse)(nil)} {
		_ = unary.expect(t, callThrough(t, check.NewPool(t, check.Answering(none)), unreachable(t)), codes.Internal)
	}
	_ = unary.expect(t, callThrough(t, check.NewPool(t, check.FallingBack[proto.Message](nil)), returning(status.Error(codes.DataLoss, ""))), codes.DataLoss)
}

type keptReplies map[string]proto.Message

func (k keptReplies) Get(key string) (proto.Message, bool) { return k[key], k[key] != nil }
func (k keptReplies) Set(key string, m proto.Message)      { k[key] = m }

func TestCachedAnswerIsTheServersWhateverCallersDoToTheirs(t *testing.T) {
	for code, behave := range map[codes.Code]behaviour{codes.OK: responding, codes.NotFound: returning(status.Error(codes.NotFound, "none"))} {
		var served atomic.Int32
		pool := check.NewPool(t, policies.Cache(keptReplies{}, func(job executor.Job) string { return job.Payload.(*pb.SimpleRequest).String() }))
		client := pb.NewTestServiceClient(callThrough(t, pool, func(ctx context.Context, respond func()) error {
			served.Add(1)
			return behave(ctx, respond)
		}, grpcexec.WithTaskOptions(func(_ context.Context, _ string, request any) []executor.TaskOption {
			return []executor.TaskOption{executor.Payload(request)}
		})))
		for range 3 {
			reply, err := client.UnaryCall(t.Context(), &pb.SimpleRequest{ResponseSize: 1})
			if check.Equal(t, "code", status.Code(err), code); err == nil {
				check.Equal(t, "reply", reply.GetHostname(), "reply")
				reply.Hostname = "changed"
			}
		}
		check.Equal(t, "calls served", served.Load(), 1)
	}
}
