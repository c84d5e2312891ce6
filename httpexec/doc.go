// Package httpexec runs HTTP handlers and outgoing HTTP calls as jobs of an executor.
//
// [Middleware] wraps a handler, which keeps its goroutine and all that its ResponseWriter can do.
// [Transport] wraps an http.RoundTripper. Both take options whose names grpcexec shares.
//
// The chain sees a 5xx status as a [*StatusError], and any other as a success. When a handler does
// not run, or is cut short before it writes, Middleware answers in its place:
//
//	503, Retry-After   refused: saturated, shed, shut down, or by a layer such as a breaker
//	429, Retry-After   refused for a rate or quota limit
//	504                a timeout passed
//	503                ShutdownNow cancelled the handler
//	499                the client left
//	400                the route or tenant is longer than executor.MaxLabelLength
//	500                a layer panicked, or failed after the handler
package httpexec
