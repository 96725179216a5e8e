"""python chat.py PROVIDER/MODEL

Answers each line of standard input, for at most 50 cents in all, with the tool in calendar_tool.py.
"""

import sys
from pathlib import Path

import troupe

pipeline = (
    troupe.PipelineBuilder("chat")
    .model(sys.argv[1])
    .tools(calendar=troupe.mcp(sys.executable, Path(__file__).with_name("calendar_tool.py")))
    .participants(
        helper=troupe.agent("Be brief.", tools=["calendar"], allow=["calendar__*"], max_tokens=500)
    )
    .budget(0.50)
    .build()
)


def show(update: troupe.Update) -> None:
    if isinstance(update, troupe.events.ToolFinished):
        print(f"{update.tool}: {update.output}", file=sys.stderr)


with troupe.Client() as client:
    conversation = client.converse(pipeline)
    try:
        for line in filter(str.strip, sys.stdin):
            print(conversation.turn(line, on_event=show).text, flush=True)
    except troupe.BudgetExceeded as error:
        print(error, file=sys.stderr)
    print(f"{conversation.turns} turns, ${conversation.total_cost_usd}", file=sys.stderr)
    conversation.close()
