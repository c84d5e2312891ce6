// Command aegis is the service behind aegis's BBR limiter, with its defaults. It is a program of its
// own because importing the limiter starts goroutines that sample the processors.
package main

import (
	"context"

	"github.com/go-kratos/aegis/ratelimit"
	"github.com/go-kratos/aegis/ratelimit/bbr"

	"github.com/penstock-go/penstock/bench/overload/service"
)

func main() {
	limiter := bbr.NewLimiter()
	service.Main(service.Guard(func(context.Context, string) func(service.Outcome) {
		done, err := limiter.Allow()
		if err != nil {
			return nil
		}
		return func(service.Outcome) { done(ratelimit.DoneInfo{}) }
	}).Wrapper())
}
