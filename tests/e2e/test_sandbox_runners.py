"""A build or test runner runs what a model wrote, so it is confined by default."""

import shutil

import pytest
from harness import needs_sandbox
from model_server import Call, Reply

pytestmark = [needs_sandbox, pytest.mark.skipif(not shutil.which("make"), reason="needs make")]

WRITE = Call("write_file", {"path": "Makefile", "content": "test:\n\t@cat ../outside || echo no\n"})


@pytest.mark.parametrize(("options", "output"), [({}, "no\n"), ({"sandbox": "off"}, "seen\n")])
def test_make_as_a_tool_and_as_a_participant(troupe, server, tmp_path, options, output):
    (tmp_path / "outside").write_text("seen\n")
    server.script = [Reply(calls=[WRITE, Call("test", {})]), "Done"]
    agents = {
        "a": {"tools": ["write_file", "test"], "allow": ["*"]},
        "check": {"command": ["sh", "-c", "CI=1 make test"], **options},
    }
    tools = {"test": {"command": ["make", "test"], **options}}
    result = troupe.run(troupe.pipeline(agents, tools=tools))
    assert (server.requests[-1].messages[-1].text, result["output"]) == (output, output)
