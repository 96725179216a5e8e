"""Does the job on standard input with the Python package. interfaces.py describes jobs."""

import json
import sys
from pathlib import Path

import troupe


def output_of_done(result: troupe.Result) -> str:
    assert result.status == "done", result.error
    return result.output


def do(client: troupe.Client, job: dict) -> str:
    pipeline = job["pipeline"]
    match job["do"]:
        case "run":
            options = {key: job[key] for key in ("inputs", "attach") if key in job}
            run = client.start(pipeline, job["task"], **options)
            while (result := run.wait()).status == "waiting":
                run.respond(result.pending[0], "approve")
            return output_of_done(result)
        case "converse":
            conversation = client.converse(pipeline)
            return [conversation.turn(prompt).text for prompt in job["prompts"]][-1]
        case "batch":
            rows = client.batch(pipeline, job["table"], out="results.csv").rows
            return f"{sum(row.result.status == 'done' for row in rows)} done"
        case "eval":
            return f"{client.eval(pipeline, job['table']).variants[0].passed} passed"
        case "show":
            return output_of_done(client.get_run(job["run"]).result())
        case "fork":
            return output_of_done(client.get_run(job["run"]).fork(job["from"]).wait())
        case "export":
            client.get_run(job["run"]).export("run.jsonl")
            return Path("run.jsonl").read_text()
        case "replay":
            return f"{troupe.replay(job['run']).same_requests} same"
        case "list":
            return f"{len(list(client.runs(all=True)))} runs"
    raise ValueError(job["do"])


with troupe.Client() as opened:
    print(do(opened, json.load(sys.stdin)))
