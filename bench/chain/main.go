// Command chain overloads three services that call one another over HTTP on loopback, each with up
// to three attempts for a call. The last has a database. The load is half of what that can serve, then
// three times, then half again, and a fifth of the requests have a high priority.
//
//	go run ./chain [-only Penstock] [-capacity 100] [-overload 30s] [-patience 2s] [-seed 1]
package main

import (
	"flag"
	"fmt"
	"log"
	"regexp"
	"time"
)

const (
	queryTime = 40 * time.Millisecond
	calm      = 10 * time.Second // before the overload, and after it
	settling  = 5 * time.Second  // the start of the overload, which is not counted
)

// A trial is the load, which is the same for each contender.
type trial struct {
	connections        int // of the database
	overload, patience time.Duration
	seed               uint64
}

// capacity is in requests a second.
func (t trial) capacity() float64 { return float64(t.connections) / queryTime.Seconds() }

func main() {
	log.SetFlags(0)
	var t trial
	only := flag.String("only", "", "a regular expression for the contenders to run")
	capacity := flag.Float64("capacity", 100, "the requests a second that the database can serve")
	flag.DurationVar(&t.overload, "overload", 30*time.Second, "how long the overload lasts")
	flag.DurationVar(&t.patience, "patience", 2*time.Second, "when a client disconnects")
	flag.Uint64Var(&t.seed, "seed", 1, "of the arrivals")
	flag.Parse()
	chosen := must(regexp.Compile(*only))
	if t.connections = int(*capacity * queryTime.Seconds()); t.connections < 1 || t.overload <= settling {
		log.Fatalf("-capacity must be at least %v, and -overload more than %v", 1/queryTime.Seconds(), settling)
	}

	fmt.Printf("Capacity %.0f a second, three times that for %v, clients that wait %v.\n\n", t.capacity(), t.overload, t.patience)
	fmt.Println("| Contender | High priority served | Goodput, of the possible | Sent to the last, for each request | All served again after |")
	fmt.Println("| --- | --- | --- | --- | --- |")
	fmt.Println("| Goal | 99% | 90% | 1.2 | 3s |")
	for _, c := range contenders {
		if chosen.MatchString(c.name) {
			r := t.run(c)
			fmt.Printf("| %s | %.1f%% | %.1f%% | %.2f | %v |\n", c.name, 100*r.urgentServed, 100*r.goodput, r.amplification, r.recovery.Round(100*time.Millisecond))
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
