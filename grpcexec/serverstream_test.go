package grpcexec_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/penstock-go/penstock/executor"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

// openDuplex starts a server whose every stream is handled by handle, and returns a way to open one.
func openDuplex(t *testing.T, pool *check.Pool, handle func(grpc.ServerStream) error) (*grpc.ClientConn, func() grpc.ClientStream) {
	anyMethod := grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) })
	conn := dial(t, listen(t, responding, append(interceptors(pool), anyMethod)...))
	return conn, func() grpc.ClientStream {
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Duplex/Talk")
		check.Must(t, err)
		return stream
	}
}

func receiveAll(stream interface{ RecvMsg(any) error }) (err error) {
	for err == nil {
		err = stream.RecvMsg(new(pb.Payload))
	}
	return err
}

// forEachStall runs test with each handler that a client blocks by doing nothing.
func forEachStall(t *testing.T, test func(*testing.T, func(grpc.ServerStream) error)) {
	t.Run("Recv", func(t *testing.T) { test(t, func(stream grpc.ServerStream) error { return receiveAll(stream) }) })
	t.Run("Send", func(t *testing.T) {
		test(t, func(stream grpc.ServerStream) (err error) {
			for block := (&pb.Payload{Body: make([]byte, 256<<10)}); err == nil; {
				err = stream.SendMsg(block)
			}
			return err
		})
	})
}

func TestStalledClientsHoldNoWorker(t *testing.T) {
	forEachStall(t, func(t *testing.T, blocking func(grpc.ServerStream) error) {
		pool := check.NewPool(t).Resize(2, 10)
		conn, open := openDuplex(t, pool, blocking)
		for parked := range 3 {
			open()
			check.Eventually(t, "the handler to park", func() bool { return pool.Stats().Active == parked+1 })
		}
		_ = unary.expect(t, conn, codes.OK)
	})
}

func TestBlockedHandlerWakesAtTimeoutAndItsClientIsBlamed(t *testing.T) {
	forEachStall(t, func(t *testing.T, blocking func(grpc.ServerStream) error) {
		pool := check.NewPool(t, policies.Timeout(20*time.Millisecond))
		_, open := openDuplex(t, pool, blocking)
		stream := open()
		job := pool.Next(executor.Failed)
		job.Blames(t, executor.Client)
		check.Equal(t, "timed out", errors.Is(job.Err, policies.ErrTimeout), true)
		check.Equal(t, "code", status.Code(receiveAll(stream)), codes.DeadlineExceeded)
		check.Equal(t, "pushback", fmt.Sprint(stream.Trailer().Get("grpc-retry-pushback-ms")), "[-1]")
	})
}

func TestBlockedHandlerWakesAtShutdownNow(t *testing.T) {
	forEachStall(t, func(t *testing.T, blocking func(grpc.ServerStream) error) {
		pool := check.NewPool(t)
		_, open := openDuplex(t, pool, func(stream grpc.ServerStream) error {
			time.AfterFunc(250*time.Millisecond, func() { pool.ShutdownNow() }) // long enough to count as blocked
			return blocking(stream)
		})
		stream := open()
		check.Equal(t, "stopped", errors.Is(pool.Next(executor.Failed).Err, executor.ErrStopped), true)
		check.Equal(t, "code", status.Code(receiveAll(stream)), codes.Unavailable)
	})
}

func TestWhatAClientSendsOnAStreamCannotOpenABreaker(t *testing.T) {
	for name, misbehave := range map[string]func(grpc.ClientStream) error{
		"nothing":       grpc.ClientStream.CloseSend,
		"the wrong one": func(stream grpc.ClientStream) error { return stream.SendMsg(&pb.Payload{Body: []byte{0xff}}) },
		"too much":      func(stream grpc.ClientStream) error { return stream.SendMsg(&pb.Payload{Body: make([]byte, 5<<20)}) },
	} {
		for outcome, fail := range map[executor.Outcome]func(error) error{
			executor.Failed:   func(err error) error { return fmt.Errorf("receiving: %w", err) },
			executor.Panicked: func(err error) error { panic(err) },
		} {
			if name == "nothing" && outcome == executor.Panicked {
				continue // the end of a stream is no error, and a panic after it is the handler's own
			}
			t.Run(fmt.Sprint(name, "/", outcome), func(t *testing.T) {
				pool := check.NewPool(t)
				_, open := openDuplex(t, pool, func(stream grpc.ServerStream) error {
					return fail(stream.RecvMsg(new(pb.EchoStatus))) // whose second field must be UTF-8
				})
				_ = misbehave(open())
				pool.Next(outcome).Blames(t, executor.Client)
			})
		}
	}
}

func TestStreamThatRunsIntoATimeoutIsAFaultOnlyIfItSentNothing(t *testing.T) {
	for want, first := range map[executor.Party]behaviour{executor.Client: responding, executor.Dependency: returning(nil)} {
		pool := check.NewPool(t, policies.Timeout(100*time.Millisecond))
		_ = streaming.expect(t, serve(t, pool, func(ctx context.Context, respond func()) error {
			_ = first(ctx, respond)
			return untilCanceled(ctx, nil)
		}), codes.DeadlineExceeded)
		pool.Next(executor.Failed).Blames(t, want)
	}
}

func TestOnlyAStreamingCallIsAStream(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		_ = m.expect(t, serve(t, check.NewPool(t), func(ctx context.Context, _ func()) error {
			job, _ := executor.JobOf(ctx)
			check.Equal(t, "is a stream", job.Streaming(), m.name == streaming.name)
			return nil
		}), codes.OK)
	})
}
