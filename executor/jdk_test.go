package executor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/penstock-go/penstock/executor"
)

// A script is what testdata/jdk/Record.java saw OpenJDK 17's ThreadPoolExecutor do.
type script struct {
	Seed, Core, Max, Queue int
	Policy                 string
	Steps                  []struct {
		Op               string
		ID, Core, Max    int
		Drained, Running []int
		Queued, Workers  int
		Terminated       bool
	}
}

func TestScriptsReplayAsOnTheJDK(t *testing.T) {
	data, err := os.ReadFile("testdata/jdk/traces.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for line := range bytes.Lines(data) {
		var s script
		must(t, json.Unmarshal(line, &s))
		bubble(t, fmt.Sprint("seed ", s.Seed), s.replay)
		count++
	}
	equal(t, "scripts", count, 100)
}

func (s script) replay(t *testing.T) {
	p := newPool(t, executor.WithWorkers(s.Core, s.Max), executor.WithQueueCapacity(s.Queue),
		executor.WithKeepAlive(time.Hour), executor.WithRejection(policies[s.Policy]))
	var mu sync.Mutex
	running := map[int]chan struct{}{}
	held := func(id int) executor.Task {
		return func(ctx context.Context) error {
			gate := make(chan struct{})
			mu.Lock()
			running[id] = gate
			mu.Unlock()
			err := waitFor(gate)(ctx)
			mu.Lock()
			defer mu.Unlock()
			delete(running, id)
			return err
		}
	}
	expired, cancel := context.WithCancel(background)
	cancel()

	for i, step := range s.Steps {
		switch step.Op {
		case "submit":
			_ = p.Execute(background, held(step.ID), executor.Payload(step.ID)) // a refusal shows in the state
		case "finish":
			close(running[step.ID])
		case "resize":
			p.resize(func(l *executor.Limits) { l.Core, l.Max = step.Core, step.Max })
		case "shutdown":
			_ = p.Shutdown(expired) // does not wait, like the JDK's
		case "shutdown-now":
			var drained []int
			for _, job := range p.ShutdownNow() {
				drained = append(drained, job.Payload.(int))
			}
			sequence(t, "drained", drained, step.Drained...)
		default:
			t.Fatalf("unknown operation %q", step.Op)
		}
		stats := p.settled()
		sequence(t, "running", slices.Sorted(maps.Keys(running)), step.Running...)
		equal(t, "queued", stats.Queued, step.Queued)
		equal(t, "workers", stats.Workers, step.Workers)
		equal(t, "terminated", stats.State == executor.Terminated, step.Terminated)
		if t.Failed() {
			t.Fatalf("after step %d, %s", i, step.Op)
		}
	}
}
