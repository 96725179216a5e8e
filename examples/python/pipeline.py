"""python pipeline.py "a rose is a rose"

Builds a pipeline of a command and a Python function, runs it, and answers its one approval.
"""

import sys
from collections import Counter

import troupe


@troupe.participant("counter")
def count(turn: troupe.Turn) -> dict[str, int]:
    return dict(Counter(turn.text.split()).most_common(3))


pipeline = (
    troupe.PipelineBuilder("commonest-words")
    .participants(lower=troupe.command("tr", "A-Z", "a-z"), count=troupe.external(count.name))
    .add("lower", "count")
    .approval("lower")
    .build()
)

with troupe.serving(count), troupe.Client() as client:
    run = client.start(pipeline, sys.argv[1])
    for event in run.events():
        if isinstance(event, troupe.events.ApprovalRequested):
            print(f"approving {event.agent}: {event.text}", file=sys.stderr)
            run.respond(event.id, "approve")
    result = run.result()

if result.status != "done":
    sys.exit(f"{result.status}: {result.error}")
print(result.output)
