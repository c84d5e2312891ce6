package httpexec

import (
	"net"
	"net/http"
	"sync"
	"time"
)

// firstRequestTime is how long a stopping server waits for an accepted connection to speak.
const firstRequestTime = 500 * time.Millisecond

// newConns are the connections that have not finished a request yet. Server.Shutdown drops a request
// that it has not read, and waits for a silent connection all the same: 5 s on HTTP/1, and on HTTP/2
// until its deadline.
type newConns struct {
	spoken sync.Map // by net.Conn
}

func watchNewConns(server *http.Server) *newConns {
	n, next := new(newConns), server.ConnState
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			n.spoken.Store(conn, false)
		case http.StateActive:
			n.spoken.CompareAndSwap(conn, false, true)
		default:
			n.spoken.Delete(conn)
		}
		if next != nil {
			next(conn, state)
		}
	}
	return n
}

// settle gives the connections time for their first request, and closes those that stay silent.
func (n *newConns) settle() {
	for deadline := time.Now().Add(firstRequestTime); !n.empty() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	for conn, spoken := range n.spoken.Range {
		if !spoken.(bool) {
			_ = conn.(net.Conn).Close()
		}
	}
}

func (n *newConns) empty() bool {
	for range n.spoken.Range {
		return false
	}
	return true
}
