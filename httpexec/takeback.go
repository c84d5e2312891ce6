package httpexec

import (
	"maps"
	"net/http"
	"slices"
)

// This file lets a writer take back what its handler did, so that another reply can take its place.

// A heldResponse is a failure that is kept back until the job ends, in case a layer has a better
// answer. The server would have buffered it as long.
type heldResponse struct {
	header http.Header // as it was at WriteHeader
	body   []byte
}

func (w *writer) hold() { w.held = &heldResponse{header: maps.Clone(w.Header())} }

// begun reports whether it is too late for another reply.
func (w *writer) begun() bool { return w.status != 0 && w.held == nil }

// release passes on the held response, if there is one.
func (w *writer) release() {
	held := w.held
	if held == nil {
		return
	}
	w.held = nil
	// What the handler set after WriteHeader is no part of the header, but may be a trailer.
	header, late := w.Header(), http.Header{}
	for key, values := range header {
		if !slices.Equal(values, held.header[key]) {
			late[key] = values
		}
	}
	replace(header, held.header)
	w.ResponseWriter.WriteHeader(w.status)
	if len(held.body) > 0 {
		_, _ = w.ResponseWriter.Write(held.body) // the server buffers it, and meets any error later
	}
	maps.Copy(header, late)
}

// Header saves what outer middleware has set, before the handler can change it.
func (w *writer) Header() http.Header {
	header := w.ResponseWriter.Header()
	if !w.headerSaved {
		if w.headerSaved = true; len(header) > 0 {
			w.outerHeader = maps.Clone(header)
		}
	}
	return header
}

// restoreHeader undoes what the handler set for a response that it never sent.
func (w *writer) restoreHeader() {
	if w.headerSaved {
		replace(w.ResponseWriter.Header(), w.outerHeader)
	}
}

func replace(header, with http.Header) {
	clear(header)
	maps.Copy(header, with)
}
