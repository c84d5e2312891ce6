// Command bench measures Penstock beside its peers and prints Markdown tables.
//
//	go run .                       # everything: about ten minutes
//	go run . -only 'Execute|Do'    # the rows whose names match
//	go run . -charts ../docs/images
//
// The contenders of a row take turns, round after round, and medians are compared, because a
// shared machine changes speed from one minute to the next.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"time"
)

func main() {
	only := flag.String("only", "", "a regular expression for the rows to run")
	who := flag.String("who", "", "a regular expression for the contenders to run")
	rounds := flag.Int("rounds", 9, "how many times each contender runs")
	turn := flag.Duration("turn", 60*time.Millisecond, "about how long each of those runs is")
	charts := flag.String("charts", "", "a folder to draw the chart in")
	profile := flag.String("profile", "", "write CPU and mutex profiles to `PREFIX`.cpu.prof and PREFIX.mutex.prof")
	flag.Parse()
	log.SetFlags(0)
	rowFilter, whoFilter := must(regexp.Compile(*only)), must(regexp.Compile(*who))
	if *rounds < 1 || *turn <= 0 {
		log.Fatal("-rounds and -turn must be positive")
	}
	if *profile != "" {
		defer startProfiles(*profile)()
	}

	fmt.Printf("%s, %s/%s, GOMAXPROCS %d, median of %d rounds\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), *rounds)
	var headline []comparison
	for _, s := range sections() {
		results := s.measure(rowFilter, whoFilter, *rounds, *turn)
		printSection(os.Stdout, s, results)
		if s.charted {
			headline = append(headline, results...)
		}
	}
	if *charts != "" {
		check(drawSpeedups(filepath.Join(*charts, "speed.svg"), headline))
	}
}

func startProfiles(prefix string) (stop func()) {
	cpu, mutex := must(os.Create(prefix+".cpu.prof")), must(os.Create(prefix+".mutex.prof"))
	runtime.SetMutexProfileFraction(10)
	check(pprof.StartCPUProfile(cpu))
	return func() {
		pprof.StopCPUProfile()
		check(pprof.Lookup("mutex").WriteTo(mutex, 0))
		check(cpu.Close())
		check(mutex.Close())
	}
}

// check ends the run at any error: a contender that refuses work must not look fast.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
