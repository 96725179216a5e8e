"""One table of cases has the same outcome through the CLI, HTTP, the C library and Python."""

import dataclasses
import json

import pytest
import troupe as sdk
from gateway import Gateway, serve
from harness import sh, wait_for
from model_server import Call, Reply
from test_c_sdk import APPROVE, CLOSED, INVALID, Driver, prefix  # noqa: F401
from test_python_sdk import become, python


class Refusal(Exception):
    """A refusal, under the name that the client's own code for it stands for."""

    def __init__(self, code, text):
        super().__init__(text)
        self.code = code


class Cli:
    budget_remedy = "`troupe resume --budget USD"

    def __init__(self, troupe, request):
        self.troupe = troupe

    def call(self, *arguments):
        command = self.troupe.start(*arguments)
        out, err = command.communicate()
        if command.returncode == 2:
            raise Refusal("invalid", err)
        if "has already ended" in err:
            raise Refusal("closed", err)
        return out

    def approve(self, run, request, arguments=None):
        self.call("approve", request, *(["--args", json.dumps(arguments)] if arguments else []))

    def resume(self, run, budget_usd=None):
        self.call("resume", run, "--detach", *(["--budget", budget_usd] if budget_usd else []))

    def cancel(self, run):
        self.call("cancel", run)

    def result(self, run):
        return self.troupe.show(run)

    def run(self, file):
        return json.loads(self.call("run", file, "x", "--json"))

    def converse(self, file):
        self.conversation = file

    def prompt(self, text):
        result = json.loads(self.call("send", self.conversation, text, "--json", "--once"))
        self.conversation = result["id"]
        return result["output"]


class Http:
    budget_remedy = None

    def __init__(self, troupe, request):
        self.web, self.request = Gateway(troupe), request
        request.addfinalizer(self.web.__exit__)

    def post(self, target, body):
        response = self.web.request("POST", target, body, status=None)
        if response.status >= 400:
            assert response.json["cause"]["kind"]
            raise Refusal(response.json["code"], response.json["error"])

    def approve(self, run, request, arguments=None):
        edit = {"arguments": arguments} if arguments else {}
        self.post(f"/api/approvals/{request}", {"verdict": "approve", **edit})

    def resume(self, run, budget_usd=None):
        self.post(f"/api/runs/{run}/resume", {"budget_usd": budget_usd} if budget_usd else {})

    def cancel(self, run):
        self.post(f"/api/runs/{run}/cancel", None)

    def result(self, run):
        return self.web.get(f"/api/runs/{run}")

    def run(self, file):
        return self.web.post("/api/runs?wait=true", {"file": str(file), "task": "x"}, status=201)

    def converse(self, file):
        self.web = serve(self.web.troupe, file)
        self.request.addfinalizer(self.web.__exit__)
        opened = self.web.post(f"/api/pipelines/{file.stem}/conversations", status=201)
        self.prompts = f"/api/runs/{opened['id']}/prompts?wait=true"

    def prompt(self, text):
        return self.web.post(self.prompts, {"text": text}, status=202)["prompt"]["reply"]


class C:
    budget_remedy = "troupe_run_resume"

    def __init__(self, troupe, request):
        self.driver = Driver(troupe, request.getfixturevalue("prefix"))
        request.addfinalizer(self.driver.process.finish)

    def call(self, *words):
        answer = self.driver(*words)
        if isinstance(answer, tuple):
            raise Refusal({INVALID: "invalid", CLOSED: "closed"}.get(answer[0]), answer[1])
        return answer

    def approve(self, run, request, arguments=None):
        self.call("open", run)
        self.call(
            "respond", request, APPROVE, *(["ok", json.dumps(arguments)] if arguments else [])
        )

    def resume(self, run, budget_usd=None):
        self.call("open", run)
        self.call("resume", *([budget_usd] if budget_usd else []))

    def cancel(self, run):
        self.call("open", run)
        self.call("cancel")

    def result(self, run):
        return self.call("wait")

    def run(self, file):
        self.call("load", file)
        self.call("start", "x")
        return self.call("wait")

    def converse(self, file):
        self.call("load", file)
        self.call("converse")

    def prompt(self, text):
        (turn,) = self.call("turn", text)["turns"]
        return turn["text"]


class Python:
    budget_remedy = "budget_usd"

    def __init__(self, troupe, request):
        become(request.getfixturevalue("monkeypatch"), troupe)
        self.client = sdk.Client()
        request.addfinalizer(self.client.close)

    def call(self, method, *arguments, **options):
        try:
            method(*arguments, **options)
        except (sdk.InvalidRequest, sdk.Closed) as error:
            code = "closed" if isinstance(error, sdk.Closed) else "invalid"
            raise Refusal(code, str(error)) from error

    def approve(self, run, request, arguments=None):
        self.call(self.client.get_run(run).respond, request, "approve", arguments=arguments)

    def resume(self, run, budget_usd=None):
        self.call(self.client.get_run(run).resume, budget_usd=budget_usd)

    def cancel(self, run):
        self.call(self.client.get_run(run).cancel)

    def result(self, run):
        return dataclasses.asdict(self.client.get_run(run).result())

    def run(self, file):
        return self.result(self.client.run(file, "x").id)

    def converse(self, file):
        self.conversation = self.client.converse(file)

    def prompt(self, text):
        return self.conversation.turn(text).text


def refusal_of(method, *arguments):
    with pytest.raises(Refusal) as caught:
        method(*arguments)
    return caught.value


def waiting_to_write(troupe, server):
    server.script = [Reply(calls=[Call("write_file", {"path": "f", "content": "1"})]), "Written"]
    result = troupe.run(troupe.pipeline({"a": {"tools": ["write_file"]}}), status=4)
    return result["id"], result["pending"][0]["id"]


def a_worker_without_the_key_runs_nothing(troupe, server, connect):
    run, request = waiting_to_write(troupe, server)
    troupe.wait_until_no_worker()
    del troupe.env["LAB_KEY"]
    client = connect()
    client.approve(run, request)
    result = client.result(run)
    assert (result["status"], result["reason"]) == ("paused", "no_worker")
    refusal = refusal_of(client.resume, run)
    assert refusal.code == "invalid" and "LAB_KEY is not set" in str(refusal)
    assert not troupe.read("f")
    troupe("resume", run, env={"LAB_KEY": server.key})
    assert troupe.read("f") == "1"


def wrong_arguments_leave_the_request_open(troupe, server, connect):
    run, request = waiting_to_write(troupe, server)
    client = connect()
    refusal = refusal_of(client.approve, run, request, {"path": "f", "content": 2})
    assert refusal.code == "invalid" and "invalid arguments" in str(refusal)
    client.approve(run, request, {"path": "f", "content": "2"})
    wait_for(lambda: troupe.read("f") == "2", "the edited call")


def a_functions_reply_must_fit_its_schema(troupe, server, connect):
    source = "import troupe; troupe.serve(troupe.participant('f')(lambda turn: {'n': 'one'}))"
    service = python(troupe, "-c", source)
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    result = connect().run(troupe.pipeline({"a": {"external": "f", "output_schema": schema}}))
    service.terminate()
    assert (result["status"], result["cause"]["kind"]) == ("failed", "invalid_reply")
    assert "does not follow its output_schema" in result["error"]


def the_result_has_the_ceiling_in_force(troupe, server, connect):
    run = troupe.run(troupe.pipeline(["a"], budget=0.0002), status=3)["id"]
    troupe.pipeline(["a"], budget=0.0001)
    troupe("resume", run, "--reload", status=3)
    client = connect()
    client.resume(run)
    wait_for(lambda: client.result(run)["status"] == "paused", "the pause")
    assert client.result(run)["max_usd"] == 0.0001
    client.resume(run, 0.5)
    assert client.result(run)["max_usd"] == 0.5


def a_pause_has_a_cause_and_the_clients_own_remedy(troupe, server, connect):
    client = connect()
    result = client.run(troupe.pipeline(["a"], budget=0.0001))
    assert (result["reason"], result["cause"]["kind"]) == ("budget", "run_budget")
    for kind in (Cli, C, Python):
        assert (kind.budget_remedy in result["error"]) == isinstance(client, kind)
    paused = troupe.events(result["id"])[-1]
    assert paused["cause"] == {"kind": "run_budget"} and "troupe " not in paused["error"]


def an_order_on_a_run_that_has_ended_is_refused(troupe, server, connect):
    run = troupe.run(troupe.pipeline({"a": sh("cat")}))["id"]
    refusal = refusal_of(connect().cancel, run)
    assert refusal.code == "closed" and "has already ended: it is done" in str(refusal)
    assert troupe.show(run)["status"] == "done"


def cancelling_twice_is_no_error(troupe, server, connect):
    run, _ = waiting_to_write(troupe, server)
    client = connect()
    client.cancel(run)
    client.cancel(run)
    assert client.result(run)["status"] == "cancelled"


def a_wait_outlasts_a_sleep_and_ends_at_a_request(troupe, server, connect):
    wakeup = Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Wake"})
    server.script = [Reply(calls=[wakeup]), "Asleep", "Awake"]
    result = connect().run(troupe.pipeline({"a": {"tools": ["schedule_wakeup"]}}, approve=["a"]))
    assert (result["status"], result["pending"][0]["text"]) == ("waiting", "Awake")


def the_same_prompt_twice_has_two_outcomes(troupe, server, connect):
    server.script = ["First", "Second"]
    client = connect()
    client.converse(troupe.pipeline(["a"]))
    assert [client.prompt("Again"), client.prompt("Again")] == ["First", "Second"]


CASES = [
    a_worker_without_the_key_runs_nothing,
    wrong_arguments_leave_the_request_open,
    a_functions_reply_must_fit_its_schema,
    the_result_has_the_ceiling_in_force,
    a_pause_has_a_cause_and_the_clients_own_remedy,
    an_order_on_a_run_that_has_ended_is_refused,
    cancelling_twice_is_no_error,
    a_wait_outlasts_a_sleep_and_ends_at_a_request,
    the_same_prompt_twice_has_two_outcomes,
]


@pytest.mark.parametrize("kind", [Cli, Http, C, Python])
@pytest.mark.parametrize("case", CASES)
def test_clients_agree(troupe, server, request, case, kind):
    case(troupe, server, lambda: kind(troupe, request))
