package main

import (
	"context"

	"github.com/penstock-go/penstock/executor"
)

// An email is the payload of a job: all that is needed to submit it again.
type email struct{ tenant, to string }

// storeOverflow puts the emails that do not fit in an outbox, and refuses them when that is full
// too. The channel stands for a table or a stream.
func storeOverflow(outbox chan<- email) executor.RejectionPolicy {
	return func(_ context.Context, r *executor.Rejection) error {
		mail, ok := r.Job().Payload.(email)
		if !ok || r.Job().Task() == nil { // not an email, or someone is waiting for it
			return executor.ErrSaturated
		}
		select {
		case outbox <- mail:
			return r.Handled()
		default:
			return executor.ErrSaturated
		}
	}
}
