// Command gozero is the service behind go-zero's load shedder, with its defaults. It is a program of
// its own because importing the shedder starts a goroutine that samples the processors.
package main

import (
	"context"

	"github.com/zeromicro/go-zero/core/load"
	"github.com/zeromicro/go-zero/core/logx"
	"github.com/zeromicro/go-zero/core/stat"

	"github.com/penstock-go/penstock/bench/overload/service"
)

func main() {
	// It would otherwise spend processor time on a log line and an alert for each refusal.
	logx.Disable()
	stat.SetReporter(nil)
	shedder := load.NewAdaptiveShedder()
	service.Main(service.Guard(func(context.Context, string) func(service.Outcome) {
		promise, err := shedder.Allow()
		if err != nil {
			return nil
		}
		return func(outcome service.Outcome) {
			if outcome == service.Abandoned {
				promise.Fail()
			} else {
				promise.Pass()
			}
		}
	}).Wrapper())
}
