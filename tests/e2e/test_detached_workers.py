"""Detached runs that only sleep come to share a worker, but never another environment's."""

import subprocess

from harness import PROGRAM, kill, of_type, sh, wait_for

# It writes what it was given, once the reviewer has let the run go on.
WRITER = sh('echo "$TEAM_TOKEN $(umask)" > "seen-$(cat)"', env=["TEAM_TOKEN"])


def workers(troupe):
    return [pid for pid, name in troupe.processes().items() if name == "troupe-worker"]


def detach(troupe, file, task, **env):
    return troupe("run", file, task, "--detach", env=env).out.strip()


def wait_until_all(troupe, status, count):
    def statuses():
        return [row["status"] for row in troupe("ps", "--all", "--json").json]

    wait_for(lambda: statuses() == [status] * count, f"the runs to be {status}")


def wait_for_workers(troupe, count):
    wait_for(lambda: len(workers(troupe)) == count, f"{count} workers")


def approve_all(troupe, **env):
    for request in troupe("approvals", "--json").json:
        troupe("approve", request["id"], env=env)


def test_sleeping_runs_of_one_shell_share_a_worker_until_the_last_has_ended(troupe, server):
    server.script = ["Nothing new"] * 6
    file = troupe.pipeline({"a": {"every": "1h"}})
    runs = [detach(troupe, file, "x", PWD=f"/project/{n}", OLDPWD=f"/{n}") for n in range(6)]
    wait_until_all(troupe, "sleeping", 6)
    wait_for_workers(troupe, 1)

    (broker,) = [pid for pid, name in troupe.processes().items() if name == "troupe-broker"]
    kill(broker)
    for run in runs[:-1]:
        troupe("cancel", run)
    assert troupe.show(runs[-1])["status"] == "sleeping" and len(workers(troupe)) == 1
    troupe("cancel", runs[-1])
    wait_for_workers(troupe, 0)


def test_each_run_keeps_its_own_keys_and_its_own_umask(troupe):
    file = troupe.pipeline({"first": sh("cat"), "writer": WRITER}, approve=["first"])
    tokens = {"a": "one", "b": "two", "c": "one", "d": "two"}
    for task, token in tokens.items():
        detach(troupe, file, task, TEAM_TOKEN=token)
    env = {**troupe.env, "TEAM_TOKEN": "one"}
    command = [PROGRAM, "run", file, "e", "--detach"]
    subprocess.run(command, env=env, cwd=troupe.workspace, umask=0o077, check=True)
    wait_until_all(troupe, "waiting", 5)
    wait_for_workers(troupe, 3)

    approve_all(troupe, TEAM_TOKEN="the approver's")
    wait_until_all(troupe, "done", 5)
    assert {task: troupe.read(f"seen-{task}").split()[0] for task in tokens} == tokens
    assert troupe.read("seen-e") == "one 0077\n" != troupe.read("seen-a")
    runs = [row["id"] for row in troupe("ps", "--all", "--json").json]
    assert sum(bool(of_type(troupe.events(run), "worker_changed")) for run in runs) == 2


def test_a_run_that_asks_for_a_variable_of_the_shell_stays_where_it_is(troupe):
    reader = sh('echo "$SHLVL"', env=["SHLVL"])
    plain = troupe.pipeline({"first": sh("cat")}, approve=["first"], file="plain.json")
    file = troupe.pipeline({"first": sh("cat"), "reader": reader}, approve=["first"])
    detach(troupe, plain, "x", SHLVL="10")
    run = detach(troupe, file, "x", SHLVL="70")
    detach(troupe, plain, "x", SHLVL="20")
    wait_until_all(troupe, "waiting", 3)
    wait_for_workers(troupe, 2)
    approve_all(troupe, SHLVL="30")
    wait_until_all(troupe, "done", 3)
    # The command's own shell may add one.
    assert troupe.show(run)["output"].strip() in ("70", "71")


def test_a_run_keeps_the_key_that_its_own_command_printed(troupe, server):
    """As when somebody signs in to another account between two runs."""
    server.key = None
    server.script = lambda request: "ok"
    provider = {"api_key_env": None, "api_key_command": ["cat", "account"]}
    file = troupe.pipeline(["first", "second"], provider=provider, approve=["first"])
    for number, account in enumerate(["first-account", "second-account"], 1):
        troupe.write("account", account)
        detach(troupe, file, account)
        wait_until_all(troupe, "waiting", number)
    detach(troupe, troupe.pipeline({"first": sh("cat")}, approve=["first"], file="plain.json"), "x")
    wait_until_all(troupe, "waiting", 3)
    wait_for(lambda: len(workers(troupe)) < 3, "the last run to move")
    approve_all(troupe)
    wait_until_all(troupe, "done", 3)
    sent = [(r.messages[0].text.split()[0], r.headers["authorization"]) for r in server.requests]
    assert len(sent) == 4 and sent == [(task, f"Bearer {task}") for task, _ in sent]
