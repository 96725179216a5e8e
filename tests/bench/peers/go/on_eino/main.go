// A sequential agent of Eino's Agent Development Kit, with a chat model agent for each role.
package main

import (
	"context"

	"github.com/cloudwego/eino/adk"

	"peers/workload"
)

func newRunner(ctx context.Context) *adk.Runner {
	model := workload.NewModel(ctx)
	team := adk.SequentialAgentConfig{Name: "team", Description: "Writes, reviews and edits."}
	for _, role := range workload.Roles {
		agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
			Name:        role,
			Description: "The " + role + ".",
			Instruction: workload.Instructions(role),
			Model:       model,
		})
		workload.Check(err)
		team.SubAgents = append(team.SubAgents, agent)
	}
	agent, err := adk.NewSequentialAgent(ctx, &team)
	workload.Check(err)
	return adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true})
}

func repliesOf(events *adk.AsyncIterator[*adk.AgentEvent]) ([]string, error) {
	var replies []string
	for {
		event, more := events.Next()
		if !more {
			return replies, nil
		}
		if event.Err != nil {
			return nil, event.Err
		}
		if event.Output == nil || event.Output.MessageOutput == nil {
			continue
		}
		message, err := event.Output.MessageOutput.GetMessage()
		if err != nil {
			return nil, err
		}
		replies = append(replies, message.Content)
	}
}

func main() {
	ctx := context.Background()
	runner := newRunner(ctx)
	workload.Measure(ctx, func(ctx context.Context, task string) ([]string, error) {
		return repliesOf(runner.Query(ctx, task))
	})
}
