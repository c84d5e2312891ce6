package natsexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// denialPoll is how often a request that has no answer yet looks for the reason.
const denialPoll = 50 * time.Millisecond

// request makes a call that publishes to subjects which contain the given text. The server does not
// answer a call that its permissions forbid, and only leaves an error on the connection. So request
// watches for that error, and returns it in place of a timeout.
func request[T any](ctx context.Context, nc *nats.Conn, subject string, call func(context.Context) (T, error)) (T, error) {
	before := nc.LastError()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(denialPoll, func() {
		for ; ctx.Err() == nil; time.Sleep(denialPoll) {
			if err := cmp.Or(denial(nc, before, subject), denial(nc, before, inboxes(nc))); err != nil {
				cancel(err)
			}
		}
	}).Stop()

	answer, err := call(ctx)
	switch {
	case err != nil && isDenial(context.Cause(ctx)):
		err = context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, nats.ErrConnectionClosed):
		err = withLastError(nc, err)
	}
	return answer, err
}

// denial returns the connection's last error, if that is a new denial which contains text.
func denial(nc *nats.Conn, before error, text string) error {
	//nolint:errorlint // each denial is a new value, and identity tells it from an earlier one
	if last := nc.LastError(); isDenial(last) && last != before && strings.Contains(last.Error(), text) {
		return last
	}
	return nil
}

// inboxes is the text of a denial that keeps the connection from receiving answers.
func inboxes(nc *nats.Conn) string {
	return `Subscription to "` + cmp.Or(nc.Opts.InboxPrefix, "_INBOX")
}

func isDenial(err error) bool { return errors.Is(err, nats.ErrPermissionViolation) }

// withLastError adds the likely cause of a silence. It is only quoted: it may concern another user
// of the connection.
func withLastError(nc *nats.Conn, err error) error {
	if last := nc.LastError(); last != nil {
		return fmt.Errorf("%w (the connection's last error: %s)", err, last.Error())
	}
	return err
}

// ending makes the text for request match only subjects that end with s. A denial quotes its subject.
func ending(s string) string { return s + `"` }
