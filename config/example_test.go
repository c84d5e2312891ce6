package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/penstock-go/penstock/config"
	"github.com/penstock-go/penstock/executor"
)

func Example() {
	settings, err := config.Parse([]byte(`
name: api
jobs:
  charge card: {timeout: 2s}
`))
	if err != nil {
		log.Fatal(err)
	}
	pool, err := config.New(settings)
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	charge := func(context.Context) error { return nil }
	fmt.Println(pool.Do(context.Background(), charge, executor.Named("charge card")))

	settings.Jobs["charge card"] = config.Job{Breaker: &config.Breaker{Force: config.ForceOpen}}
	if err := pool.Apply(settings); err != nil {
		log.Panic(err)
	}
	fmt.Println(pool.Do(context.Background(), charge, executor.Named("charge card")))
	// Output:
	// <nil>
	// executor "api": circuit breaker is open
}

func ExampleParse_error() {
	_, err := config.Parse([]byte("jobs:\n  POST /orders:\n    timeout: 5\n"))
	fmt.Println(err)
	// Output:
	// settings: line 3: jobs."POST /orders".timeout: "5" is not a duration above zero with a unit, such as 500ms, 2s or 1m30s, or "off"
}
