// A Temporal workflow with an activity for each model call, its worker and its client, in one
// process. The fifth argument is the server's address. The model's client is the one Eino uses.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/schema"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"peers/workload"
)

const taskQueue = "bench"

// Activities holds what the worker's activities share.
type Activities struct {
	model *openai.ChatModel
}

// Reply makes one role's model call.
func (a *Activities) Reply(ctx context.Context, role, task string, earlier []string) (string, error) {
	messages := []*schema.Message{
		schema.SystemMessage(workload.Instructions(role)),
		schema.UserMessage(task),
	}
	for _, reply := range earlier {
		messages = append(messages, schema.AssistantMessage(reply, nil))
	}
	stream, err := a.model.Stream(ctx, messages)
	if err != nil {
		return "", err
	}
	message, err := schema.ConcatMessageStream(stream)
	if err != nil {
		return "", err
	}
	return message.Content, nil
}

// Team is the workflow.
func Team(ctx workflow.Context, task string) ([]string, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, 10*time.Minute)
	var activities *Activities
	var replies []string
	for _, role := range workload.Roles {
		var reply string
		call := workflow.ExecuteActivity(ctx, activities.Reply, role, task, replies)
		if err := call.Get(ctx, &reply); err != nil {
			return nil, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func main() {
	ctx := context.Background()
	errorsOnly := slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})
	temporal, err := client.Dial(client.Options{
		HostPort: os.Args[5],
		// The server listens before it is ready, which can take long on a busy machine.
		ConnectionOptions: client.ConnectionOptions{GetSystemInfoTimeout: time.Minute},
		Logger:            log.NewStructuredLogger(slog.New(errorsOnly)),
	})
	workload.Check(err)

	// The worker is not stopped at the end, since waiting for its polls would count as its time.
	runner := worker.New(temporal, taskQueue, worker.Options{})
	runner.RegisterWorkflow(Team)
	runner.RegisterActivity(&Activities{workload.NewModel(ctx)})
	workload.Check(runner.Start())

	options := client.StartWorkflowOptions{TaskQueue: taskQueue, EnableEagerStart: true}
	workload.Measure(ctx, func(ctx context.Context, task string) (replies []string, err error) {
		run, err := temporal.ExecuteWorkflow(ctx, options, Team, task)
		if err == nil {
			err = run.Get(ctx, &replies)
		}
		return replies, err
	})
}
