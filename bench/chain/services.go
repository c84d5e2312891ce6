package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

func isUrgent(r *http.Request) bool { return r.URL.RawQuery == "urgent" }

// A chain is the three services, which run until their context ends.
type chain struct {
	url        string       // of the first
	sentToLast atomic.Int64 // requests, the refused ones included
}

func startChain(ctx context.Context, c contender, connections int) *chain {
	ch := new(chain)
	last := c.server(ctx, querying(connections), false)
	ch.url = serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ch.sentToLast.Add(1)
		last.ServeHTTP(w, r)
	}))
	for _, first := range []bool{false, true} {
		ch.url = serve(ctx, c.server(ctx, calling(c.client(ctx, newTransport()), ch.url), first))
	}
	return ch
}

func serve(ctx context.Context, h http.Handler) (url string) {
	mux := http.NewServeMux()
	mux.Handle("GET /items", h)
	server := httptest.NewServer(mux)
	context.AfterFunc(ctx, server.Close)
	return server.URL + "/items"
}

func newTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 1000} }

// querying waits its turn for a connection, and then holds it for a query that cannot be cancelled.
func querying(connections int) http.HandlerFunc {
	taken := make(chan struct{}, connections)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case taken <- struct{}{}:
			time.Sleep(queryTime)
			<-taken
		case <-r.Context().Done():
			w.WriteHeader(http.StatusInternalServerError)
		}
	}
}

// calling answers 502 for any failure of the next service, as a plain handler would.
func calling(transport http.RoundTripper, url string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !get(r.Context(), transport, url) {
			w.WriteHeader(http.StatusBadGateway)
		}
	}
}

func get(ctx context.Context, transport http.RoundTripper, url string) (ok bool) {
	response, err := transport.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil)))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK
}
