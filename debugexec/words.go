package debugexec

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/penstock-go/penstock/executor"
)

const (
	maxLabelBytes = 200
	maxListed     = 3 // things named in one sentence
)

func clip(label string) string { return clipTo(label, maxLabelBytes) }

func clipTo(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// quote escapes what could disguise the sentence around a name, such as a change of direction.
func quote(name string) string {
	if name == "" {
		return "(unnamed)"
	}
	return strconv.Quote(clip(name))
}

func list(parts []string) string {
	if extra := len(parts) - maxListed; extra > 0 {
		parts = append(parts[:maxListed:maxListed], number(extra)+plural(extra, " other", " others"))
	}
	last := len(parts) - 1
	if last == 0 {
		return parts[0]
	}
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

func listOf[T any](items []T, describe func(T) string) string { return list(viewAll(items, describe)) }

// namesOf lists each name once, in the order given.
func namesOf(jobs []executor.RunningJob) string {
	var names []string
	seen := map[string]bool{}
	for _, job := range jobs {
		if !seen[job.Name] {
			seen[job.Name], names = true, append(names, job.Name)
		}
	}
	return listOf(names, quote)
}

func number[N int | uint64](n N) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func plural[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func jobs[N int | uint64](n N) string { return number(n) + plural(n, " job", " jobs") }

func jobsAre(n int, what string) string { return jobs(n) + plural(n, " is ", " are ") + what }

// percent never rounds some to none, or most to all.
func percent(share float64) string {
	switch {
	case share < 0.01:
		return "<1%"
	case share < 1:
		return fmt.Sprintf("%.0f%%", min(math.Round(100*share), 99))
	}
	return "100%"
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d.Round(time.Second)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d h", d/time.Hour)
}
