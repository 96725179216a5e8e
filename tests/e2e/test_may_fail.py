"""Commands that may fail, and the steps that read their exit status."""

from harness import sh


def test_a_repeat_goes_on_until_the_command_succeeds(troupe, server):
    tests = sh("echo x >>n; printf out; echo why >&2; test $(wc -l <n) = 2", may_fail=True)
    until = {"agent": "tests", "exit": 0}
    steps = [{"repeat": {"steps": ["fixer", "tests"], "until": until, "max": 5}}]
    server.script = ["one", "two"]
    result = troupe.run(troupe.pipeline({"fixer": {}, "tests": tests}, steps=steps))
    assert "out\nwhy\n[exit status 1]" in server.requests[1].messages[-1].text
    assert [turn.get("exit") for turn in result["turns"]] == [None, 1, None, 0]
    assert result["output"] == "out\nwhy\n"


def test_a_route_and_a_template_read_the_status_also_in_a_fork(troupe):
    agents = {
        "tests": sh("echo ran >>log; exit $(cat)", may_fail=True),
        "good": {"command": ["printf", "good"]},
        "bad": {"command": ["printf", "bad %s", "${{ agents.tests.exit }}"]},
    }
    route = {"agent": "tests", "field": "exit", "cases": {"0": ["good"]}, "default": ["bad"]}
    file = troupe.pipeline(agents, steps=["tests", {"route": route}])
    assert troupe.run(file, "0")["output"] == "good"
    source = troupe.run(file, "7")
    fork = troupe("fork", source["id"], "--from", "bad", "--json").json
    assert source["output"] == fork["output"] == "bad 7" and troupe.read("log") == "ran\n" * 2


def test_the_end_of_long_errors_is_passed_on(troupe):
    file = troupe.pipeline({"a": sh("seq 100000 >&2; exit 2", may_fail=True)})
    output = troupe.run(file)["output"]
    assert output.endswith("99999\n100000\n[exit status 2]\n") and len(output) < 40000


def test_a_crash_is_a_status_but_a_kill_or_a_timeout_is_no_reply(troupe):
    def run(script, status, **keys):
        return troupe.run(troupe.pipeline({"a": sh(script, may_fail=True, **keys)}), status=status)

    assert run("ulimit -c 0; kill -SEGV $$", 0)["turns"][0]["exit"] == 139
    assert "SIGKILL" in run("kill -KILL $$", 1)["error"]
    assert "timed out" in run("sleep 60", 1, timeout_s=0.2)["error"]


def test_with_a_schema_the_reply_is_only_the_output(troupe):
    lint = sh("echo '{\"n\": 2}'; echo noise >&2; exit 1", output_schema={"type": "object"})
    result = troupe.run(troupe.pipeline({"lint": {**lint, "may_fail": True}}))
    assert result["data"] == {"n": 2} and result["turns"][0]["exit"] == 1
