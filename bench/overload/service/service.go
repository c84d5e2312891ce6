// Package service is the server that takes real load, on loopback and in a process of its own.
package service

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq" // the "postgres" driver
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Where the one handler is served.
const (
	Path   = "/work"
	Method = "/overload.Service/Work"
)

// A Spec says what the handler does: it computes, then sleeps, then queries.
type Spec struct {
	GRPC        bool
	Rounds      int // of Compute
	Sleep       time.Duration
	Database    string // a PostgreSQL connection string
	Connections int
	Query       string
}

// Compute keeps a processor busy. It is a fixed amount of work, which takes longer when it is preempted.
func Compute(rounds int) {
	var state uint64
	for range rounds {
		state = (state^state>>29)*6364136223846793005 + 1
	}
	if rounds > 0 {
		computed.Store(state)
	}
}

// computed keeps the compiler from leaving the work out.
var computed atomic.Uint64

// Main reads a Spec in JSON from standard input, prints the address at which it serves it, and exits
// when standard input ends.
func Main(w Wrapper) {
	var spec Spec
	check(json.NewDecoder(os.Stdin).Decode(&spec))
	work := spec.handler()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	fmt.Println(listener.Addr())
	go func() {
		if spec.GRPC {
			check(grpcServer(w, work).Serve(listener))
		} else {
			check(http.Serve(listener, httpHandler(w, work)))
		}
	}()
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
}

func (s Spec) handler() func(context.Context) error {
	var db *sql.DB
	if s.Database != "" {
		var err error
		db, err = sql.Open("postgres", s.Database)
		check(err)
		db.SetMaxOpenConns(s.Connections)
		db.SetMaxIdleConns(s.Connections)
		check(db.Ping())
	}
	return func(ctx context.Context) error {
		Compute(s.Rounds)
		time.Sleep(s.Sleep)
		if db == nil {
			return nil
		}
		_, err := db.ExecContext(ctx, s.Query)
		return err
	}
}

func httpHandler(wrapper Wrapper, work func(context.Context) error) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Path, func(w http.ResponseWriter, r *http.Request) {
		if work(r.Context()) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	return wrapper.HTTP(mux)
}

func grpcServer(wrapper Wrapper, work func(context.Context) error) *grpc.Server {
	handle := func(ctx context.Context, in any) (any, error) { return in, work(ctx) }
	server := grpc.NewServer(grpc.UnaryInterceptor(wrapper.GRPC))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "overload.Service", Methods: []grpc.MethodDesc{{
		MethodName: "Work",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			in := new(emptypb.Empty)
			if err := decode(in); err != nil {
				return nil, err
			}
			if intercept == nil {
				return handle(ctx, in)
			}
			return intercept(ctx, in, &grpc.UnaryServerInfo{Server: server, FullMethod: Method}, handle)
		},
	}}}, nil)
	return server
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
