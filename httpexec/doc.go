// Package httpexec runs HTTP handlers and outgoing HTTP calls as jobs of an executor.
//
// [Middleware] wraps a handler, which keeps its goroutine and all that its ResponseWriter can do.
// [Transport] wraps an http.RoundTripper. Both take options whose names grpcexec shares.
// [Graceful] runs a server and stops it.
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
//
// That reply has the headers of outer middleware, none of the handler's, and Cache-Control: no-store.
// Retry-After is the wait that a layer gave, or else one second, and is sent only if the handler never
// ran. A Timeout waits for the handler, and whatever it then writes is sent, except that a 200 with no
// body becomes the 504. To mark a response that is under way as incomplete, panic with
// http.ErrAbortHandler.
//
// # A server's clients
//
// The job is parked while its handler waits to read the body or to write the response. If a layer or
// ShutdownNow ends the job's context, such a call has a tenth of a second more, and then fails. That
// needs the deadlines of http.ResponseController, so a ResponseWriter further out must have Unwrap.
//
// A failure is marked as executor.Client's if the client left or stalled, if its body was broken or
// over an http.MaxBytesReader's limit, if the deadline that it sent passed, or if the status is 501 or
// 505. Any other bad input is for the handler to answer with a 4xx.
//
// A request becomes a stream, by executor.BeginStream, when it is hijacked, when it flushes a
// text/event-stream, or when it has flushed three times over a quarter of a second.
//
// Once a request has been queued for 10 ms, its body is read into memory: on HTTP/1 to notice a
// disconnect, if its length is known and at most 64 KiB, and on HTTP/2 to free the connection's
// flow-control window. That also answers an HTTP/2 client's Expect: 100-continue. One Middleware
// holds at most 32 MiB in this way.
package httpexec
