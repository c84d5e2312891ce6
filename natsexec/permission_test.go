package natsexec_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/natsexec"
)

// limitedRig returns an operator's view of a server, and that of a user with the given permissions.
func limitedRig(t *testing.T, permissions string) (operator, user *rig) {
	t.Parallel()
	operator = bareRig(t, fmt.Sprintf(`no_auth_user: operator
		authorization { users: [{user: operator, password: x}, {user: app, password: x, permissions: {%s}}] }`, permissions))
	return operator, operator.reconnected(nats.UserInfo("app", "x"))
}

// manualsPermissions returns the subjects that the manual lists, with their braces expanded.
func manualsPermissions() (subjects []string) {
	_, section, _ := strings.Cut(string(must(os.ReadFile("../docs/scaling-out.md"))), "## Permissions")
	block := strings.ReplaceAll(strings.Split(section, "```")[1], "QUEUE", "test")
	braces := regexp.MustCompile(`\{(.*?)\}`)
	for todo := strings.Fields(block)[1:]; len(todo) > 0; todo = todo[1:] {
		choice := braces.FindStringSubmatch(todo[0])
		if choice == nil {
			subjects = append(subjects, todo[0])
			continue
		}
		for part := range strings.SplitSeq(choice[1], ",") {
			todo = append(todo, strings.Replace(todo[0], choice[0], part, 1))
		}
	}
	return subjects
}

func TestThePermissionsInTheManualAreEnough(t *testing.T) {
	allowed := strings.ReplaceAll(string(must(json.Marshal(manualsPermissions()))), `\u003e`, ">")
	_, user := limitedRig(t, `subscribe: "_INBOX.>", publish: `+allowed)
	user.q = user.open()
	user.runsEverything()
	equal(user, "the server's complaint", user.js.Conn().LastError(), nil)
}

func (r *rig) wantDenied(err error, subject string) {
	r.Helper()
	r.wantError(err, subject)
	equal(r, "matches ErrPermissionViolation", errors.Is(err, nats.ErrPermissionViolation), true)
}

// The rig's client waits two minutes for an answer, so none of these errors is a timeout.
func TestConsumeNamesAMissingPermissionBeforeItRunsAJob(t *testing.T) {
	for _, subject := range []string{
		"$JS.ACK.", "$KV.penstock-failures-test.", "$JS.API.DIRECT.GET.", "$JS.API.STREAM.CREATE.",
		"$JS.API.CONSUMER.CREATE.", "$JS.API.CONSUMER.INFO.", "$JS.API.CONSUMER.MSG.NEXT.", "penstock.test.",
	} {
		t.Run(subject, func(t *testing.T) {
			operator, user := limitedRig(t, fmt.Sprintf(`publish: {deny: "%s>"}`, subject))
			operator.q = operator.open()
			operator.publish(5)
			var runs atomic.Int64
			user.wantDenied(user.open().Consume(t.Context(), user.executor(), natsexec.Handlers{"job": func(context.Context, natsexec.Message) error {
				runs.Add(1)
				return nil
			}}), subject)
			equal(user, "runs", runs.Load(), 0)
		})
	}
}

func TestOpenNamesAMissingPermission(t *testing.T) {
	for subject, permissions := range map[string]string{
		"$JS.API.STREAM.INFO.penstock-jobs-test":   `publish: {deny: "$JS.API.STREAM.INFO.>"}`,
		"$JS.API.STREAM.CREATE.penstock-jobs-test": `publish: {deny: "$JS.API.STREAM.CREATE.>"}`,
		`Subscription to "_INBOX.`:                 `subscribe: {deny: "_INBOX.>"}`,
	} {
		t.Run(subject, func(t *testing.T) {
			_, user := limitedRig(t, permissions)
			_, err := user.tryOpen()
			user.wantDenied(err, subject)
		})
	}
}

func TestDeniedPublishIsNamedAndDisturbsNothingElse(t *testing.T) {
	_, r := limitedRig(t, `publish: {deny: "penstock.test.jobs.secret"}`)
	r.q = r.open()
	r.consume(r.executor(), succeed)
	r.wantDenied(r.q.Publish(t.Context(), natsexec.Message{Name: "secret"}), "penstock.test.jobs.secret")
	_, err := r.q.PublishBatch(t.Context(), []natsexec.Message{{Name: "job"}, {Name: "secret"}})
	r.wantDenied(err, "penstock.test.jobs.secret")
	r.publish(10)
	r.drained(0)
}

func TestConsumeNamesWhatHasBeenDeleted(t *testing.T) {
	for _, stream := range []string{"KV_penstock-failures-test", deadStream} {
		t.Run(stream, func(t *testing.T) {
			r := parallelRig(t)
			result := r.start(t.Context(), r.executor(), natsexec.Handlers{"job": func(_ context.Context, m natsexec.Message) error {
				if m.Failures > 0 {
					return executor.Permanent(errBroken)
				}
				return errBroken
			}})
			r.until("a pull is waiting", func() bool { return r.state().NumWaiting > 0 })
			check(r.js.DeleteStream(t.Context(), stream))
			r.publish(1)
			r.wantError(receive(r, result), stream+": nats: API error: code=404")
			equal(r, "jobs", r.count(jobsStream), 1)
		})
	}
}
