"""How each interface does a job. A job's `do` names a method, which returns the text to check.

Every job is about the pipeline in ../p.json, seen from the workspace, or about the job's `run`.
"""

import base64
import contextlib
import csv
import hmac
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

from rig import BUILD, TROUPE, free_ports, is_listening

from .cases import Job

PIPELINE = "../p.json"
PYTHON_PACKAGE = Path(__file__).resolve().parents[3] / "actors/sdk/python"
EXIT_WAITING = 4


@dataclass
class Place:
    workspace: Path
    env: dict[str, str]

    def output_of(self, command: Sequence[str | Path], text: str = "", also_ok: int = 0) -> str:
        options = {"cwd": self.workspace, "env": self.env, "encoding": "utf-8"}
        process = subprocess.run(command, input=text, capture_output=True, **options)
        assert process.returncode in (0, also_ok), f"{command[:3]}: {process.stderr}"
        return process.stdout


def output_of_done(result: dict) -> str:
    assert result["status"] == "done", result["error"]
    return result["output"]


def tool_call(number: int, task: str) -> dict[str, object]:
    parameters = {"name": "p", "arguments": {"task": task}}
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": parameters}


def text_of_tool_result(response: dict) -> str:
    assert not response["result"]["isError"], response
    return response["result"]["content"][0]["text"]


class Interface:
    def __init__(self, place: Place) -> None:
        self.place = place

    @classmethod
    def offers(cls, job: Job) -> bool:
        return hasattr(cls, job["do"])

    def do(self, job: Job) -> str:
        return getattr(self, job["do"])(job)


class CommandLine(Interface):
    name = "CLI"

    def troupe(self, *words: str, text: str = "") -> str:
        return self.place.output_of([TROUPE, *words], text, EXIT_WAITING)

    def ask(self, *words: str, text: str = "") -> dict:
        return json.loads(self.troupe(*words, "--json", text=text))

    def run(self, job: Job) -> str:
        options = [f"--attach={path}" for path in job.get("attach", [])]
        for name, value in job.get("inputs", {}).items():
            options.append(f"--set={name}={value if isinstance(value, str) else json.dumps(value)}")
        result = self.ask("run", PIPELINE, "-", *options, text=job["task"])
        while result["status"] == "waiting":
            self.troupe("approve", result["pending"][0]["id"])
            result = self.ask("resume", result["id"])
        return output_of_done(result)

    def converse(self, job: Job) -> str:
        run = self.ask("send", PIPELINE, job["prompts"][0])["id"]
        return [self.troupe("send", run, prompt) for prompt in job["prompts"][1:]][-1]

    def batch(self, job: Job) -> str:
        self.troupe("batch", PIPELINE, job["table"], "--out", "results.csv")
        with (self.place.workspace / "results.csv").open(newline="") as results:
            return f"{sum(row['status'] == 'done' for row in csv.DictReader(results))} done"

    def eval(self, job: Job) -> str:
        return f"{self.ask('eval', PIPELINE, job['table'])['variants'][0]['passed']} passed"

    def show(self, job: Job) -> str:
        return output_of_done(self.ask("show", job["run"]))

    def story(self, job: Job) -> str:
        return self.troupe("show", job["run"], "--full")

    def export(self, job: Job) -> str:
        return self.troupe("export", job["run"])

    def replay(self, job: Job) -> str:
        return f"{self.ask('replay', job['run'])['same_requests']} same"

    def fork(self, job: Job) -> str:
        return self.troupe("fork", job["run"], "--from", job["from"])

    def list(self, job: Job) -> str:
        return f"{len(self.ask('ps', '--all'))} runs"

    def call_as_tool(self, job: Job) -> str:
        options = {"cwd": self.place.workspace, "env": self.place.env, "bufsize": 1, "text": True}
        pipe = subprocess.PIPE
        with subprocess.Popen([TROUPE, "mcp", PIPELINE], stdin=pipe, stdout=pipe, **options) as mcp:
            for number, task in enumerate(job["tasks"]):
                print(json.dumps(tool_call(number, task)), file=mcp.stdin)
                answer = text_of_tool_result(json.loads(mcp.stdout.readline()))
        return answer


class Http(Interface):
    name = "HTTP"

    @contextlib.contextmanager
    def gateway(self) -> Iterator[HTTPConnection]:
        [port] = free_ports(1)
        command = [TROUPE, "serve", PIPELINE, "--listen", f"127.0.0.1:{port}"]
        options = {"cwd": self.place.workspace, "env": self.place.env, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, **options) as gateway:
            try:
                while not is_listening(port):
                    assert gateway.poll() is None, "the gateway did not start"
                    time.sleep(0.001)
                with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
                    yield connection
            finally:
                gateway.terminate()

    def do(self, job: Job) -> str:
        with self.gateway() as self.connection:
            return super().do(job)

    def fetch(self, path: str, body: dict | None = None, headers: dict | None = None) -> str:
        headers = {
            "Authorization": f"Bearer {self.place.env['TROUPE_WEB_TOKEN']}",
            "Content-Type": "application/json",
            **(headers or {}),
        }
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self.connection.request(method, path, data, headers)
        response = self.connection.getresponse()
        text = response.read().decode()
        assert response.status < 300, f"{path}: {response.status} {text}"
        return text

    def ask(self, path: str, body: dict | None = None) -> dict:
        return json.loads(self.fetch(f"/api/{path}", body))

    def run(self, job: Job) -> str:
        body = {key: job[key] for key in ("task", "inputs") if key in job}
        for name in job.get("attach", []):
            data = base64.b64encode((self.place.workspace / name).read_bytes()).decode()
            body.setdefault("attach", []).append({"name": name, "data": data})
        result = self.ask("pipelines/p/runs?wait=true", body)
        while result["status"] == "waiting":
            self.ask(f"approvals/{result['pending'][0]['id']}", {"verdict": "approve"})
            result = self.ask(f"runs/{result['id']}?wait=true")
        return output_of_done(result)

    def converse(self, job: Job) -> str:
        path = f"runs/{self.ask('pipelines/p/conversations', {})['id']}/prompts?wait=true"
        return [self.ask(path, {"text": text})["prompt"]["reply"] for text in job["prompts"]][-1]

    def show(self, job: Job) -> str:
        return output_of_done(self.ask(f"runs/{job['run']}"))

    def story(self, job: Job) -> str:
        return self.fetch(f"/api/runs/{job['run']}/story")

    def fork(self, job: Job) -> str:
        return output_of_done(self.ask(f"runs/{job['run']}/fork?wait=true", {"from": job["from"]}))

    def list(self, job: Job) -> str:
        while not (page := self.ask("runs"))["complete"]:
            time.sleep(0.005)
        count = len(page["runs"])
        while page["next"]:
            page = self.ask(f"runs?before={page['next']}")
            count += len(page["runs"])
        return f"{count} runs"

    def complete_chats(self, job: Job) -> str:
        for messages in job["chats"]:
            body = {"model": "p", "messages": messages, "stream": True}
            lines = self.fetch("/v1/chat/completions", body).split("\n")
        chunks = (json.loads(line[6:]) for line in lines if line.startswith("data: {"))
        return "".join(c["delta"].get("content", "") for chunk in chunks for c in chunk["choices"])

    def call_as_tool(self, job: Job) -> str:
        accept = {"Accept": "application/json"}
        for number, task in enumerate(job["tasks"]):
            response = self.fetch("/mcp", tool_call(number, task), accept)
            answer = text_of_tool_result(json.loads(response[response.index("{") :]))
        return answer

    def deliver(self, job: Job) -> str:
        secret, runs = self.place.env["HOOK_SECRET"].encode(), []
        for body in job["bodies"]:
            signature = hmac.digest(secret, json.dumps(body).encode(), "sha256").hex()
            accepted = self.fetch("/hooks/p", body, {"X-Hub-Signature-256": f"sha256={signature}"})
            runs.append(json.loads(accepted)["id"])
        return [output_of_done(self.ask(f"runs/{run}?wait=true")) for run in runs][-1]


class Library(Interface):
    """A program that reads its job on standard input."""

    command: tuple[str | Path, ...]
    jobs: frozenset[str]

    @classmethod
    def offers(cls, job: Job) -> bool:
        return job["do"] in cls.jobs

    def do(self, job: Job) -> str:
        return self.place.output_of(self.command, json.dumps({**job, "pipeline": PIPELINE}))


class C(Library):
    name = "C"
    command = (BUILD / "tests/bench/feature-client",)
    jobs = frozenset({"run", "converse", "show", "fork"})


class Python(Library):
    name = "Python"
    command = (sys.executable, "-P", Path(__file__).with_name("client.py"))
    jobs = C.jobs | {"batch", "eval", "export", "replay", "list"}


INTERFACES = [CommandLine, Http, Python, C]
