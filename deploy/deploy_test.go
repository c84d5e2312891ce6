//go:build prometheus

package deploy_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
)

var live = flag.Bool("live", false, "play the incidents in real time, for 12 minutes, and let Prometheus scrape them and fire the alerts")

func TestAlertsAndDashboard(t *testing.T) {
	start, fired := recorded, wouldHaveFired
	if *live {
		start, fired = scraped, didFire
	}
	server := start(t)

	t.Run("each incident raises its own alerts and no others", func(t *testing.T) {
		want := map[string]string{"the process": "SpansLost", "neglected queue": "DeadLetters DurableJobIsOld"}
		for _, in := range incidents() {
			want[in.name] = in.alerts
		}
		got := map[string][]string{}
		for _, rule := range server.rules(t) {
			if !strings.Contains(strings.Join(slices.Collect(maps.Values(want)), " "), rule.Name) {
				t.Errorf("no incident is meant to raise %s", rule.Name)
			}
			for _, series := range fired(t, server, rule) {
				about := string(cmp.Or(series.Metric["penstock_executor_name"], series.Metric["penstock_nats_queue"], "the process"))
				got[about] = append(got[about], rule.Name)
				if _, known := want[about]; !known {
					t.Errorf("%s fired for %v", rule.Name, series.Metric)
				}
			}
		}
		for about, want := range want {
			if got := strings.Join(slices.Sorted(slices.Values(got[about])), " "); got != want {
				t.Errorf("%s: got the alerts %q, want %q", about, got, want)
			}
		}
	})

	t.Run("every query of the dashboard has data", func(t *testing.T) {
		var dashboard struct {
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
		text, err := os.ReadFile("dashboard.json")
		must(t, err)
		must(t, json.Unmarshal(text, &dashboard))
		variables := strings.NewReplacer("$job", "shop", "$executor", ".*", "$__rate_interval", "1m")
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				if len(server.query(t, variables.Replace(target.Expr))) == 0 {
					t.Errorf("%s: no data for %s", panel.Title, target.Expr)
				}
			}
		}
	})
}

func didFire(t *testing.T, server *server, rule rule) model.Matrix {
	for _, alert := range rule.Alerts {
		t.Log(rule.Name, alert.Annotations["summary"])
	}
	return server.query(t, `ALERTS{alertstate="firing", alertname="`+rule.Name+`"}`)
}

// wouldHaveFired returns the series for which a rule held without a break for as long as it asks.
// Prometheus fires no alerts for samples that are loaded afterwards.
func wouldHaveFired(t *testing.T, server *server, rule rule) model.Matrix {
	steps := int(rule.Duration / scrapeInterval.Seconds())
	return slices.DeleteFunc(server.query(t, rule.Query), func(series *model.SampleStream) bool {
		for i := steps; i < len(series.Values); i++ {
			if series.Values[i].Timestamp.Sub(series.Values[i-steps].Timestamp).Seconds() == rule.Duration {
				return false
			}
		}
		return true
	})
}
