// Package grpcexec runs gRPC handlers and outgoing calls as jobs of an executor.
//
// [UnaryServerInterceptor], [StreamServerInterceptor], [UnaryClientInterceptor] and
// [StreamClientInterceptor] take options whose names httpexec shares. A job is named for its full
// method, such as "/shop.Orders/Get". Health checks go around the executor. [Graceful] runs a server
// and stops it.
//
// The chain sees Unknown, DeadlineExceeded, Internal, Unavailable and DataLoss as failures, and any
// other code as a success. When a call does not run, or is cut short, it ends with:
//
//	Unavailable, RetryInfo         refused: saturated, shed, shut down, or by a layer such as a breaker
//	ResourceExhausted, RetryInfo   refused for a rate or quota limit
//	DeadlineExceeded               a timeout passed
//	Unavailable                    ShutdownNow cancelled it, or it returned another executor's refusal
//	Canceled                       the client left
//	InvalidArgument                the route or tenant is longer than executor.MaxLabelLength
//	Internal                       it or a layer panicked
//
// A handler is cut short if its context has ended and it returns Canceled, DeadlineExceeded, a plain
// error, or nil without having sent a message. A late answer is still an answer.
//
// RetryInfo is the wait that a layer gave, or else one second. A server also sends it as the trailer
// grpc-retry-pushback-ms, which is negative instead if the handler has run.
//
// A handler's failure is marked as executor.Client's if the client left or stalled, if its deadline
// passed, if it sent a bad message or too few, or if a stream that was sending ran into a Timeout.
package grpcexec
