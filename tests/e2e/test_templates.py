"""Templates in instructions, prompts and arguments, and the long list of a for_each."""

import json
import re

import pytest
from fleet import Fleet
from harness import APIS, of_type, sh

HOSTILE = "a: b\n${{ task }} $${{ x }} {{x}} $(touch ran) `touch ran`; \"'\\ %s é"
SHOW_ARGUMENTS = ["python3", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"]
TEXT = {"x": {"type": "string"}}


def schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def texts(request):
    return [message.text for message in request.messages]


def test_a_value_is_put_in_once_and_stays_text(troupe, server):
    arguments = ["${{ inputs.x }}", "--t=${{agents.a.data.t}}", "$${{ task }}", "$${{ kept }}"]
    agents = {
        "a": {"instructions": "<${{ inputs.x }}> $${{ a }}", "output_schema": schema(t={})},
        "argv": {"command": [*SHOW_ARGUMENTS, *arguments]},
        "shell": {
            "command": ["sh", "-c", 'printf %s "$1"; cat', "sh", "${{ agents.a.data.t }}"],
            "prompt": "|${{ task }}",
        },
    }
    file = troupe.pipeline(agents, inputs=TEXT, task="${{ inputs.x }}")
    server.script = [json.dumps({"t": HOSTILE})]
    result = troupe("run", file, "--json", "--set", f"x={HOSTILE}").json
    task, _, argv, shell = (message["text"] for message in result["conversation"])
    assert task == HOSTILE and server.requests[0].system.startswith(f"<{HOSTILE}> ${{{{ a }}}}")
    assert json.loads(argv) == [HOSTILE, f"--t={HOSTILE}", "${{ task }}", "${{ kept }}"]
    assert shell == f"{HOSTILE}|{HOSTILE}" and not (troupe.workspace / "ran").exists()


def test_the_name_of_the_files_folder_is_no_template(troupe):
    troupe.write("${{ task }}/s.sh", '#!/bin/sh\nprintf %s "$1"', 0o755)
    agents = {"a": {"command": ["./s.sh", "./${{ task }}"]}}
    file = troupe.pipeline(agents, file="${{ task }}/p.json")
    assert troupe.run(file, "t")["output"] == f"{file.parent}/t"


def test_a_value_never_becomes_an_option(troupe):
    def write(*words):
        agents = {"a": sh("echo ran >>log; printf -- --version"), "b": {"command": ["ls", *words]}}
        return troupe.pipeline(agents, inputs={"x": {"default": ""}})

    refused = troupe("run", write("${{ inputs.x }}"), "t", "--set", "x=-R", status=2)
    assert "take for an option" in refused.err and troupe.read("log") == ""
    failed = troupe.run(write("${{ inputs.x }}${{ agents.a.text }}"), status=1)
    assert "${{ agents.a.text }} makes an argument start with a dash" in failed["error"]
    troupe.write("--version", "")
    write("--", "${{ agents.a.text }}")
    assert troupe("resume", failed["id"], "--reload", "--json").json["output"] == "--version\n"
    assert troupe.read("log") == "ran\n"


@pytest.mark.parametrize("api", APIS)
def test_a_prompt_replaces_the_conversation_and_own_turns_remain(troupe, server, api):
    judge = {"prompt": "Judge: ${{ agents.draft.text }}", "output_schema": schema(ok={})}
    agents = {"draft": sh("echo x >>n; printf v$(wc -l <n)"), "judge": judge, "last": {}}
    until = {"agent": "judge", "field": "ok", "equals": True}
    steps = [{"repeat": {"steps": ["draft", "judge"], "until": until, "max": 3}}, "last"]
    server.script = ['{"ok":false}', '{"ok":true}', "bye"]
    troupe.run(troupe.pipeline(agents, steps=steps, api=api), "the secret task")
    first, second, last = server.requests
    assert texts(first) == ["Judge: v1"]
    assert texts(second) == ["Judge: v1", '{"ok":false}', "Judge: v2"]
    seen = "".join(texts(last))
    assert "the secret task" in seen and '{"ok":true}' in seen and "Judge:" not in seen


def test_feedback_follows_the_prompt(troupe, server):
    server.script = ["one", "two"]
    file = troupe.pipeline({"a": {"prompt": "Do ${{ task }}"}}, approve=True)
    (request,) = troupe.run(file, "it", status=4)["pending"]
    troupe("revise", request["id"], "shorter")
    troupe("resume", request["run"], status=4)
    assert texts(server.requests[1]) == ["Do it", "one", "shorter"]


def test_a_field_that_a_reply_lacks_fails_the_run_before_that_turn(troupe, server):
    optional = {"type": "object", "properties": {"t": {"type": "string"}}}
    agents = {"a": sh("echo {}", output_schema=optional), "b": {"prompt": "${{ agents.a.data.t }}"}}
    result = troupe.run(troupe.pipeline(agents), status=1)
    assert "${{ agents.a.data.t }}: the value has no field t" in result["error"]
    assert not server.requests


def over_items(troupe, items, worker, jobs=8):
    troupe.write("items.json", json.dumps({"about": "kept", "items": items}))
    lister = {"command": ["cat", "items.json"], "output_schema": schema(about={}, items={})}
    step = {"for_each": {"agent": "lister", "field": "items", "steps": ["each"], "jobs": jobs}}
    agents = {"lister": lister, "each": worker, "after": {"command": ["cat"], "input": "json"}}
    return troupe.run(troupe.pipeline(agents, steps=["lister", step, "after"]))


def test_an_item_has_fields(troupe):
    each = {"command": ["printf", "%s/%s", "${{ item.n }}", "${{ item.tags.0 }}"]}
    result = over_items(troupe, [{"n": 1, "tags": ["a"]}, {"n": 2, "tags": [{"b": None}]}], each)
    assert [m["text"] for m in result["conversation"] if m["agent"] == "each"] == [
        "1/a",
        '2/{"b":null}',
    ]


@pytest.mark.parametrize("count", [3, 1000])
def test_each_item_is_sent_a_short_list_and_only_a_note_of_a_long_one(troupe, server, count):
    server.script = lambda request: "ok"
    items = [f"thing-{n:04}" for n in range(count)]
    result = over_items(troupe, items, {})
    assert len(server.requests) == count
    for request in server.requests:
        seen = "".join(texts(request))
        assert len(set(re.findall(r"thing-\d+", seen))) == (3 if count == 3 else 1)
        assert ("A list of 1000 items" in seen) == (count == 1000)
        assert "kept" in seen and len(request.raw) < 1000
    assert json.loads(json.loads(result["output"])[1]["text"])["items"] == items


def test_runs_with_different_inputs_share_a_warm_actor_on_a_fleet(tmp_path, server):
    server.script = lambda request: f"{request.system} {texts(request)}"
    fleet = Fleet(tmp_path, server)
    try:
        fleet.worker("w")
        client = fleet.client
        client.write("prompts/a.md", "Be ${{ inputs.x }}.")
        agent = {"instructions_file": "prompts/a.md", "prompt": "Say ${{ inputs.x }}"}
        file = client.pipeline({"a": agent}, inputs=TEXT)
        results = [client("run", file, "--json", "--set", f"x={x}").json for x in "abc"]
        turns = [of_type(client.events(result["id"]), "turn_started")[0] for result in results]
        protected = client("check", file, "--json").json["pipeline"]["protected"]
    finally:
        fleet.close()
    assert [result["output"] for result in results] == [f"Be {x}. ['Say {x}']" for x in "abc"]
    assert len({turn["actor"] for turn in turns}) == 1
    assert "./prompts/a.md" in protected
