package natsexec

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/internal/adapter"
)

// A Message is a job as it travels.
type Message struct {
	// Name chooses the [Handler], and names the executor's job. It is the end of a NATS subject: up
	// to 128 bytes, without spaces or wildcards, such as "resize" or "email.welcome".
	Name string
	// Data is the payload. With the headers it must fit the server's limit, by default 1 MiB.
	Data []byte
	// ID is optional, and up to 256 bytes. A job is dropped as a duplicate if the queue was given
	// the same ID within its stream's window, by default two minutes.
	ID string
	// Priority and Tenant are given to the executor's job. Publish takes those that are zero from the
	// task that calls it, if any. The server delivers jobs in its own order, whatever their priority.
	Priority int
	Tenant   string
	// Failures is how often the job has failed before. Consume sets it, and Publish ignores it.
	Failures int
}

const (
	versionHeader = "Penstock-Version"
	version       = "1"
	// idHeader has the ID of a requeued job, whose Nats-Msg-Id is not its own.
	idHeader = "Penstock-Id"

	maxNameLength = 128
	maxIDLength   = 256
	maxTextLength = 1024
)

func checkName(name string) error {
	if len(name) > maxNameLength {
		return fmt.Errorf("the job name has %d bytes; the limit is %d", len(name), maxNameLength)
	}
	if plainText(name) != name || strings.ContainsAny(name, " *>") || slices.Contains(strings.Split(name, "."), "") {
		return fmt.Errorf("job name %q is not words joined by dots, without spaces or wildcards", name)
	}
	return nil
}

func checkID(id string) error {
	if len(id) > maxIDLength {
		return fmt.Errorf("the ID has %d bytes; the limit is %d", len(id), maxIDLength)
	}
	if plainText(id) != id {
		// The header would be altered on its way, and could then equal another job's.
		return fmt.Errorf("ID %q is not one line of UTF-8 without spaces around it", id)
	}
	return nil
}

func checkTenant(tenant string) error {
	if size := len(url.PathEscape(tenant)); size > executor.MaxLabelLength {
		return fmt.Errorf("the tenant has %d bytes when percent-encoded; the limit is %d", size, executor.MaxLabelLength)
	}
	if !utf8.ValidString(tenant) {
		return fmt.Errorf("tenant %.80q is not UTF-8", tenant)
	}
	return nil
}

// checkVersion lets a message without the header pass for version 1, so that one can be sent by hand.
func checkVersion(v string) error {
	if v != version && v != "" {
		return fmt.Errorf("the message has format version %.20q; this consumer reads version %s", v, version)
	}
	return nil
}

// plainText makes an outsider's text fit for a header, a log or a span: one short line of UTF-8.
func plainText(s string) string {
	s = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r // an invalid byte arrives, and leaves, as utf8.RuneError
	}, s)
	if len(s) > maxTextLength {
		end := maxTextLength
		for !utf8.RuneStart(s[end]) {
			end--
		}
		s = s[:end]
	}
	return strings.TrimSpace(s)
}

// sizeOf is what counts against a size limit: the headers and the body.
func sizeOf(m *nats.Msg) int { return m.Size() - len(m.Subject) }

// headers are those of the format.
type headers struct {
	version, id, traceparent, tracestate, baggage string
	priority, tenant                              []string
}

// readHeaders takes names in any case: NATS keeps their spelling, and clients differ in it.
func readHeaders(header nats.Header) (h headers) {
	requeued := false
	for name, values := range header {
		if len(values) == 0 {
			continue
		}
		switch value := strings.TrimSpace(values[0]); {
		case strings.EqualFold(name, versionHeader):
			h.version = value
		case strings.EqualFold(name, idHeader):
			h.id, requeued = value, true
		case strings.EqualFold(name, jetstream.MsgIDHeader) && !requeued:
			h.id = value
		case strings.EqualFold(name, adapter.PriorityHeader):
			h.priority = values
		case strings.EqualFold(name, adapter.TenantHeader):
			h.tenant = values
		case strings.EqualFold(name, "traceparent"):
			h.traceparent = value
		case strings.EqualFold(name, "tracestate"):
			h.tracestate = value
		case strings.EqualFold(name, "baggage"):
			h.baggage = value
		}
	}
	return h
}

// readMessage ignores a priority or tenant that is malformed or too long.
func (q *Queue) readMessage(subject string, data []byte, h headers) Message {
	var labels adapter.Labels
	if h.priority != nil || h.tenant != nil {
		labels.Believe(func(name string) []string {
			if name == adapter.PriorityHeader {
				return h.priority
			}
			return h.tenant
		})
	}
	return Message{Name: strings.TrimPrefix(subject, q.jobPrefix), Data: data, ID: h.id, Priority: labels.Priority, Tenant: labels.Tenant}
}
