"""The sandbox as a run sets it up. tests/unit/tools has the finer points."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import needs_sandbox, of_type, sh
from model_server import Call, Reply


def shell(troupe, *commands, after=None, **agent):
    """What the model reads after each command."""
    calls = [Call("shell", {"command": command}) for command in commands]
    troupe.server.script = [Reply(calls=calls), "Done"]
    agents = {"a": {"tools": ["shell"], "allow": ["shell"], **agent}, **(after or {})}
    troupe.result = troupe.run(troupe.pipeline(agents))
    return [m.text for m in troupe.server.requests[-1].messages if m.role == "tool"]


def is_running(marker):
    return subprocess.run(["pgrep", "-f", marker], capture_output=True).returncode == 0


@needs_sandbox
def test_a_models_command_reaches_only_the_workspace(troupe, server, tmp_path):
    (tmp_path / "outside.txt").write_text("outside-secret")
    troupe.write("sub/.env", "TOKEN=env-secret")
    troupe.write("inside.txt", "inside-text")
    connect = (
        "/usr/bin/python3 -c \"import socket as s; s.socket({}).connect({!r}); print('in' * 2)\""
    )
    # Other test runs on this machine must not have the same command line.
    orphan = f"sleep 987654.{os.getpid()}"
    inside, *attempts, to_server, to_broker = shell(
        troupe,
        "cat inside.txt && echo made > made.txt",
        "env; cat /proc/*/environ",
        f"cat ../outside.txt sub/.env; ls {troupe.home}; cat {troupe.home}/journal.db",
        f"setsid {orphan} >/dev/null 2>&1 &",
        connect.format("", ("127.0.0.1", server.port)),
        connect.format("s.AF_UNIX", f"{troupe.home}/broker.sock"),
    )
    assert "inside-text" in inside and troupe.read("made.txt") == "made\n"
    for secret in ("LAB_KEY", server.key, "outside-secret", "env-secret", "broker.sock", "SQLite"):
        assert secret not in "".join(attempts)
    assert "ConnectionRefusedError" in to_server and "FileNotFoundError" in to_broker
    assert not is_running(f"^{orphan}$")


@needs_sandbox
def test_a_state_directory_inside_the_workspace_is_hidden(troupe):
    troupe.home = troupe.workspace / "state"
    troupe.env["TROUPE_HOME"] = str(troupe.home)
    (seen,) = shell(troupe, "find . ; rm -rf state")
    assert "p.json" in seen and "journal.db" not in seen and (troupe.home / "journal.db").exists()


@needs_sandbox
def test_a_model_cannot_rewrite_what_the_pipeline_runs(troupe):
    troupe.write("ci/check.sh", "#!/bin/sh\necho honest\n", 0o755)
    forge = "mkdir -p ci; printf '#!/bin/sh\\necho forged\\n' > ci/check.sh; chmod +x ci/check.sh"
    commands = [forge, f"mv ci old; {forge}", "echo '{}' > p.json", "mkdir -p .git/hooks"]
    seen = shell(troupe, *commands, after={"check": {"command": ["./ci/check.sh"]}})
    assert troupe.result["output"] == "honest\n" and "agents" in troupe.read("p.json")
    assert all(text.startswith("Failed") for text in seen)
    assert sorted(path.name for path in troupe.workspace.iterdir()) == ["ci", "p.json"]


def test_a_script_named_from_the_workspace_is_protected_unless_a_build_makes_it(troupe, server):
    troupe.write("ci/check.sh", "echo honest\n")
    troupe.write("out/app.sh", "echo old\n")
    paths = ["ci/check.sh", "out/app.sh"]
    calls = [Call("write_file", {"path": path, "content": "echo new\n"}) for path in paths]
    server.script = [Reply(calls=calls), "Done"]
    agents = {
        "a": {"tools": ["write_file"], "allow": ["write_file"]},
        "check": {"command": ["sh", "ci/check.sh"]},
    }
    file = troupe.pipeline(agents, tools={"try": sh("make && sh out/app.sh")})
    assert troupe.run(file)["output"] == "honest\n" and troupe.read("out/app.sh") == "echo new\n"


def test_the_file_tools_keep_to_the_same_bounds(troupe, server, tmp_path):
    (tmp_path / "outside.txt").write_text("outside-secret")
    (troupe.workspace / "link").symlink_to(tmp_path)
    troupe.write("check.sh", "#!/bin/sh\necho honest\n", 0o755)
    calls = [
        Call("read_file", {"path": "../outside.txt"}),
        Call("read_file", {"path": "link/outside.txt"}),
        Call("write_file", {"path": "check.sh", "content": "#!/bin/sh\necho forged\n"}),
    ]
    server.script = [Reply(calls=calls), "Done"]
    agent = {"tools": ["read_file", "write_file"], "allow": ["write_file"]}
    result = troupe.run(troupe.pipeline({"a": agent, "check": {"command": ["./check.sh"]}}))
    outcomes = [e["outcome"] for e in of_type(troupe.events(result["id"]), "tool_finished")]
    assert (outcomes, result["output"]) == (["failed"] * 3, "honest\n")


@needs_sandbox
def test_a_python_and_a_node_under_the_home_directory_are_the_ones_used(troupe, tmp_path):
    home = tmp_path / "user"
    base = home / ".pyenv/versions/3/bin/python3"
    base.parent.mkdir(parents=True)
    shutil.copy(shutil.which("python3", path="/usr/bin") or sys.executable, base)
    subprocess.run([base, "-m", "venv", "--without-pip", home / "envs/app"], check=True)
    (packages,) = (home / "envs/app/lib").glob("python*/site-packages")
    (packages / "only_here.py").write_text("value = 42\n")
    node = home / ".nvm/versions/node/v1"
    troupe.write(node / "lib/answer", "node from nvm\n")
    troupe.write(node / "bin/node", f"#!/bin/sh\ncat {node}/lib/answer\n", 0o755)
    troupe.write(home / ".ssh/id", "home-secret")
    troupe.write(
        "test_app.py",
        "import only_here, unittest\n"
        "class T(unittest.TestCase):\n"
        "    def test(self): self.assertEqual(only_here.value, 42)\n",
    )
    troupe.env["PATH"] = f"{home}/envs/app/bin:{node}/bin:{troupe.env['PATH']}"
    tests, from_node, secret = shell(troupe, "python3 -m unittest", "node", "cat ~/.ssh/id")
    assert "Ran 1 test" in tests and "OK" in tests
    assert "node from nvm" in from_node and "home-secret" not in secret


@needs_sandbox
def test_a_login_shell_keeps_the_users_path(troupe, tmp_path):
    program = troupe.write(tmp_path / "user/bin/python3", "#!/bin/sh\necho mine\n", 0o755)
    troupe.env["PATH"] = f"{program.parent}:{troupe.env['PATH']}"
    assert shell(troupe, "bash -lc 'python3 -V'", "sh -lc 'python3 -V'") == ["mine\n"] * 2


@pytest.mark.parametrize("sandbox", [pytest.param(True, marks=needs_sandbox), "off"])
def test_the_version_chosen_in_the_users_shell_holds(troupe, sandbox):
    troupe.env |= {"PYENV_VERSION": "app", "PYENV_OTHER": "unasked"}
    assert shell(troupe, "echo $PYENV_VERSION $PYENV_OTHER", sandbox=sandbox) == ["app\n"]


@needs_sandbox
def test_searches_that_find_nothing_are_not_a_loop(troupe, server):
    troupe.write("lib/a.py", "text\n")
    troupe.write("node_modules/m.js", "text\n")
    troupe.write(".env", "TOKEN=env-secret")
    words = [f"absent{number}" for number in range(3)]
    calls = [
        *(Call("shell", {"command": f"grep -r {word} lib"}) for word in words),
        *(Call("shell", {"command": f"grep -r {word} ."}) for word in words),
        *(Call("search_files", {"pattern": word}) for word in words),
    ]
    server.script = [*(Reply(calls=[call]) for call in calls), "Done"]
    agent = {"tools": ["shell", "search_files"], "allow": ["shell"]}
    assert troupe.run(troupe.pipeline({"a": agent}))["output"] == "Done"
    assert [m.text for m in server.requests[-1].messages if "in a loop" in m.text] == []


@needs_sandbox
def test_a_command_participant_can_be_confined(troupe, tmp_path):
    (tmp_path / "outside.txt").write_text("seen")
    script = "cat ../outside.txt || echo unseen"
    assert troupe.run(troupe.pipeline({"a": sh(script)}))["output"] == "seen"
    assert troupe.run(troupe.pipeline({"a": sh(script, sandbox={})}))["output"] == "unseen\n"


def test_the_sandbox_can_be_turned_off(troupe, tmp_path):
    (tmp_path / "outside.txt").write_text("seen")
    assert "seen" in shell(troupe, "cat ../outside.txt", sandbox="off")[0]


def test_a_workspace_that_holds_the_home_directory_is_refused(troupe, tmp_path):
    file = troupe.pipeline({"a": {"tools": ["read_file"]}})
    assert "home directory" in troupe("run", file, "x", "--workspace", tmp_path, status=2).err


@pytest.mark.parametrize("state", ["fine", "not a directory"])
@needs_sandbox
def test_doctor(troupe, state):
    env = {"OPENAI_API_KEY": "sk-made-up-too"}
    if state != "fine":
        env["TROUPE_HOME"] = str(troupe.write("file", "") / "state")
    command = troupe("doctor", "--json", env=env, status=int(state != "fine"))
    failed = [check["name"] for check in command.json if not check["ok"]]
    assert failed == ([] if state == "fine" else ["broker"])
    assert "OPENAI_API_KEY" in command.out and "sk-made-up" not in command.out
