// Package grpcexec runs gRPC handlers and outgoing calls as jobs of an executor.
//
// [UnaryServerInterceptor], [StreamServerInterceptor], [UnaryClientInterceptor] and
// [StreamClientInterceptor] take options whose names httpexec shares. A job is named for its full
// method, such as "/shop.Orders/Get". Health checks go around the executor.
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
package grpcexec
