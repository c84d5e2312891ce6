package httpexec_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
)

func TestUnsendableRequestIsTriedOnceAndIsTheCallersFault(t *testing.T) {
	const both protocol = 0
	body := func(r *http.Request, length int64, open func() io.Reader) {
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
		r.Body, r.ContentLength = io.NopCloser(open()), length
	}
	order := func() io.Reader { return strings.NewReader("order") }
	for name, c := range map[string]struct {
		only  protocol
		spoil func(*http.Request)
	}{
		"a newline in a header":  {both, func(r *http.Request) { r.Header.Set("A", "b\nc") }},
		"a space in its name":    {both, func(r *http.Request) { r.Header.Set("A b", "c") }},
		"a newline in a trailer": {both, func(r *http.Request) { r.Trailer = http.Header{"A": {"b\nc"}} }},
		"no header":              {both, func(r *http.Request) { r.Header = nil }},
		"a misspelt scheme":      {both, func(r *http.Request) { r.URL.Scheme = "htp" }},
		"a bad method":           {both, func(r *http.Request) { r.Method = "G T" }},
		"no host":                {both, func(r *http.Request) { r.URL.Host = "" }},
		"a bad port":             {both, func(r *http.Request) { r.URL.Host = "127.0.0.1:99999" }},
		"a body that fails": {both, func(r *http.Request) {
			body(r, 5, func() io.Reader { return iotest.ErrReader(io.ErrUnexpectedEOF) })
		}},
		"a closed file": {both, func(r *http.Request) {
			file, _ := os.Open("doc.go")
			file.Close()
			r.Body, r.GetBody, r.ContentLength = file, nil, 5
		}},
		"a long body": {both, func(r *http.Request) { body(r, 2, order) }},
		"a forbidden trailer": {both, func(r *http.Request) {
			body(r, -1, order)
			r.Trailer = http.Header{"Content-Length": {"5"}}
		}},
		"a short body":          {http1, func(r *http.Request) { body(r, 9, order) }},
		"a length with no body": {http1, func(r *http.Request) { r.Body, r.ContentLength = nil, 5 }},
		"a control character":   {http1, func(r *http.Request) { r.URL.RawQuery = "a\x01" }},
		"a bad Host":            {http2, func(r *http.Request) { r.Host = "a b" }},
		"a bad path":            {http2, func(r *http.Request) { r.URL.Opaque = "a" }},
		"Upgrade":               {http2, func(r *http.Request) { r.Header.Set("Upgrade", "chat") }},
		"Connection":            {http2, func(r *http.Request) { r.Header.Set("Connection", "chat") }},
		"Transfer-Encoding":     {http2, func(r *http.Request) { r.Header.Set("Transfer-Encoding", "gzip") }},
		"too many headers":      {http2, func(r *http.Request) { r.Header.Set("A", strings.Repeat("b", 2<<20)) }},
	} {
		for _, p := range []protocol{http1, http2} {
			if c.only != both && c.only != p {
				continue
			}
			t.Run(name, func(t *testing.T) {
				blaming, parties := check.Blaming()
				s := p.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if r.Method != http.MethodGet {
						echo(w, r)
						untilCanceled(w, r)
					}
				})).through(check.NewPool(t, retryAtOnce(3), check.HairTrigger(), blaming),
					httpexec.WithRoute(func(*http.Request) string { return "one" }),
					httpexec.WithIdempotent(func(*http.Request) bool { return true }))
				s.expect("GET /", 200) // brings HTTP/2's settings
				<-parties
				r := s.request(t.Context(), "PUT /")
				c.spoil(r)
				if response, err := s.client.Transport.RoundTrip(r); err == nil {
					response.Body.Close()
					t.Fatal("it was sent")
				} else if party := <-parties; party != executor.Caller || len(parties) > 0 {
					t.Fatalf("%v: blamed on the %v, and retried %d times", err, party, len(parties))
				}
				s.expect("GET /", 200)
			})
		}
	}
}

func TestRequestForWhatAHostDoesNotImplementOpensNoBreaker(t *testing.T) {
	for _, status := range []int{501, 505} {
		s := http1.serve(t, replying(status)).through(check.NewPool(t, check.HairTrigger()))
		s.expect("BREW /", status)
		s.expect("BREW /", status)
	}
}

func TestBadCertificateIsNotRetried(t *testing.T) {
	for name, ours := range map[string]bool{"the host's": false, "ours": true} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(unreachable(t))
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}
			server.StartTLS()
			defer server.Close()
			base := http.RoundTripper(&http.Transport{})
			if ours {
				base = server.Client().Transport
			}
			blaming, parties := check.Blaming()
			client := &http.Client{Transport: httpexec.Transport(check.NewPool(t, retryAtOnce(3), blaming).Executor, base)}
			err := (&site{client: client}).try((&site{t: t, url: server.URL}).request(t.Context(), "GET /")).err
			check.Equal(t, "attempts after "+err.Error(), len(parties), 1)
		})
	}
}

func TestHTTPSToAPlainPortIsTheCallersFaultAndKeepsItsError(t *testing.T) {
	s := http1.serve(t, echo).through(check.NewPool(t, retryAtOnce(3), check.HairTrigger()))
	r := s.request(t.Context(), "GET /")
	r.URL.Scheme = "https"
	check.Equal(t, "the error", s.try(r).err.(*url.Error).Err, http.ErrSchemeMismatch) //nolint:errorlint // as bare
	s.expect("GET /", 200)
}

func TestFailedDialIsRetriedAndBlamedOnWhoeverCausedIt(t *testing.T) {
	for errno, want := range map[syscall.Errno]executor.Party{syscall.EMFILE: executor.Nobody, syscall.ECONNREFUSED: executor.Dependency} {
		blaming, parties := check.Blaming()
		s := http1.serve(t, unreachable(t)).through(check.NewPool(t, retryAtOnce(2), blaming))
		s.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("socket", errno)}
		}
		check.Equal(t, "matches its cause", errors.Is(s.try(s.request(t.Context(), "GET /")).err, errno), true)
		check.Equal(t, "attempts", len(parties), 2)
		check.Equal(t, "party", <-parties, want)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestUploadThatStallsIsNotTheHostsFault(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		blaming, parties := check.Blaming()
		expiries := make(chan context.CancelFunc, 1)
		expiring := check.Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
			ctx, expire := context.WithCancel(ctx)
			expiries <- expire
			return next(ctx, job)
		})
		s := p.serve(t, echo).through(check.NewPool(t, expiring, blaming))
		r := s.request(t.Context(), "POST /")
		r.ContentLength, r.GetBody = 5, nil
		r.Body = io.NopCloser(readerFunc(func([]byte) (int, error) {
			(<-expiries)()
			return 0, os.ErrDeadlineExceeded
		}))
		check.Equal(t, "failed", s.try(r).err != nil, true)
		check.Equal(t, "party", <-parties, executor.Client)
	})
}
