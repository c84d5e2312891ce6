package natsexec_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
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

	e, err := executor.New()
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
}

// This puts every dead job of a queue back.
func ExampleQueue_Requeue() {
	ctx := context.Background()
	nc, err := nats.Connect(nats.DefaultURL)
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

	for letter, err := range mail.DeadLetters(ctx) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(letter.Name, letter.Reason, letter.Error)
		if err := mail.Requeue(ctx, letter.Sequence); err != nil {
			log.Panic(err)
		}
	}
}
