package natsexec_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/natsserver"
	"github.com/penstock-go/penstock/natsexec"
)

// exampleServer stands in for a server of your own.
func exampleServer() (url string, stop func()) {
	dir := must(os.MkdirTemp("", "natsexec"))
	server := must(natsserver.Start(dir, ""))
	return server.URL(), func() {
		server.Stop()
		os.RemoveAll(dir)
	}
}

func Example() {
	url, stopServer := exampleServer()
	defer stopServer()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	nc, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		log.Panic(err)
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		log.Panic(err)
	}
	mail, err := natsexec.Open(ctx, js, "mail")
	if err != nil {
		log.Panic(err)
	}

	err = mail.Publish(ctx, natsexec.Message{Name: "welcome", Data: []byte("user 42"), ID: "welcome-42"})
	if err != nil {
		log.Panic(err)
	}

	e, err := executor.New(executor.Fixed(16))
	if err != nil {
		log.Panic(err)
	}
	defer e.Close()
	welcome := func(_ context.Context, m natsexec.Message) error {
		fmt.Printf("welcome, %s\n", m.Data)
		stop()
		return nil
	}
	err = mail.Consume(ctx, e, natsexec.Handlers{"welcome": welcome}) // until ctx ends
	if err != nil {
		log.Panic(err)
	}
	// Output: welcome, user 42
}

// Dead letters are plain messages in a stream. This reads the latest, and publishes its job again.
func Example_deadLetters() {
	url, stopServer := exampleServer()
	defer stopServer()
	js := connect(url)
	defer js.Conn().Close()
	ctx := context.Background()

	mail := must(natsexec.Open(ctx, js, "mail"))
	check(mail.Publish(ctx, natsexec.Message{Name: "welcome", Data: []byte("user 42")}))
	e := must(executor.New())
	defer e.Close()
	once, stop := context.WithCancel(ctx)
	check(mail.Consume(once, e, natsexec.Handlers{"welcome": func(context.Context, natsexec.Message) error {
		stop()
		return executor.Permanent(errors.New("no such user"))
	}}))

	dead, err := js.Stream(ctx, "penstock-dead-mail")
	if err != nil {
		log.Panic(err)
	}
	letter, err := dead.GetLastMsgForSubject(ctx, "penstock.mail.dead")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(letter.Header.Get("Penstock-Dead-Reason"), "-", letter.Header.Get("Penstock-Dead-Error"))
	if _, err := js.Publish(ctx, letter.Header.Get("Penstock-Dead-Subject"), letter.Data); err != nil {
		log.Panic(err)
	}
	// Output: permanent - no such user
}
