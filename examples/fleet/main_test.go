package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/internal/jaegertest"
	"github.com/penstock-go/penstock/internal/natsserver"
)

func checkTour(t *testing.T, url string) {
	t.Helper()
	jaegertest.ClearEnv(t)
	out, err := os.Create(filepath.Join(t.TempDir(), "out")) // several goroutines write to it
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if err := run(out, url, 2*time.Minute); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(out.Name())
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"server: " + url, "failures=2", "stopping west", "total resized 299\n", "dead letter: photo-13 (permanent: not an image)"} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestTourRunsByItself(t *testing.T) { checkTour(t, "") }

func TestTourLeavesNothingOnAGivenServer(t *testing.T) {
	server, err := natsserver.Start(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Stop()
	checkTour(t, server.URL())

	nc, err := nats.Connect(server.URL(), nats.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := js.AccountInfo(t.Context()); err != nil || info.Streams != 0 {
		t.Errorf("the server has %+v, %v; want no streams", info, err)
	}
}
