package loadtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"
)

// Scenarios reckon in seconds, so that rate times latency is a count of requests.
type seconds = float64

func duration(s seconds) time.Duration { return time.Duration(s * float64(time.Second)) }

// dice draw a scenario's numbers, and remember those that were given a name.
type dice struct {
	random *rand.Rand
	drawn  []string
}

// between is log-uniform, so that each order of magnitude is as likely. The upper bound wins a conflict.
func (d *dice) between(low, high float64) float64 {
	low = min(low, high)
	return low * math.Pow(high/low, d.random.Float64())
}

func (d *dice) note(name, format string, value float64) float64 {
	d.drawn = append(d.drawn, name+"="+fmt.Sprintf(format, value))
	return value
}

func (d *dice) factor(name string, low, high float64) float64 {
	return d.note(name, "%.2g", d.between(low, high))
}

func (d *dice) count(name string, low, high float64) float64 {
	return d.note(name, "%.0f", math.Round(d.between(low, high)))
}

func (d *dice) time(name string, low, high seconds) seconds {
	value := d.between(low, high)
	d.drawn = append(d.drawn, name+"="+brief(value))
	return value
}

func brief(s seconds) string {
	if s < 0.9995 {
		return fmt.Sprintf("%.3gms", 1000*s)
	}
	return fmt.Sprintf("%.4gs", math.Round(10*s)/10)
}

// A spread draws the length of one call, as a multiple of the mean.
type spread func(*rand.Rand) float64

// longest bounds the ordinary spreads, so that a client who waits ten latencies is always served.
const longest = 8

func (d *dice) ordinarySpread() spread {
	switch d.random.IntN(4) {
	case 0:
		d.drawn = append(d.drawn, "narrow")
		return func(r *rand.Rand) float64 { return 0.9 + 0.2*r.Float64() }
	case 1:
		d.drawn = append(d.drawn, "exponential")
		return func(r *rand.Rand) float64 { return min(r.ExpFloat64(), longest) }
	}
	sigma := d.factor("lognormal", 0.2, 0.8)
	return func(r *rand.Rand) float64 { return min(math.Exp(sigma*r.NormFloat64()-sigma*sigma/2), longest) }
}
