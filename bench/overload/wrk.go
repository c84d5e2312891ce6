package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/penstock-go/penstock/bench/overload/service"
)

// A wrkCase is a healthy handler, of which a wrapper must refuse nothing and keep a share of the rate.
type wrkCase struct {
	title string
	workload
	share float64
}

const wrkConnections = 256

var wrkCases = []wrkCase{
	{"sleeps 20 ms", workload{service.Spec{Sleep: 20 * time.Millisecond}, wrkConnections}, 0.99},
	{"is empty", workload{size: wrkConnections}, 0.95},
}

func wrkCommand() func(context.Context, *selection) error {
	seconds := flag.Int("seconds", 3, "how long each run is")
	rounds := flag.Int("rounds", 1, "how many times the contenders take turns; medians are compared")
	return func(ctx context.Context, chosen *selection) error {
		cases := slices.DeleteFunc(slices.Clone(wrkCases), func(c wrkCase) bool { return !chosen.only.MatchString(c.title) })
		if *seconds < 1 || *rounds < 1 || len(cases) == 0 {
			return errors.New(`-seconds and -rounds must be positive, and -only must match "sleeps" or "empty"`)
		}
		for _, c := range cases {
			contenders := slices.DeleteFunc(servers(c.size), func(s server) bool { return s.name != bare && !chosen.who.MatchString(s.name) })
			runs := map[string][]wrkRun{}
			for range *rounds {
				for _, s := range contenders {
					run, err := c.run(ctx, s, *seconds)
					if err != nil {
						return err
					}
					runs[s.name] = append(runs[s.name], run)
				}
			}
			c.print(contenders, runs)
		}
		return nil
	}
}

type wrkRun struct {
	rate, p99 float64 // served each second; in seconds
	unserved  int
}

func (c wrkCase) run(ctx context.Context, s server, seconds int) (run wrkRun, err error) {
	err = s.with(ctx, c.workload, func(address string) error {
		text, err := output(ctx, "wrk", "-t1", "-c"+strconv.Itoa(wrkConnections), "-d"+strconv.Itoa(seconds), "--latency", "http://"+address+service.Path)
		if err == nil {
			run, err = parseWrk(text)
		}
		return err
	})
	return run, err
}

var (
	wrkSummary = regexp.MustCompile(`(?s) 99% +(\S+).*?(\d+) requests in .*Requests/sec: +(\S+)`)
	wrkRefused = regexp.MustCompile(`Non-2xx or 3xx responses: (\d+)`)
	wrkErrors  = regexp.MustCompile(`(?:connect|read|write|timeout) (\d+)`)
)

func parseWrk(text string) (wrkRun, error) {
	summary := wrkSummary.FindStringSubmatch(text)
	if summary == nil {
		return wrkRun{}, fmt.Errorf("cannot read what wrk printed:\n%s", text)
	}
	sum := func(counts *regexp.Regexp) (n int) {
		for _, match := range counts.FindAllStringSubmatch(text, -1) {
			n += must(strconv.Atoi(match[1]))
		}
		return n
	}
	p99, p99Err := time.ParseDuration(summary[1])
	rate, rateErr := strconv.ParseFloat(summary[3], 64)
	refused, answered := sum(wrkRefused), max(1, must(strconv.Atoi(summary[2])))
	return wrkRun{rate * float64(answered-refused) / float64(answered), p99.Seconds(), refused + sum(wrkErrors)}, errors.Join(p99Err, rateErr)
}

func (c wrkCase) print(contenders []server, runs map[string][]wrkRun) {
	fmt.Printf("\n### wrk -c%d on a handler that %s\n\nGoal: nothing unserved, %s of the bare rate, and a p99 within 1.5 times the bare one.\n\n",
		wrkConnections, c.title, percent(c.share))
	printHeader(os.Stdout, "Contender", "Served a second", "Of the bare rate", "p99", "Unserved", "Goal")
	reference := medianRun(runs[bare])
	for _, s := range contenders {
		r := medianRun(runs[s.name])
		met := r.unserved == 0 && r.rate >= c.share*reference.rate && r.p99 <= 1.5*reference.p99
		printRow(os.Stdout, s.name, fmt.Sprintf("%.0f", r.rate), percent(r.rate/reference.rate), fmt.Sprintf("%.1f ms", 1000*r.p99), strconv.Itoa(r.unserved), verdict(met))
	}
}

// medianRun counts the unserved requests of all the runs.
func medianRun(runs []wrkRun) wrkRun {
	var rates, p99s []float64
	unserved := 0
	for _, r := range runs {
		rates, p99s, unserved = append(rates, r.rate), append(p99s, r.p99), unserved+r.unserved
	}
	return wrkRun{median(rates), median(p99s), unserved}
}
