package adaptertest

import (
	"context"

	"github.com/penstock-go/penstock/executor"
)

// Blaming is a layer that sends whose fault each attempt's ending is.
func Blaming() (executor.Middleware, <-chan executor.Party) {
	parties := make(chan executor.Party, 1000)
	return Around(func(ctx context.Context, job executor.Job, next executor.Handler) error {
		err := next(ctx, job)
		parties <- executor.Blamed(ctx, err)
		return err
	}), parties
}
