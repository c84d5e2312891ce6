//go:build prometheus

package deploy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	scrapeInterval = 15 * time.Second
	length         = 12 * time.Minute // longer than any rule waits
)

// recorded plays the incidents on a fake clock, and loads their samples into a Prometheus.
func recorded(t *testing.T) *server {
	dir := t.TempDir()
	var start time.Time
	families := map[string]*dto.MetricFamily{}
	synctest.Test(t, func(t *testing.T) {
		registry := play(t)
		for start = time.Now(); time.Since(start) < length; {
			time.Sleep(scrapeInterval)
			scraped, err := registry.Gather()
			must(t, err)
			for _, family := range scraped {
				for _, m := range family.GetMetric() {
					m.TimestampMs = new(time.Now().UnixMilli())
					m.Label = append(m.Label, &dto.LabelPair{Name: new("job"), Value: new("shop")})
				}
				family.Metric = append(families[family.GetName()].GetMetric(), family.Metric...)
				families[family.GetName()] = family
			}
		}
	})
	var samples bytes.Buffer
	for _, family := range families {
		_, err := expfmt.MetricFamilyToOpenMetrics(&samples, family)
		must(t, err)
	}
	file := filepath.Join(dir, "samples")
	must(t, os.WriteFile(file, append(samples.Bytes(), "# EOF\n"...), 0o600))
	if out, err := exec.Command("promtool", "tsdb", "create-blocks-from", "openmetrics", file, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return &server{startPrometheus(t, dir, ""), start}
}

// scraped plays the incidents in real time, while a Prometheus scrapes them.
func scraped(t *testing.T) *server {
	program := httptest.NewServer(promhttp.HandlerFor(play(t), promhttp.HandlerOpts{}))
	t.Cleanup(program.Close)
	address := startPrometheus(t, t.TempDir(), fmt.Sprintf("{job_name: shop, static_configs: [{targets: [%q]}]}", program.Listener.Addr()))
	start := time.Now()
	time.Sleep(length)
	return &server{address, start}
}

func startPrometheus(t *testing.T, dir, scrapeConfig string) (address string) {
	rules, err := filepath.Abs("alerts.yaml")
	must(t, err)
	config := filepath.Join(dir, "prometheus.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "{global: {scrape_interval: %v, evaluation_interval: %[1]v}, rule_files: [%q], scrape_configs: [%s]}",
		scrapeInterval, rules, scrapeConfig), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())

	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file", config, "--log.level", "error",
		"--storage.tsdb.path", dir, "--storage.tsdb.retention.time", "100y", "--web.listen-address", free.Addr().String())
	cmd.Stderr = os.Stderr
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it ends by being killed

	address = "http://" + free.Addr().String()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		if resp, err := http.Get(address + "/-/ready"); err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK {
			return address
		}
	}
	t.Fatal("Prometheus was not ready after a minute")
	return ""
}

// A server is a Prometheus that has the samples of the incidents.
type server struct {
	address string
	start   time.Time
}

type rule struct {
	Name, Query string
	Duration    float64 // in seconds
	Alerts      []struct{ Annotations map[string]string }
}

func (s *server) rules(t *testing.T) []rule {
	return get[struct{ Groups []struct{ Rules []rule } }](t, s.address+"/api/v1/rules").Groups[0].Rules
}

// query evaluates expr at each scrape.
func (s *server) query(t *testing.T, expr string) model.Matrix {
	return get[struct{ Result model.Matrix }](t, fmt.Sprintf("%s/api/v1/query_range?start=%d&end=%d&step=%v&query=%s",
		s.address, s.start.Unix(), s.start.Add(length).Unix(), scrapeInterval, url.QueryEscape(expr))).Result
}

func get[Data any](t *testing.T, url string) Data {
	resp, err := http.Get(url)
	must(t, err)
	defer resp.Body.Close()
	var answer struct {
		Data  Data
		Error string
	}
	must(t, json.NewDecoder(resp.Body).Decode(&answer))
	if answer.Error != "" {
		t.Fatalf("%s: %s", url, answer.Error)
	}
	return answer.Data
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
