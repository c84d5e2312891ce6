package otelexec

import (
	"context"
	"errors"

	"github.com/penstock-go/penstock/executor"
)

func blamed(ctx context.Context, result executor.Result) executor.Party {
	if result.Outcome == executor.Canceled {
		return executor.Caller
	}
	return executor.Blamed(ctx, result.Err)
}

// isError reports whether a job's ending is one for its span to flag. A client's fault is not, like
// a 4xx on a server's span, and neither is work that its caller no longer wants. A missed deadline is.
func isError(party executor.Party, result executor.Result) bool {
	withdrawn := party == executor.Caller && errors.Is(result.Err, context.Canceled)
	return result.Err != nil && party != executor.Client && !withdrawn
}
