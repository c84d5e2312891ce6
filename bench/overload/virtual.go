package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/penstock-go/penstock/internal/loadtest"
)

// A contest is every entry on every draw of some kinds.
type contest struct {
	kinds   []loadtest.Kind
	seeds   []uint64
	entries []entry

	mu      sync.Mutex
	results map[string]loadtest.Result // by key
}

// key includes the drawn numbers, so that a cached result is not taken for that of a load that has changed.
func key(e entry, d *loadtest.Draw) string {
	return fmt.Sprintf("%v | %v %d | %s", e, d.Kind, d.Seed, d.Numbers())
}

func virtualCommand() func(context.Context, *selection) error {
	var rerun regexp.Regexp
	flag.TextVar(&rerun, "rerun", regexp.MustCompile("^Penstock"), "a regular expression for the contenders to run even if they are cached")
	seedList := flag.String("seeds", fmt.Sprintf("%d-%d", loadtest.FirstHeldBackSeed, loadtest.FirstHeldBackSeed+4), "the draws of each kind")
	cache := flag.String("cache", "", "a file that keeps results from one run to the next")
	chart := flag.String("chart", "", "an SVG file to draw")
	return func(_ context.Context, chosen *selection) (err error) {
		c := &contest{kinds: loadtest.Kinds(&chosen.only), results: map[string]loadtest.Result{}}
		c.entries = slices.DeleteFunc(entries(), func(e entry) bool { return !chosen.who.MatchString(e.String()) })
		if len(c.kinds) == 0 || len(c.entries) == 0 {
			return errors.New("-only matches no kind, or -who no contender")
		}
		if c.seeds, err = loadtest.Seeds(*seedList); err != nil {
			return err
		}
		if err := c.load(*cache); err != nil {
			return err
		}
		debug.SetGCPercent(800) // a run makes much garbage and keeps little
		loadtest.Main(func(t *testing.T) int {
			c.play(t, &rerun)
			fmt.Printf("%s, virtual time, seeds %s\n", runtime.Version(), *seedList)
			c.print(os.Stdout)
			if err := errors.Join(c.save(*cache), c.draw(*chart)); err != nil {
				log.Print(err)
				return 1
			}
			return 0
		})
		return nil
	}
}

func (c *contest) play(t *testing.T, rerun *regexp.Regexp) {
	var players errgroup.Group
	players.SetLimit(runtime.GOMAXPROCS(0))
	for i, kind := range c.kinds {
		log.Printf("%d of %d: %v", i+1, len(c.kinds), kind)
		for _, seed := range c.seeds {
			players.Go(func() error {
				c.playDraw(t, kind.Draw(seed), rerun)
				return nil
			})
		}
	}
	_ = players.Wait() // none fails
}

func (c *contest) playDraw(t *testing.T, d *loadtest.Draw, rerun *regexp.Regexp) {
	for _, e := range c.entries {
		if c.result(e, d) == nil || rerun.MatchString(e.String()) {
			result := e.play(t, d)
			c.mu.Lock()
			c.results[key(e, d)] = result
			c.mu.Unlock()
		}
	}
}

func (c *contest) result(e entry, d *loadtest.Draw) loadtest.Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.results[key(e, d)]
}

func (c *contest) load(path string) error {
	if path == "" {
		return nil
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(data, &c.results)
	}
	if err != nil {
		return fmt.Errorf("the cache %s: %w", path, err)
	}
	return nil
}

func (c *contest) save(path string) error {
	if path == "" {
		return nil
	}
	return os.WriteFile(path, must(json.Marshal(c.results)), 0o644)
}
