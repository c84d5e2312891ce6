package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

const incidentLength = 30 * time.Second

const frontPage = `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>The shop</title>
<body style="font: 1rem/2 system-ui; margin: 1rem">
<form method="post" target="reply">
  For 30 seconds, cause
  <button formaction="/cause/overload">an overload</button>
  <button formaction="/cause/outage">an outage</button>
  <button formaction="/cause/hang">a hung job</button>
</form>
<iframe name="reply" title="What is happening" style="border: 0; width: 100%; height: 4rem"></iframe>
<p><a href="/debug/executors/" target="_blank">Watch it on the live page</a>
`

// host serves until ctx ends, and lets a visitor cause incidents and change the settings.
func (d *demo) host(ctx context.Context) error {
	return d.open(ctx, func() error {
		reloadOnHangup(d.pool, d.path)
		d.offerIncidents(ctx)
		d.greet()
		d.printf(`
Open the first address to cause an incident, or try
  curl %[1]s/products/7
  curl %[1]s/orders -d product=7
  curl %[1]s/cause/overload -X POST   # or outage, or hang

To change the settings, edit %[2]s and run
  kill -HUP %[3]d

`, d.url(), d.path, os.Getpid())
		return d.serve(ctx, d.listener)
	})
}

// offerIncidents adds the routes by which a visitor starts a scene. Each runs once at a time.
func (d *demo) offerIncidents(ctx context.Context) {
	d.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, frontPage) })

	stuck := hang
	stuck.rate, stuck.patience = 10, incidentLength
	for name, s := range map[string]scene{"overload": overload, "outage": outage, "hang": stuck} {
		s.length = incidentLength
		var playing sync.Mutex
		cause := func(w http.ResponseWriter, _ *http.Request) {
			if !playing.TryLock() {
				http.Error(w, "That is happening already.", http.StatusConflict)
				return
			}
			go func() {
				defer playing.Unlock()
				if seen, err := d.play(ctx, s); err != nil {
					log.Print(err)
				} else {
					d.printf("%s, as its customers saw it\n%s\n", s.title, seen)
				}
			}()
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprintf(w, "%s, for %v. %s\n", s.title, s.length, s.expect)
		}
		d.mux.Handle("POST /cause/"+name, http.NewCrossOriginProtection().Handler(http.HandlerFunc(cause)))
	}
}
