// Package workload is what the Go peers share. ../../workload.py has their usage.
package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/cloudwego/eino-ext/components/model/openai"
)

// Roles are the agents of a run, in order.
var Roles = []string{"writer", "reviewer", "editor"}

// Run takes one task through every role, and returns their replies.
type Run func(ctx context.Context, task string) ([]string, error)

// Instructions is a role's system prompt.
func Instructions(role string) string {
	return fmt.Sprintf("You are the %s.", role)
}

// Check ends the program on an error, since a benchmark with a failure in it measures nothing.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func argument(position int) int {
	number, err := strconv.Atoi(os.Args[position])
	Check(err)
	return number
}

// NewModel is a client that keeps a connection for each job. Go keeps only two by default, which
// would make most calls connect again.
func NewModel(ctx context.Context) *openai.ChatModel {
	transport := &http.Transport{MaxIdleConnsPerHost: argument(3)}
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{
		Model:      "bench",
		BaseURL:    os.Args[1],
		APIKey:     "made-up",
		HTTPClient: &http.Client{Transport: transport},
	})
	Check(err)
	return model
}

func runAll(ctx context.Context, run Run, count, jobs int) [][]string {
	numbers := make(chan int, count)
	for number := range count {
		numbers <- number
	}
	close(numbers)

	results := make([][]string, count)
	var workers sync.WaitGroup
	for range jobs {
		workers.Go(func() {
			for number := range numbers {
				replies, err := run(ctx, fmt.Sprintf("Write about topic %d.", number))
				Check(err)
				results[number] = replies
			}
		})
	}
	workers.Wait()
	return results
}

// Measure makes the runs that the command line asks for, and prints the report.
func Measure(ctx context.Context, run Run) {
	count, jobs, warmUpRuns := argument(2), argument(3), argument(4)
	runAll(ctx, run, warmUpRuns, jobs)
	started := time.Now()
	var report struct {
		Runs    [][]string `json:"runs"`
		Seconds float64    `json:"seconds"`
	}
	report.Runs = runAll(ctx, run, count, jobs)
	report.Seconds = time.Since(started).Seconds()
	Check(json.NewEncoder(os.Stdout).Encode(report))
}
