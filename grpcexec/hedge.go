package grpcexec

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/proto"

	"github.com/penstock-go/penstock/internal/adapter"
)

// hedge makes an attempt of up to two copies, and gives the caller what one of them got.
func (c *invocation) hedge(ctx context.Context, reply proto.Message) error {
	blank := reply.ProtoReflect().Type()
	winner := adapter.Hedge(ctx, c.hedger, c.route, &hedgedCopy{invocation: c, reply: reply},
		func() *hedgedCopy { return &hedgedCopy{invocation: c, reply: blank.New().Interface()} })
	for _, option := range c.options {
		switch option := option.(type) {
		case grpc.HeaderCallOption:
			*option.HeaderAddr = winner.header
		case grpc.TrailerCallOption:
			*option.TrailerAddr = winner.trailer
		case grpc.PeerCallOption:
			*option.PeerAddr = winner.peer
		}
	}
	if c.trailer = winner.trailer; winner.err != nil {
		return winner.err
	}
	return fill(reply, winner.reply)
}

// A hedgedCopy has its own place for all that gRPC writes, since two may run at once.
type hedgedCopy struct {
	invocation      *invocation
	reply           proto.Message
	header, trailer metadata.MD
	peer            peer.Peer
	err             error
}

func (h *hedgedCopy) Send(ctx context.Context) bool {
	c := h.invocation
	options := slices.DeleteFunc(withoutOnFinish(nil, c.options), isOutput)
	options = append(options, grpc.Header(&h.header), grpc.Trailer(&h.trailer), grpc.Peer(&h.peer))
	h.err = c.invoke(ctx, c.method, c.request, h.reply, c.conn, options...)
	if h.err == nil {
		return true
	}
	// A server that has no quota left for the second copy may yet answer the first.
	code := statusOf(h.err).Code()
	return ctx.Err() == nil && !c.fails(code) && code != codes.ResourceExhausted
}

func (*hedgedCopy) Discard() {}

func isOutput(option grpc.CallOption) bool {
	switch option.(type) {
	case grpc.HeaderCallOption, grpc.TrailerCallOption, grpc.PeerCallOption:
		return true
	}
	return false
}
