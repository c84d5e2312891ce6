package httpexec_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/httpexec"
	check "github.com/penstock-go/penstock/internal/adapter/adaptertest"
	"github.com/penstock-go/penstock/policies"
)

func TestFlushDeadlinesAndFullDuplexWork(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, handle(httpexec.Middleware(check.NewPool(t).Executor), func(w http.ResponseWriter, r *http.Request) {
			control, later := http.NewResponseController(w), time.Now().Add(time.Hour)
			err := errors.Join(control.EnableFullDuplex(), control.SetReadDeadline(later), control.SetWriteDeadline(later), control.Flush())
			check.Equal(t, "the controller's errors", err, nil)
			_, hijacker := w.(http.Hijacker)
			check.Equal(t, "is a Hijacker", hijacker, p == http1)
			check.Equal(t, "pushing to a Go client", w.(http.Pusher).Push("/style", nil), error(http.ErrNotSupported))
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				fmt.Fprintln(w, lines.Text())
				w.(http.Flusher).Flush()
			}
		}))
		upload, say := io.Pipe()
		defer say.Close()
		response, err := s.client.Post(s.url, "text/plain", upload)
		check.Must(t, err)
		defer response.Body.Close()
		converse(t, say, response.Body)
	})
}

// converse checks that each line comes back before the next is sent.
func converse(t *testing.T, w io.Writer, r io.Reader) {
	t.Helper()
	heard := bufio.NewScanner(r)
	for _, word := range []string{"ping", "pong"} {
		fmt.Fprintln(w, word)
		heard.Scan()
		check.Equal(t, "echo", heard.Text(), word)
	}
}

// upgrade switches to a protocol that echoes until the client hangs up.
func upgrade(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, err := w.(http.Hijacker).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.Copy(conn, buffered.Reader)
	}
}

func (s *site) converseAfterUpgrade() {
	r := s.request(s.t.Context(), "GET /")
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response, err := s.client.Do(r)
	check.Must(s.t, err)
	defer response.Body.Close()
	converse(s.t, response.Body.(io.Writer), response.Body)
}

// An opaqueWriter offers its abilities only through Unwrap.
type opaqueWriter struct{ http.ResponseWriter }

func (w opaqueWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestHijackedConnectionIsLeftToItsHandlerEvenAfterATimeout(t *testing.T) {
	pool := check.NewPool(t, policies.Timeout(time.Millisecond))
	inner := handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		upgrade(t)(w, r)
	})
	for _, opaque := range []bool{false, true} {
		returned := make(chan bool, 1)
		http1.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if opaque {
				w = opaqueWriter{w}
			}
			inner.ServeHTTP(w, r) // a 504 written here would be logged, and fail the test
			returned <- true
		})).converseAfterUpgrade()
		check.Receive(t, returned)
		pool.Next(executor.Succeeded)
	}
}

func TestEveryWayOfWritingBeginsTheResponse(t *testing.T) {
	for want, write := range map[string]func(http.ResponseWriter){
		"bytes":  func(w http.ResponseWriter) { _, _ = w.Write([]byte("bytes")) },
		"string": func(w http.ResponseWriter) { _, _ = io.WriteString(w, "string") },
		"copy":   func(w http.ResponseWriter) { _, _ = io.CopyN(w, strings.NewReader("copy"), 4) },
		"":       func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
	} {
		pool := check.NewPool(t, policies.Timeout(time.Millisecond))
		s := http1.serve(t, handle(httpexec.Middleware(pool.Executor), func(w http.ResponseWriter, r *http.Request) {
			write(w)
			<-r.Context().Done()
		}))
		check.Equal(t, "body", s.expect("GET /", 200).body, want)
	}
}

func TestTrailersPassBothWays(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, p protocol) {
		s := p.serve(t, handle(httpexec.Middleware(check.NewPool(t).Executor), func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			echo(w, r)
			w.Header().Set("Sum", r.Trailer.Get("Sum"))
		}))
		r := s.request(t.Context(), "POST / order")
		r.ContentLength, r.Trailer = -1, http.Header{"Sum": {"42"}}
		check.Equal(t, "declared trailer", s.send(r, 200).trailer.Get("Sum"), "42")
		if p == http2 {
			return // which drops undeclared trailers
		}
		r = s.request(t.Context(), "POST /")
		r.ContentLength, r.Trailer = -1, http.Header{}
		r.Body = io.NopCloser(io.MultiReader(strings.NewReader("order"), atEOF(func() { r.Trailer.Set("Sum", "43") })))
		check.Equal(t, "undeclared trailer", s.send(r, 200).trailer.Get("Sum"), "43")
	})
}

type atEOF func()

func (f atEOF) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestTemporaryFilesOfAnUploadAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	countFiles := func() string {
		files, _ := os.ReadDir(dir)
		return fmt.Sprint(len(files))
	}
	s := http1.serve(t, handle(httpexec.Middleware(check.NewPool(t).Executor), func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseMultipartForm(1)
		fmt.Fprint(w, countFiles())
	}))
	var body strings.Builder
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "upload.txt")
	check.Must(t, err)
	fmt.Fprint(file, "more than one byte")
	check.Must(t, form.Close())
	r := s.request(t.Context(), "POST / "+body.String())
	r.Header.Set("Content-Type", form.FormDataContentType())

	s.transport.MaxConnsPerHost = 1 // the second request follows the first one's clean-up
	check.Equal(t, "files during the upload", s.send(r, 200).body, "1")
	check.Equal(t, "files after it", s.expect("GET /", 200).body, "0")
}
