"""Numbers keep their digits wherever JSON passes through troupe."""

import copy
import json
import sys
from decimal import Decimal

import pytest
import troupe as sdk
from gateway import Gateway
from harness import APIS, ROOT, sh
from model_server import Call, Reply
from test_python_sdk import become

HUGE = "123456789012345678901234567890"
LONG = "0.12345678901234567890123"
NUMBERS = ["1735689600.123456", "9007199254740993", HUGE, f"-{HUGE}", LONG, "1.10", "1e400", "-0"]
VALUE = f'{{"n":[{",".join(NUMBERS)}]}}'
EDITED = f'{{"n":[{LONG},{HUGE}1]}}'
SCHEMA = {"type": "object", "properties": {"n": {}}}


def prints(text, schema=SCHEMA):
    return {"command": ["echo", text], "output_schema": schema}


def payer(troupe, server, **keys):
    server.script = [Reply(calls=[Call("pay", VALUE)]), "Done."]
    tools = {"pay": sh("tee paid", parameters=SCHEMA)}
    return troupe.pipeline({"a": {"tools": ["pay"]}}, tools=tools, **keys)


def test_items_and_data(troupe):
    steps = ["list", {"for_each": {"agent": "list", "field": "n", "steps": ["each"]}}, "list"]
    file = troupe.pipeline({"list": prints(VALUE), "each": {"command": ["cat"]}}, steps=steps)
    printed = troupe("run", file, "go", "--json")
    assert [message["text"] for message in printed.json["conversation"][3:-1:2]] == NUMBERS
    assert f'"data":{VALUE}' in printed.out


@pytest.mark.parametrize(
    ("near", "case", "said"),
    [(f"{HUGE}1", f"{HUGE}2", f"{HUGE}2"), (LONG, f"{LONG}4", f"{LONG}40"), ("11", "100", "1e2")],
)
def test_routes_and_repeats_compare_every_digit(troupe, near, case, said):
    agents = {"pick": prints(f'{{"n":{said}}}'), "near": sh("echo near"), "same": sh("echo same")}
    field = {"agent": "pick", "field": "n"}
    route = {"route": {**field, "cases": {near: "near", case: "same"}}}
    assert troupe.run(troupe.pipeline(agents, steps=["pick", route]))["output"] == "same\n"
    for wanted, status in [(case, 0), (near, 1)]:
        repeat = {"repeat": {"steps": ["pick"], "max": 2, "until": {**field, "equals": "N"}}}
        file = troupe.pipeline({"pick": agents["pick"]}, steps=[repeat])
        file.write_text(file.read_text().replace('"N"', wanted))
        troupe.run(file, status=status)


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (f"maximum: {HUGE}", HUGE, f"{HUGE}.1"),
        (f"const: {LONG}", f"{LONG}0", f"{LONG}1"),
        (f"enum: [+{HUGE}1]", f"{HUGE}1", f"{HUGE}2"),
        ("type: integer", HUGE, "1.00000000000000000001"),
        ("multipleOf: 2", HUGE, f"{HUGE}1"),
    ],
)
def test_schemas_check_every_digit(troupe, rule, good, bad):
    schema = f"{{type: object, properties: {{n: {{{rule}}}}}}}"
    file = troupe.write("p.yaml", f"agents:\n  a: {{command: [cat], output_schema: {schema}}}")
    troupe.run(file, f'{{"n":{good}}}')
    assert bad in troupe.run(file, f'{{"n":{bad}}}', status=1)["error"]


@pytest.mark.parametrize("api", APIS)
def test_arguments_reach_the_person_the_tool_and_the_model(troupe, server, api):
    printed = troupe("run", payer(troupe, server, api=api), "go", "--json", status=4)
    assert f'"arguments":{VALUE}' in printed.out
    assert f'"arguments":{VALUE}' in troupe("approvals", "--json").out
    assert ", ".join(NUMBERS) in troupe("approvals").out
    troupe("approve", printed.json["pending"][0]["id"])
    troupe("resume", printed.json["id"])
    assert troupe.read("paid") == f"{VALUE}\n"
    assert f'"arguments":{VALUE}' in troupe("watch", printed.json["id"], "--json").out
    (call,) = server.requests[1].messages[-2].calls
    sent = json.loads(call.arguments) if isinstance(call.arguments, str) else call.arguments
    assert sent == json.loads(VALUE)


def test_an_edit_through_the_http_api(troupe, server):
    with Gateway(troupe) as gateway:
        run = gateway.submit(payer(troupe, server))
        (request,) = gateway.wait(run, "waiting")["pending"]
        assert VALUE in gateway.request("GET", "/api/approvals").text
        body = f'{{"verdict":"approve","arguments":{EDITED}}}'
        gateway.post(f"/api/approvals/{request['id']}", body.encode())
        gateway.wait(run, "done")
    assert troupe.read("paid") == f"{EDITED}\n"


def test_batch_ids(troupe):
    ids = [HUGE, f"{HUGE}1", LONG, f"{LONG}1"]
    rows = "".join(f'{{"id":{each},"task":"t"}}\n' for each in ids)
    printed = troupe("batch", troupe.pipeline({"a": {"command": ["cat"]}}), "-", stdin=rows).out
    assert [line.split(",")[0] for line in printed.splitlines()] == [
        f'{{"input_id":{each}' for each in ids
    ]


def test_an_mcp_tool_in_python(troupe, server):
    source = """
import troupe
from decimal import Decimal

@troupe.tool
def pay(account: int, amount: Decimal, rate: float):
    return [account, amount, rate]

troupe.serve_tools(pay)
"""
    path = f"import sys; sys.path.insert(0, {str(ROOT / 'actors/sdk/python')!r})"
    tool = sdk.mcp(sys.executable, "-c", path + source)
    arguments = f'{{"account":{HUGE},"amount":{LONG},"rate":{LONG}1}}'
    server.script = lambda request: (
        "Done." if request.messages[1:] else Reply(calls=[Call(request.tools[0].name, arguments)])
    )
    troupe.run(troupe.pipeline({"a": {"tools": ["bank"], "allow": ["bank"]}}, tools={"bank": tool}))
    assert server.requests[1].messages[-1].text == f"[{HUGE},{LONG},{LONG}1]"


def test_the_python_client_reads_and_sends_every_digit(troupe, server, monkeypatch):
    become(monkeypatch, troupe)
    with sdk.Client() as client:
        run = client.start(payer(troupe, server), "go")
        (request,) = run.wait().pending
        numbers = copy.deepcopy(request.arguments)["n"]
        assert numbers[2] == int(HUGE) and numbers[4] == float(LONG) and str(numbers[4]) == LONG
        client.respond(request, "approve", arguments={"n": [numbers[4], Decimal(f"{HUGE}1")]})
        assert run.wait().status == "done"
    assert troupe.read("paid") == f"{EDITED}\n"
