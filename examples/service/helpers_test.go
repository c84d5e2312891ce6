package main

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// TestMain lets the tests run this binary as the program itself.
func TestMain(m *testing.M) {
	if os.Getenv("SERVICE_TEST_MAIN") != "" {
		main()
		return
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// find returns the first group of pattern's first match.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no match for %s in:\n%s", pattern, text)
	}
	return match[1]
}

// A process is the program, running with the test's environment.
type process struct {
	url    string
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
}

func launch(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{cmd: exec.CommandContext(t.Context(), os.Args[0], args...)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), "SERVICE_TEST_MAIN=1"), &p.stderr
	pipe, err := p.cmd.StdoutPipe()
	check(t, err)
	check(t, p.cmd.Start())
	t.Cleanup(func() { _ = p.cmd.Wait() }) // reaps it if the test has failed early
	p.stdout = bufio.NewReader(pipe)
	greeting, err := p.stdout.ReadString('\n')
	if err != nil {
		p.wait(t)
	}
	p.url = find(t, `open at (\S+)`, greeting)
	return p
}

// wait returns the rest of the output, once the program has exited with status 0.
func (p *process) wait(t *testing.T) string {
	t.Helper()
	output, err := io.ReadAll(p.stdout)
	if err = errors.Join(err, p.cmd.Wait()); err != nil {
		t.Fatalf("%v\n%s\n%s", err, output, &p.stderr)
	}
	return string(output)
}

// An order as it is written on the wire, after the request line.
const (
	formHeaders = "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\n\r\n"
	orderForm   = "product=7"
)

// readStatus reads one whole response.
func readStatus(replies *bufio.Reader) (int, error) {
	response, err := http.ReadResponse(replies, nil)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

// request sends a form, or a GET if there is none, and returns the status and the body.
func request(t *testing.T, url, form string) (int, string) {
	t.Helper()
	method := http.MethodGet
	if form != "" {
		method = http.MethodPost
	}
	r, err := http.NewRequest(method, url, strings.NewReader(form))
	check(t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Close = true
	response, err := http.DefaultClient.Do(r)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return response.StatusCode, string(body)
}

type metrics map[string]*dto.MetricFamily

func scrape(t *testing.T, service string) metrics {
	t.Helper()
	_, text := request(t, service+"/metrics", "")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	check(t, err)
	return families
}

// sum adds up the series that have all the given label values. A histogram gives its count.
func (m metrics) sum(t *testing.T, name string, labelValues ...string) (total float64) {
	t.Helper()
	if m[name] == nil {
		t.Fatalf("there is no metric %s", name)
	}
	for _, series := range m[name].GetMetric() {
		has := map[string]bool{}
		for _, label := range series.GetLabel() {
			has[label.GetValue()] = true
		}
		if !slices.ContainsFunc(labelValues, func(value string) bool { return !has[value] }) {
			total += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return total
}
