// Command custom shows layers and a rejection policy written outside Penstock: a quota for each
// tenant, an outbox for what does not fit in the queue, and a fallback to the last known value.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/penstock-go/penstock/executor"
)

func main() {
	ctx := context.Background()
	if err := errors.Join(sendMail(ctx), quoteRates(ctx)); err != nil {
		log.Fatal(err)
	}
}

func sendMail(ctx context.Context) error {
	outbox := make(chan email, 100)
	e, err := executor.New(
		executor.WithName("mail"),
		executor.Single(),
		executor.WithQueueCapacity(3),
		executor.WithMiddleware(tenantQuota(2)),
		executor.WithRejection(storeOverflow(outbox)),
	)
	if err != nil {
		return err
	}

	e.Pause() // stands for a slow mail server
	for _, mail := range []email{
		{"acme", "sales"}, {"acme", "billing"}, {"acme", "legal"},
		{"globex", "support"}, {"globex", "press"},
	} {
		if err := e.Execute(ctx, mail.send, executor.Tenant(mail.tenant), executor.Payload(mail)); err != nil {
			fmt.Printf("refused %v: %v\n", mail, err)
		}
	}
	fmt.Printf("%d queued, %d in the outbox\n", e.Stats().Queued, len(outbox))

	e.Resume()
	later := executor.NewGroup(ctx, e) // waits for room, so nothing is stored twice
	for len(outbox) > 0 {
		mail := <-outbox
		if later.Go(mail.send, executor.Tenant(mail.tenant), executor.Priority(-1)) != nil {
			break // Wait returns the error
		}
	}
	return errors.Join(later.Wait(), e.Close())
}

func (m email) String() string { return m.to + "@" + m.tenant + ".example" }

func (m email) send(context.Context) error {
	fmt.Println("sent", m)
	return nil
}
