package policies_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/penstock-go/penstock/executor"
	"github.com/penstock-go/penstock/policies"
)

// priceStore stands for a real cache, which would also expire its values and limit their number.
type priceStore struct{ sync.Map }

func (s *priceStore) Set(key string, price int) { s.Store(key, price) }

func (s *priceStore) Get(key string) (price int, ok bool) {
	found, _ := s.Load(key)
	price, ok = found.(int)
	return price, ok
}

func ExampleCache() {
	prices := policies.Cache(new(priceStore), func(job executor.Job) string {
		product, _ := job.Payload.(string)
		return product
	})
	e, err := executor.New(executor.WithMiddleware(prices))
	if err != nil {
		log.Fatal(err)
	}
	defer e.Close()

	lookUp := func(context.Context) (int, error) {
		fmt.Println("asking the database")
		return 350, nil
	}
	for range 2 {
		fmt.Println(executor.Call(context.Background(), e, lookUp, executor.Named("price"), executor.Payload("tea")))
	}
	// Output:
	// asking the database
	// 350 <nil>
	// 350 <nil>
}
