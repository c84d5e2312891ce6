package httpexec

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"math"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// unsendable begins each error that net/http has for a request that no host could answer. They have
// no types. A test provokes them in the real net/http.
var unsendable = []string{
	"unsupported protocol scheme",
	"http: nil Request.",
	"http: no Host in request URL",
	"http: Request.",       // Write on a request with no host; a ContentLength with no body
	"http: ContentLength=", // with a body of another length
	"http: invalid Host header",
	"http: Transport does not support",
	"net/http: invalid ", // header, trailer or method
	"net/http: can't write control character",
	"net/http: request canceled", // through Request.Cancel
	"net/http: Transport.Dial",   // a hook returned nothing
	"invalid Trailer key",
	"invalid proxy address",
	"http2: invalid Host header",
	"http2: invalid HTTP ", // header or trailer
	"http2: invalid Trailer key",
	"http2: invalid request :path",
	"http2: invalid :protocol",
	"http2: invalid Upgrade request header",
	"http2: invalid Connection request header",
	"http2: invalid Transfer-Encoding request header",
	"http2: request header list larger",
	"http2: request body larger",
}

// mark tells the layers whose fault a RoundTripper's error is, and whether a retry could mend it.
// It reports whether there was anything to tell.
func mark(err error) (error, bool) {
	switch {
	case isCallersError(err):
		return adapter.CallersFault(err), true
	case isBadCertificate(err):
		return executor.Permanent(err), true
	case isOutOfSockets(err):
		return executor.Blame(executor.Nobody, err), true
	}
	return err, false
}

func isCallersError(err error) bool {
	_, badAddress := errors.AsType[*net.AddrError](err)
	_, badFile := errors.AsType[*fs.PathError](err) // the request's body
	// An https URL for a plain HTTP port has the job name of the right URL.
	header, notTLS := errors.AsType[tls.RecordHeaderError](err)
	if badAddress || badFile || notTLS && string(header.RecordHeader[:]) == "HTTP/" {
		return true
	}
	for ; err != nil; err = errors.Unwrap(err) {
		if adapter.HasAnyPrefix(err.Error(), unsendable) {
			return true
		}
	}
	return false
}

// isBadCertificate is true of the host's certificate, and of a handshake that the host refused,
// which is how TLS 1.2 says that it wants another of ours.
func isBadCertificate(err error) bool {
	_, theirs := errors.AsType[*tls.CertificateVerificationError](err)
	alert, ok := errors.AsType[*net.OpError](err)
	return theirs || ok && adapter.IsTLSRefusal(alert.Error())
}

// isOutOfSockets says whether this machine had no descriptor or local port left.
func isOutOfSockets(err error) bool {
	call, ok := errors.AsType[*os.SyscallError](err)
	return ok && slices.ContainsFunc([]error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.EADDRNOTAVAIL},
		func(shortage error) bool { return errors.Is(call, shortage) })
}

// failureOf tells the chain that a response is a failure, and whether and when to try again.
func failureOf(response *http.Response) error {
	code := response.StatusCode
	var err error = &StatusError{Code: code}
	if after, ok := retryAfter(response.Header); ok {
		err = executor.RetryLater(err, after)
	}
	switch {
	case code == http.StatusNotImplemented, code == http.StatusHTTPVersionNotSupported:
		return adapter.CallersFault(err)
	case discouraged(response):
		return executor.Permanent(err)
	}
	return err
}

// retryAfter reads a Retry-After of either form. A date is measured against the server's own clock,
// if it sent a Date.
func retryAfter(header http.Header) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return at.Sub(now), true
	}
	return time.Until(at), true
}
