package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/penstock-go/penstock/internal/loadtest"
)

func TestOnlyTimelyAnswersInsideTheWindowAreGoodput(t *testing.T) {
	const ms = time.Millisecond
	got := measure([]attempt{
		{due: 999 * ms, took: 900 * ms, served: true},
		{due: 1000 * ms, took: 30 * ms, served: true},
		{due: 1500 * ms, took: 20 * ms, served: true},
		{due: 2000 * ms, took: 5 * ms},
		{due: 2500 * ms, took: patience},
		{due: 5000 * ms, took: 900 * ms, served: true},
	}, time.Second, 4*time.Second)
	if want := (measurement{rate: 0.75, refused: 0.25, gone: 0.25, p99: 30 * ms, refusal: patience}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRefusalsDoNotCountTowardTheRateUnderWrk(t *testing.T) {
	got, err := parseWrk(`  Latency Distribution
     90%  100.00us
     99%  250.00ms
  1000 requests in 2.00s, 73.24KB read
  Socket errors: connect 0, read 1, write 0, timeout 2
  Non-2xx or 3xx responses: 200
Requests/sec:    500.00
Transfer/sec:     36.62KB`)
	if want := (wrkRun{rate: 400, p99: 0.25, unserved: 203}); got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestAScoreHasTheMedianAndTheWorstOfEachFigure(t *testing.T) {
	draw := func(goodput, p99, spared float64) loadtest.Result {
		return loadtest.Result{{Goal: loadtest.Protected, Share: goodput, P99: p99, Refusal: 0.5}, {Goal: loadtest.Spared, Share: spared}}
	}
	got := scoreOf([]loadtest.Result{draw(0.95, 2, 1), draw(1, 4, 1), draw(1, 1, 0.929)}).cell(true)
	if want := "1 of 3<br>95%, 2.0x, 0.50 s<br>92%, 4.0x, 0.50 s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryContenderIsReportedAndCanBeReadFromTheCache(t *testing.T) {
	newContest := func() *contest {
		kinds := loadtest.Kinds(regexp.MustCompile("/heavy-tail"))
		return &contest{kinds: kinds, seeds: []uint64{1}, entries: entries(), results: map[string]loadtest.Result{}}
	}
	first, second, never := newContest(), newContest(), regexp.MustCompile("^$")
	cache, chart := filepath.Join(t.TempDir(), "cache.json"), filepath.Join(t.TempDir(), "chart.svg")
	for i := range second.entries {
		second.entries[i].play = func(*testing.T, *loadtest.Draw) loadtest.Result {
			t.Error("a cached result was played again")
			return nil
		}
	}
	first.play(t, never)
	if err := errors.Join(first.save(cache), second.load(cache)); err != nil {
		t.Fatal(err)
	}
	if second.play(t, never); !reflect.DeepEqual(first.results, second.results) {
		t.Errorf("the cache turned %v into %v", first.results, second.results)
	}

	var report strings.Builder
	second.print(&report)
	for _, e := range second.entries {
		if !regexp.MustCompile(`\| ` + regexp.QuoteMeta(e.String()) + ` \| [01] of 1 \|`).MatchString(report.String()) {
			t.Errorf("%v is missing from\n%s", e, &report)
		}
	}
	if err := second.draw(chart); err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(must(os.ReadFile(chart)), &svg); err != nil || !slices.Contains(svg.Texts, "100%, 1.0x") {
		t.Errorf("the chart says %q, %v", svg.Texts, err)
	}
}
