package grpcexec_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/grpcexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func retryAtOnce(attempts int) executor.Middleware {
	return policies.Retry(attempts, policies.WithBackoff(0, 0))
}

// token is credentials for a call, which may fail.
type token struct {
	err    error
	secure bool
}

func (k token) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return nil, k.err
}
func (k token) RequireTransportSecurity() bool { return k.secure }

func TestUnsendableCallIsTriedOnceAndIsTheCallersFault(t *testing.T) {
	for name, c := range map[string]struct {
		metadata       []string
		request, reply any
		option         grpc.CallOption
	}{
		"a newline in metadata":  {metadata: []string{"a", "b\nc"}},
		"a space in its key":     {metadata: []string{"a b", "c"}},
		"an empty key":           {metadata: []string{"", "c"}},
		"too much metadata":      {metadata: []string{"a", strings.Repeat("b", 10_000)}},
		"text that is not UTF-8": {request: &pb.SimpleRequest{ResponseStatus: &pb.EchoStatus{Message: "\xff"}}},
		"no message":             {request: 7},
		"no reply":               {reply: 7},
		"too large":              {option: grpc.MaxCallSendMsgSize(1)},
		"an unknown compressor":  {option: grpc.UseCompressor("none")},
		"failing credentials":    {option: grpc.PerRPCCredentials(token{err: io.ErrClosedPipe})},
		"an illegal status":      {option: grpc.PerRPCCredentials(token{err: status.Error(codes.NotFound, "")})},
		"secret credentials":     {option: grpc.PerRPCCredentials(token{secure: true})},
	} {
		t.Run(name, func(t *testing.T) {
			blaming, parties := check.Blaming()
			address := listen(t, responding, grpc.MaxHeaderListSize(5000))
			bare, wrapped := dial(t, address), dial(t, address, grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(
				check.NewPool(t, retryAtOnce(3), check.HairTrigger(), blaming).Executor,
				grpcexec.WithIdempotent(unary.name), grpcexec.WithRetryCodes(codes.Internal))))
			invoke := func(conn *grpc.ClientConn) string {
				return conn.Invoke(metadata.AppendToOutgoingContext(t.Context(), c.metadata...), unary.name,
					cmp.Or[any](c.request, &pb.SimpleRequest{ResponseSize: 1}), cmp.Or[any](c.reply, &pb.SimpleResponse{}),
					cmp.Or[grpc.CallOption](c.option, grpc.EmptyCallOption{})).Error()
			}
			err := invoke(wrapped)
			check.Equal(t, "error", err, invoke(bare))
			check.Equal(t, "attempts", len(parties), 1)
			check.Equal(t, "the party of "+err, <-parties, executor.Caller)
			_ = unary.expect(t, wrapped, codes.OK)
		})
	}
}

func TestServersOwnMarshalingErrorIsItsFault(t *testing.T) {
	blaming, parties := check.Blaming()
	_ = unary.expect(t, callThrough(t, check.NewPool(t, blaming), returning(status.Error(codes.Internal, "grpc: error while marshaling: x"))), codes.Internal)
	check.Equal(t, "party", <-parties, executor.Dependency)
}

func TestBadCertificateIsNotRetried(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	blaming, parties := check.Blaming()
	conn, err := grpc.NewClient(listen(t, unreachable(t), grpc.Creds(credentials.NewServerTLSFromCert(&untrusted.TLS.Certificates[0]))),
		grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{})),
		grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(check.NewPool(t, retryAtOnce(3), blaming).Executor, grpcexec.WithIdempotent(unary.name))))
	check.Must(t, err)
	defer conn.Close()
	_ = unary.expect(t, conn, codes.Unavailable)
	check.Equal(t, "attempts", len(parties), 1)
}

func TestPushbackIsHeeded(t *testing.T) {
	for pushback, want := range map[string]struct {
		attempts int
		wait     time.Duration
	}{"3": {2, 3 * time.Millisecond}, "0": {2, 0}, "-1": {1, 0}, "soon": {1, 0}, "1 2": {1, 0}} {
		var waits []time.Duration
		pool := check.NewPool(t, retryAtOnce(2), check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			err := next(ctx, job)
			wait, _ := executor.RetryAfter(err)
			waits = append(waits, wait)
			return err
		}))
		_ = unary.expect(t, callThrough(t, pool, func(ctx context.Context, _ func()) error {
			_ = grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": strings.Fields(pushback)})
			return status.Error(codes.Unavailable, "busy")
		}, grpcexec.WithIdempotent(unary.name)), codes.Unavailable)
		check.Equal(t, "attempts after "+pushback, len(waits), want.attempts)
		check.Equal(t, "wait after "+pushback, waits[0], want.wait)
	}
}

func TestOnFinishIsCalledOnceWithTheCallersError(t *testing.T) {
	for name, pool := range map[string]*check.Pool{"retried": check.NewPool(t, retryAtOnce(3)), "refused": check.NewPool(t).Saturate()} {
		var finished []error
		conn := callThrough(t, pool, returning(status.Error(codes.Unavailable, "busy")), grpcexec.WithIdempotent(unary.name))
		_, err := pb.NewTestServiceClient(conn).UnaryCall(t.Context(), &pb.SimpleRequest{}, grpc.OnFinish(func(err error) { finished = append(finished, err) }))
		check.Equal(t, name+": calls", len(finished), 1)
		check.Equal(t, name+": the caller's error", errors.Is(finished[0], err), true)
	}
}

func TestHedgeGivesTheCallerAllThatTheWinnerGot(t *testing.T) {
	var copies, finishes atomic.Int32
	lost := make(chan error, 1)
	pool := check.NewPool(t, check.HairTrigger())
	conn := callThrough(t, pool, func(ctx context.Context, respond func()) error {
		if copies.Add(1) == 1 {
			_ = grpc.SendHeader(ctx, metadata.Pairs("from", "loser"))
			lost <- untilCanceled(ctx, nil)
			return nil
		}
		respond()
		return errors.Join(grpc.SetHeader(ctx, metadata.Pairs("from", "winner")), grpc.SetTrailer(ctx, metadata.Pairs("sum", "7")))
	}, grpcexec.WithIdempotent(unary.name), grpcexec.WithHedge(time.Millisecond))
	var header, trailer metadata.MD
	var server peer.Peer
	reply, err := pb.NewTestServiceClient(conn).UnaryCall(t.Context(), &pb.SimpleRequest{},
		grpc.Header(&header), grpc.Trailer(&trailer), grpc.Peer(&server), grpc.OnFinish(func(error) { finishes.Add(1) }))
	check.Must(t, err)
	check.Equal(t, "reply", reply.GetHostname(), "reply")
	check.Equal(t, "header and trailer", strings.Join(append(header["from"], trailer["sum"]...), " "), "winner 7")
	check.Equal(t, "peer", server.Addr.String(), conn.Target())
	check.Equal(t, "calls of OnFinish", finishes.Load(), 1)
	check.Equal(t, "the loser's ending", check.Receive(t, lost), context.Canceled)
	pool.Next(executor.Succeeded)
	_ = unary.expect(t, conn, codes.OK)
}

func TestUndeclaredCallIsNotHedged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var copies atomic.Int32
		intercept := grpcexec.UnaryClientInterceptor(check.NewPool(t).Executor, grpcexec.WithHedge(time.Second))
		check.Must(t, intercept(t.Context(), unary.name, nil, &pb.SimpleResponse{}, nil,
			func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error {
				copies.Add(1)
				time.Sleep(time.Minute)
				return nil
			}))
		check.Equal(t, "copies", copies.Load(), 1)
	})
}

func TestOptionOfTheOtherSidePanicsByName(t *testing.T) {
	pool := check.NewPool(t).Executor
	for name, option := range map[string]grpcexec.Option{
		"WithIdempotent": grpcexec.WithIdempotent(), "WithRetryCodes": grpcexec.WithRetryCodes(), "WithHedge": grpcexec.WithHedge(1),
	} {
		check.Panics(t, "grpcexec: "+name+" is an option for a client, and was given to a server", func() { grpcexec.StreamServerInterceptor(pool, option) })
	}
	check.Panics(t, "grpcexec: WithRefusal is an option for a server, and was given to a client", func() { grpcexec.StreamClientInterceptor(pool, grpcexec.WithRefusal(nil)) })
}

func TestTaskOptionsSeeTheRequestOnBothSides(t *testing.T) {
	payload := grpcexec.WithTaskOptions(func(_ context.Context, _ string, request any) []executor.TaskOption {
		return []executor.TaskOption{executor.Payload(request)}
	})
	server, client := check.NewPool(t), check.NewPool(t)
	conn := dial(t, listen(t, responding, interceptors(server, payload)...), grpc.WithUnaryInterceptor(grpcexec.UnaryClientInterceptor(client.Executor, payload)))
	_, err := pb.NewTestServiceClient(conn).UnaryCall(t.Context(), &pb.SimpleRequest{ResponseSize: 7})
	check.Must(t, err)
	for _, pool := range []*check.Pool{server, client} {
		check.Equal(t, "the payload's field", pool.Next(executor.Succeeded).Payload.(*pb.SimpleRequest).GetResponseSize(), 7)
	}
}
