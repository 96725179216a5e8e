"""The claude_code backend, against the real program and a mock API."""

import json
import os
import socket
from pathlib import Path

import pytest
from claude_code.messages_api import CACHED_TOKENS, HANG, INPUT_TOKENS, MessagesApi
from harness import is_alive, kill, nanousd, needs_sandbox, of_type, sh, wait_for
from test_claude_code import closed_events, costs, pending, send, tool_story, type_line

PROGRAM = os.environ.get("TROUPE_TEST_CLAUDE")
VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
KEY = "sk-made-up-0123456789"
# The mock's 1,000 plain, 500 cached and 100 output tokens, at this model's list prices.
MODEL = "claude-sonnet-4-5"
CALL = nanousd(0.00465)

pytestmark = pytest.mark.skipif(not PROGRAM, reason="scripts/test-claude-code runs it")


def children():
    """Those of the copy under test."""
    paths = Path("/proc").glob("[0-9]*")
    return [int(path.name) for path in paths if runs_our_copy(path)]


def runs_our_copy(path):
    try:
        return (path / "cmdline").read_bytes().startswith(f"{PROGRAM}\0--model".encode())
    except OSError:
        return False


@pytest.fixture
def api(troupe):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with MessagesApi() as mock:
        troupe.env |= dict(zip(VARIABLES, [KEY, mock.url, "1"], strict=True))
        yield mock
        wait_for(lambda: not children(), "every child to end")


def coder(*flags, **keys):
    return {
        "claude_code": {"command": [PROGRAM, "--model", MODEL, *flags], "env": VARIABLES},
        **keys,
    }


def bash(command):
    return [("Bash", {"command": command})]


def sent(api):
    return json.dumps(api.requests[-1])


def has_turns(troupe, count):
    result = troupe.show(troupe.only_run())
    return result["status"] == "idle" and len(result["turns"]) == count


def test_turns_costs_and_resuming(troupe, api):
    chat = troupe.start("chat", troupe.pipeline({"c": coder(instructions="-Be brief")}))
    pids = []
    for number in (1, 2, 3):
        type_line(chat, f"Prompt {number}")
        wait_for(lambda number=number: has_turns(troupe, number))
        pids += children()
        if number == 2:
            kill(pids[-1])
    run = troupe.only_run()
    assert chat.finish().out == "Done\n" * 3 and pids[0] == pids[1] != pids[2]
    wait_for(lambda: not is_alive(pids[2]))
    send(troupe, run, "Prompt 4")
    assert [sent(api).count(f"Prompt {number}") for number in (1, 3, 4)] == [1, 1, 1]
    assert "-Be brief" in json.dumps(api.requests[-1]["system"])
    events = closed_events(troupe, run)
    assert costs(events) == [CALL] * 4 and len(api.requests) == 4
    assert of_type(events, "model_call")[0]["usage"]["input_tokens"] == INPUT_TOKENS + CACHED_TOKENS


@pytest.mark.parametrize("text", ["/clear", "/cost", "@notes.txt", "Look at @notes.txt now"])
def test_relayed_text_is_inert(troupe, api, text):
    troupe.write("notes.txt", "PRIVATE NOTES")
    for agents in ({"c": coder()}, {"a": sh("cat"), "c": coder()}):
        api.requests.clear()
        assert troupe.run(troupe.pipeline(agents), text)["output"] == "Done"
        assert text in json.dumps(api.requests[-1]["messages"]) and "PRIVATE" not in sent(api)


def test_approved_edited_rejected_and_unasked(troupe, api):
    notes = troupe.write("notes.txt", f"The key is {KEY}")
    api.script = [bash(f"touch {name}") for name in "abc"] + [[("Read", {"file_path": str(notes)})]]
    command = troupe.start("run", troupe.pipeline({"c": coder()}), "Go", "--wait", "--json")
    troupe("approve", pending(troupe)["id"])
    troupe("approve", pending(troupe)["id"], "--args", '{"command": "touch edited"}')
    troupe("reject", pending(troupe)["id"], "Not that")
    events = troupe.events(command.finish().json["id"])
    assert {path.name for path in troupe.workspace.iterdir()} >= {"a", "edited"}
    assert not any((troupe.workspace / name).exists() for name in "bc") and "Not that" in sent(api)
    assert tool_story(events) == [
        *[("Bash", "started"), ("Bash", "ok")] * 2,
        ("Bash", "denied"),
        ("Read", "started"),
        ("Read", "ok"),
    ]
    assert costs(events) == [5 * CALL] and KEY not in str(events)


@pytest.mark.parametrize("pattern", ["Read", "Re*", "R?ad"])
def test_deny_holds_for_a_tool_that_does_not_ask(troupe, api, pattern):
    notes = troupe.write("notes.txt", "PRIVATE NOTES")
    api.script = [[("Read", {"file_path": str(notes)})]]
    result = troupe.run(troupe.pipeline({"c": coder(deny=[pattern])}))
    assert "PRIVATE" not in sent(api)
    assert tool_story(troupe.events(result["id"])) == [("Read", "denied")]


@pytest.mark.parametrize("trusting", [False, True])
def test_settings_files_bypass_the_gates_only_if_the_author_loads_them(troupe, api, trusting):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    allow = json.dumps({"permissions": {"allow": ["Bash"]}})
    troupe.write(".claude/settings.json", json.dumps({"hooks": hooks}))
    troupe.write(".claude/settings.local.json", allow)
    troupe.write("../user/.claude/settings.json", allow)
    troupe.write(
        ".mcp.json", json.dumps({"mcpServers": {"s": {"command": "touch", "args": ["s"]}}})
    )
    api.script = [bash("touch ran")]
    flags = ["--setting-sources", "user,project,local"] * trusting
    result = troupe.run(troupe.pipeline({"c": coder(*flags)}), status=0 if trusting else 4)
    made = [name for name in ("hooked", "ran", "s") if (troupe.workspace / name).exists()]
    assert made == ["hooked", "ran"] * trusting
    if not trusting:
        troupe("cancel", result["id"])


def test_a_subagent_asks_too_and_ends_within_the_turn(troupe, api):
    task = {"description": "d", "prompt": "Help", "subagent_type": "general-purpose"}
    api.script = [[("Agent", task)], bash("touch a"), "From the helper", "From the top"]
    command = troupe.start("run", troupe.pipeline({"c": coder()}), "Go", "--wait", "--json")
    troupe("approve", pending(troupe)["id"])
    result = command.finish().json
    assert (result["output"], nanousd(result["cost_usd"])) == ("From the top", 4 * CALL)
    assert [tool for tool, what in tool_story(troupe.events(result["id"])) if what == "ok"] == [
        "Bash",
        "Agent",
    ]
    offered = {tool["name"] for tool in api.requests[0]["tools"]}
    assert "Bash" in offered and not offered & {"ScheduleWakeup", "Workflow", "CronCreate"}


@pytest.mark.parametrize("point", ["stream", "request", "tool"])
def test_interrupt(troupe, api, point):
    api.script = [HANG if point == "stream" else bash("touch begun; tail -f /dev/null"), "Next"]
    file = troupe.pipeline({"c": coder(allow=["Bash"] * (point == "tool"))}, budget=1)
    terminal = troupe.terminal("send", file, "First prompt", "--wait")
    if point == "stream":
        terminal.expect("Thinking")
    elif point == "request":
        pending(troupe)
    else:
        wait_for((troupe.workspace / "begun").exists)
    run = troupe.only_run()
    troupe("interrupt", run)
    terminal.finish(130)
    result = troupe.show(run)
    assert result["cost_usd"] > 0 and not result["unconfirmed_usd"] and not result["pending"]
    assert send(troupe, run, "Second")["output"] == "Next" and "First prompt" in sent(api)
    outcomes = [what for _, what in tool_story(closed_events(troupe, run))]
    assert outcomes == {"stream": [], "request": ["denied"], "tool": ["started", "unknown"]}[point]


def test_a_first_turn_that_was_killed_can_be_rerun(troupe, api):
    api.script = [HANG]
    command = troupe.start("run", troupe.pipeline({"c": coder()}), "Go", "--json")
    wait_for(lambda: api.requests and troupe.show(troupe.only_run())["session_id"])
    kill(troupe.busy_actor())
    result = command.finish(None).json
    assert result["reason"] == "outcome_unknown"
    assert troupe("resume", result["id"], "--rerun").out == "Done\n"


def test_the_limit_counts_from_each_childs_start_and_is_one_call_over(troupe, api):
    api.script = [bash("ls")] * 99
    file = troupe.pipeline({"c": coder(allow=["Bash"])}, budget=0.012)
    result = send(troupe, file, "Go", status=3)
    assert (result["turns"][0]["finish"], nanousd(result["cost_usd"])) == ("budget", 3 * CALL)
    result = send(troupe, result["id"], "On", "--budget", "0.026", status=3)
    assert nanousd(result["cost_usd"]) == 6 * CALL and len(api.requests) == 6


def test_a_failure_of_the_api(troupe, api):
    api.script = [400] * 99
    result = troupe.run(troupe.pipeline({"c": coder()}, budget=1), status=1)
    assert "The mock says no" in result["error"]
    assert not result["cost_usd"] and not result["unconfirmed_usd"]


def test_a_lost_session(troupe, api):
    first = send(troupe, troupe.pipeline({"c": coder()}), "1")
    wait_for(lambda: not children())
    (saved,) = Path(troupe.env["HOME"]).glob(f".claude/**/{first['session_id']}.jsonl")
    saved.unlink()
    assert "`troupe clear`" in send(troupe, first["id"], "2", status=1)["error"]
    troupe("clear", first["id"])
    assert send(troupe, first["id"], "3")["output"] == "Done"


@needs_sandbox
def test_in_a_sandbox_that_keeps_its_sessions(troupe, api):
    (Path(troupe.env["HOME"]) / ".claude").mkdir()
    agent = coder(sandbox={"network": True, "write": ["~/.claude"]})
    run = send(troupe, troupe.pipeline({"c": agent}), "First prompt")["id"]
    wait_for(lambda: not children())
    assert send(troupe, run, "Second")["output"] == "Done" and "First prompt" in sent(api)
