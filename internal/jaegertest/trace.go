package jaegertest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const queryTimeout = 30 * time.Second

// A Span is a span as Jaeger returns it.
type Span struct {
	Service, Name string
	Start, End    time.Time
	Attributes    map[string]string // every value as text
	Failed        bool
	Message       string                       // of the status
	Events        map[string]map[string]string // each event's attributes, by its name
	Links         []string                     // the ids of the linked traces
	Children      []*Span                      // earliest first
}

// Trace returns the root of a trace whose spans have been flushed. The test fails unless they
// make one tree, with no parent missing.
func (j *Jaeger) Trace(t testing.TB, id string) *Span {
	t.Helper()
	status, body, err := get(j.query + "/api/v3/traces/" + id)
	if err != nil || status != http.StatusOK {
		t.Fatalf("reading trace %s: status %d, %v: %s", id, status, err, body)
	}
	var reply wireReply
	if err := json.Unmarshal(body, &reply); err != nil {
		t.Fatalf("reading trace %s: %v: %s", id, err, body)
	}
	root, err := reply.tree()
	if err != nil {
		t.Fatalf("trace %s: %v: %s", id, err, body)
	}
	return root
}

// Find returns the first span of that name at or below s, or nil.
func (s *Span) Find(name string) *Span {
	if s.Name == name {
		return s
	}
	for _, child := range s.Children {
		if found := child.Find(name); found != nil {
			return found
		}
	}
	return nil
}

// Outline returns a line for s and each span below it, indented by two spaces a level. A line has
// the service, the span's name and the values of those of the given attributes that it has.
func (s *Span) Outline(attributes ...string) string {
	var b strings.Builder
	b.WriteString(s.Service + ": " + s.Name)
	for _, key := range attributes {
		if value, ok := s.Attributes[key]; ok {
			b.WriteString(" [" + value + "]")
		}
	}
	b.WriteString("\n")
	for _, child := range s.Children {
		for line := range strings.Lines(child.Outline(attributes...)) {
			b.WriteString("  " + line)
		}
	}
	return b.String()
}

func get(url string) (status int, body []byte, err error) {
	client := http.Client{Timeout: queryTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(url)
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	return resp.StatusCode, body, err
}

// The wire types are the parts of OTLP's JSON that tests look at.
type wireReply struct {
	Result struct {
		ResourceSpans []struct {
			Resource   struct{ Attributes wireAttributes }
			ScopeSpans []struct{ Spans []wireSpan }
		}
	}
}

type wireSpan struct {
	SpanID, ParentSpanID, Name         string
	StartTimeUnixNano, EndTimeUnixNano int64 `json:",string"`
	Attributes                         wireAttributes
	Links                              []struct{ TraceID string }
	Status                             struct {
		Code    int
		Message string
	}
	Events []struct {
		Name       string
		Attributes wireAttributes
	}
}

const wireStatusError = 2

type wireAttributes []struct {
	Key   string
	Value map[string]any // one entry, named for the value's type
}

func (r *wireReply) tree() (*Span, error) {
	spans, children := map[string]*Span{}, map[string][]*Span{}
	for _, resource := range r.Result.ResourceSpans {
		service := resource.Resource.Attributes.text()["service.name"]
		for _, scope := range resource.ScopeSpans {
			for _, w := range scope.Spans {
				spans[w.SpanID] = w.span(service)
				children[w.ParentSpanID] = append(children[w.ParentSpanID], spans[w.SpanID])
			}
		}
	}
	for id, siblings := range children {
		slices.SortFunc(siblings, func(a, b *Span) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Name, b.Name)) })
		if parent, ok := spans[id]; ok {
			parent.Children = siblings
		} else if id != "" {
			return nil, fmt.Errorf("the parent of %q is missing", siblings[0].Name)
		}
	}
	if roots := len(children[""]); roots != 1 {
		return nil, fmt.Errorf("it has %d roots", roots)
	}
	return children[""][0], nil
}

func (w *wireSpan) span(service string) *Span {
	s := &Span{
		Service:    service,
		Name:       w.Name,
		Start:      time.Unix(0, w.StartTimeUnixNano),
		End:        time.Unix(0, w.EndTimeUnixNano),
		Attributes: w.Attributes.text(),
		Failed:     w.Status.Code == wireStatusError,
		Message:    w.Status.Message,
		Events:     map[string]map[string]string{},
	}
	for _, event := range w.Events {
		s.Events[event.Name] = event.Attributes.text()
	}
	for _, link := range w.Links {
		s.Links = append(s.Links, link.TraceID)
	}
	return s
}

func (attrs wireAttributes) text() map[string]string {
	text := map[string]string{}
	for _, attr := range attrs {
		for _, value := range attr.Value {
			text[attr.Key] = fmt.Sprint(value)
		}
	}
	return text
}
