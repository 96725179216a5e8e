"""`preset: coder`, rules for commands, and a turn that goes on in another actor."""

import datetime
import subprocess

import pytest
from harness import needs_sandbox, of_type
from model_server import Call, Reply

pytestmark = needs_sandbox


def shell(command):
    return Reply(calls=[Call("shell", {"command": command})])


def results(server):
    return [m.text for m in server.requests[-1].messages if m.role == "tool"]


def commit_all(troupe):
    script = (
        "git init -q -b trunk; git add .; git -c user.name=t -c user.email=t@t commit -qm Start"
    )
    subprocess.run(["sh", "-ec", script], cwd=troupe.workspace, env=troupe.env, check=True)


def test_the_preset_describes_the_project(troupe, server):
    troupe.write("AGENTS.md", "Top rule.\n")
    troupe.write("app/RULES.md", "App rule.\n")
    (troupe.workspace / "app/AGENTS.md").symlink_to("RULES.md")
    troupe.write("other/AGENTS.md", "Other rule.\n")
    skill = "---\nname: release\ndescription: >\n  Cuts a release:\n  tags it.\n---\nThe steps.\n"
    troupe.write("app/.agents/skills/release/SKILL.md", skill)
    commit_all(troupe)
    troupe.write("app/new.txt", "")
    file = troupe.pipeline({"a": {"preset": "coder", "instructions": "Own rule."}})
    before = datetime.date.today()
    troupe.run(file, "task", "--workspace", "app")
    system = server.requests[0].system
    assert system.index("Top rule.") < system.index("App rule.") < system.index("Own rule.")
    assert "- release (.agents/skills/release/SKILL.md): Cuts a release: tags it.\n" in system
    assert "Other rule" not in system and "The steps" not in system
    assert f"Workspace: {troupe.workspace}/app\n" in system and "Platform: Linux" in system
    assert f"Date: {before}" in system or f"Date: {datetime.date.today()}" in system
    assert "## trunk\n?? new.txt\nLatest commits:\n" in system
    checked = troupe("check", file).out
    assert "search_files, write_file (asks), edit_file (asks), shell (asks)" in checked


def test_no_file_is_an_instruction_without_the_preset(troupe, server):
    troupe.write("AGENTS.md", "Top rule.\n")
    troupe.run(troupe.pipeline({"a": {"instructions": "Review.", "tools": ["read_file", "shell"]}}))
    assert server.requests[0].system == "Review."


@pytest.mark.parametrize("target", [".env", ".npmrc", "../user/notes.md"])
def test_a_linked_agents_file_uncovers_nothing(troupe, server, target):
    troupe.write(target, "_authToken=made-up-secret\n")
    (troupe.workspace / "AGENTS.md").symlink_to(target)
    troupe.run(troupe.pipeline({"a": {"preset": "coder"}}))
    assert "Workspace:" in server.requests[0].system
    assert "made-up-secret" not in server.requests[0].system


def test_a_new_actor_has_the_same_prompt_and_tmp(troupe, server):
    troupe.write("AGENTS.md", "First rule.\n")
    server.script = [shell("touch /tmp/kept"), shell("ls /tmp/kept"), "Done"]
    file = troupe.pipeline({"a": {"preset": "coder", "allow": ["shell(touch *)"]}})
    (request,) = troupe.run(file, status=4)["pending"]
    troupe("stop")
    troupe.write("AGENTS.md", "Second rule.\n")
    troupe("approve", request["id"])
    troupe("resume", request["run"])
    (briefing,) = of_type(troupe.events(request["run"]), "briefing")
    assert [r.system for r in server.requests] == [briefing["text"]] * 3
    assert "First rule." in briefing["text"] and results(server)[1] == "/tmp/kept\n"
    assert not list((troupe.home / "tmp").iterdir())


def test_later_turns_keep_the_prompt_until_the_instructions_change(troupe, server):
    troupe.write("AGENTS.md", "First rule.\n")
    commit_all(troupe)
    server.script = [
        shell("touch new"),
        "One",
        shell("echo Second rule. > AGENTS.md"),
        "Two",
        "End",
    ]
    file = troupe.pipeline({"a": {"preset": "coder", "allow": ["shell"]}})
    troupe("chat", file, stdin="one\ntwo\nthree\n")
    *earlier, last = [request.system for request in server.requests]
    assert len(earlier) == 4 and len(set(earlier)) == 1 and "Second rule." in last


@pytest.mark.parametrize("tool", ["shell", "run_background"])
def test_rules_decide_for_each_command(troupe, server, tool):
    commands = ["echo a | wc -l", "echo b; rm keep", "echo c > made"]
    server.script = [Reply(calls=[Call(tool, {"command": command})]) for command in commands]
    troupe.write("keep", "x")
    agent = {"tools": [tool], "allow": ["shell(echo *)", "shell(wc *)"], "deny": ["shell(rm *)"]}
    (request,) = troupe.run(troupe.pipeline({"a": agent}), status=4)["pending"]
    allowed, denied = results(server)
    assert allowed.startswith(("1\n", "Started")) and denied.startswith("Denied")
    assert "echo c > made" in str(request["arguments"])
    assert troupe.read("keep") and not (troupe.workspace / "made").exists()
    offered = str(server.requests[0].tools)
    assert "`echo *`, `wc *`" in offered and "There is no network" in offered


@pytest.mark.parametrize(
    "agent, cause",
    [
        ({"preset": "codre"}, "coder"),
        ({"preset": "coder", "allow": ["shell(a; b)"]}, "one plain command"),
        ({"preset": "coder", "deny": ["read_file(x)"]}, "only shell and run_background"),
        ({"tools": ["read_file"], "allow": ["shell(ls)"]}, "needs the built-in tool shell"),
    ],
)
def test_check_finds_mistakes(troupe, agent, cause):
    assert cause in troupe("check", troupe.pipeline({"a": agent}), status=2).err
