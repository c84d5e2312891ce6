package debugexec_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/penstock-go/penstock/debugexec"
	"github.com/penstock-go/penstock/executor"
)

func ExampleHandler() {
	pool, err := executor.New(executor.WithName("api"))
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	admin := http.NewServeMux()
	admin.Handle("/debug/executors/", debugexec.Handler(pool))

	// A browser gets the page. A program asks for JSON.
	response := httptest.NewRecorder()
	admin.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/executors/?format=json", nil))
	var snapshot struct {
		Executors []struct{ Name, State string }
	}
	if err := json.NewDecoder(response.Body).Decode(&snapshot); err != nil {
		fmt.Println(err)
	}
	fmt.Printf("%+v\n", snapshot.Executors)
	// Output: [{Name:api State:running}]
}
