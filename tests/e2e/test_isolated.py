"""`isolated` and `apply` steps, `--isolated`, `troupe diff` and `troupe apply`."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from fleet import Fleet, places
from harness import PROGRAM, kill, needs_sandbox, of_type, sh, wait_for
from model_server import Call, Gate, Reply

pytestmark = needs_sandbox

CODER = {"preset": "coder", "allow": ["*"]}
COMMIT = "git -c user.name=t -c user.email=t@t commit -q --allow-empty -am Try"
WINNER = {"type": "object", "required": ["winner"], "properties": {"winner": {"type": "string"}}}


def bash(host, script):
    git = (
        'git() { command git -c user.name=t -c user.email=t@t -c protocol.file.allow=always "$@"; }'
    )
    return subprocess.run(
        ["bash", "-ec", f"{git}\n{script}"],
        cwd=host.workspace,
        env=host.env,
        check=True,
        stdout=subprocess.PIPE,
        text=True,
    ).stdout


def make_project(host):
    host.write("app.txt", "old\n")
    host.write(".gitignore", "deps/\n*.log\np.json\n")
    bash(host, "git init -q; git add .; git commit -qm Start")


@pytest.fixture
def project(troupe):
    make_project(troupe)
    return troupe


def files_of(folder):
    """Everything in it, git's own files included."""
    return {
        str(path.relative_to(folder)): (
            os.readlink(path) if path.is_symlink() else (path.stat().st_mode, path.read_bytes())
        )
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def isolated(name, *steps):
    return {"isolated": {"name": name, "steps": list(steps)}}


def call(tool, **arguments):
    return Reply(calls=[Call(tool, arguments)])


def attempt(troupe, script, *arguments, **options):
    """Runs a script of the user's own in a copy, and returns the result."""
    return troupe.run(troupe.pipeline({"a": sh(script)}), "t", "--isolated", *arguments, **options)


def holders_of_copies(troupe):
    """Every process that is in a namespace with one of this state directory's copies."""
    found = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f" {troupe.home}/copy" in (path / "mountinfo").read_text():
                found.add(int(path.name))
    return found


def test_three_attempts_test_their_own_copies_and_only_the_winner_is_applied(project, server):
    project.write("notes.txt", "uncommitted\n")
    all_three = Gate()

    def script(request):
        if "Judge." in request.system:
            assert project.read("app.txt") == "old\n"
            return '{"winner": "two"}'
        name = request.system.split()[-1]
        if request.messages[-1].role == "tool":
            return Reply("Done.", gate=all_three)
        return call("shell", command=f"echo {name} >app.txt; touch only-{name}")

    server.script = script
    names = ["one", "two", "three"]
    agents = {f"fix-{name}": {**CODER, "instructions": name} for name in names}
    agents["tests"] = sh("cat app.txt notes.txt; ls only-*", sandbox=True)
    agents["judge"] = {"instructions": "Judge.", "output_schema": WINNER}
    steps = [
        {"parallel": [isolated(name, f"fix-{name}", "tests") for name in names]},
        "judge",
        {"apply": {"agent": "judge", "field": "winner"}},
    ]
    command = project.start("run", project.pipeline(agents, steps=steps), "t", "--json")
    wait_for(lambda: len(server.requests) == 6, "all three to have edited")
    all_three.open()
    result = command.finish().json
    tested = {turn["text"] for turn in result["turns"] if turn["agent"] == "tests"}
    assert tested == {f"{name}\nuncommitted\nonly-{name}\n" for name in names}
    seen = "".join(message.text for message in server.requests[-1].messages)
    assert all(f'"{name}"' in seen and f"-old\n+{name}\n" in seen for name in names)
    assert "notes.txt" not in seen
    assert bash(project, "cat app.txt; git status -s") == (
        "two\n M app.txt\n?? notes.txt\n?? only-two\n"
    )
    assert result["output"].startswith("two was applied:\n app.txt")
    assert "+three" in project("diff", result["id"], "three").out
    assert "one, two, three" in project("diff", result["id"], status=2).err
    assert "\npatches\none · " in project("show", result["id"]).out


def test_a_patch_carries_every_kind_of_change(project, tmp_path):
    project.write("crlf.txt", b"a\r\nb\r\n")
    project.write(".gitattributes", "* text=auto eol=lf -diff\n")
    bash(project, "mkdir folder empty; echo x >folder/f; echo y >was-file; echo z >gone")
    script = r"""printf 'a\r\nc\r\n' >crlf.txt; printf '\0\377\1' >binary; printf '\351\n' >latin
        chmod +x app.txt; rm -r folder gone was-file; ln -s /etc folder; mkdir was-file
        echo in >was-file/f; echo q >'-we"ird
name é'; echo e >empty/f; : >blank"""
    before = files_of(project.workspace)
    expected = shutil.copytree(project.workspace, tmp_path / "expected")
    subprocess.run(["sh", "-ec", script], cwd=expected, check=True)
    run = attempt(project, f"set -e; {script}")["id"]
    (project.workspace / "p.json").unlink()
    assert files_of(project.workspace) == before
    project("apply", run)
    assert files_of(project.workspace) == files_of(expected)
    assert "already" in project("apply", run).out
    assert files_of(project.workspace) == files_of(expected)


def test_ignored_folders_and_absolute_paths_lead_into_the_copy(project):
    """`deps/link.pth` stands for an editable install, which names the workspace by its path."""
    project.write("deps/link.pth", str(project.workspace))
    project.write("local.log", "setting\n")
    agents = {
        "build": sh(f"echo new >app.txt; echo built >deps/out; {COMMIT}"),
        "think": {},
        "test": sh('cat "$(cat deps/link.pth)/app.txt" deps/out local.log', sandbox=True),
    }
    file = project.pipeline(agents)
    before = files_of(project.workspace)
    result = project.run(file, "t", "--isolated")
    assert result["output"] == "new\nbuilt\nsetting\n"
    assert files_of(project.workspace) == before
    patch = project("diff", result["id"]).out
    assert patch.count("diff --git") == 1 and "-old\n+new\n" in patch


@pytest.mark.parametrize("workspace", ["package", "linked", "."])
def test_packages_worktrees_and_submodules(project, workspace):
    bash(
        project,
        """git init -q ../library; (cd ../library; echo old >app.txt; git add .; git commit -qm L)
        git submodule -q add ../library library; mkdir package; echo old >package/app.txt
        git add .; git commit -qm More; git worktree add -q ../linked""",
    )
    folder = project.workspace / ("../linked" if workspace == "linked" else workspace)
    edited = "library/app.txt" if workspace == "." else "app.txt"
    script = f"echo new >{edited}; echo x >a.log; {COMMIT}"
    run = attempt(project, script, "--workspace", folder)["id"]
    assert "Try" not in bash(project, "git log --all") and (folder / edited).read_text() == "old\n"
    project("apply", run)
    assert (folder / edited).read_text() == "new\n" and not (folder / "a.log").exists()


def test_a_patch_that_no_longer_applies_changes_nothing_and_says_why(project):
    agents = {
        "fix": sh("echo new >a-first.txt; echo new >app.txt"),
        "other": sh("echo mine >app.txt"),
    }
    steps = [isolated("one", "fix"), "other", {"apply": "one"}]
    result = project.run(project.pipeline(agents, steps=steps), status=1)
    before = files_of(project.workspace)
    for said in (result["error"], project("apply", result["id"], status=1).err):
        assert "nothing was changed" in said and "app.txt: patch does not apply" in said
    assert files_of(project.workspace) == before
    assert (project.read("app.txt"), project.read("a-first.txt")) == ("mine\n", "")
    project.write("app.txt", "old\n")
    project("resume", result["id"])
    assert project.read("app.txt") == project.read("a-first.txt") == "new\n"


def test_a_write_that_fails_halfway_is_undone(project):
    """git's own check passes, since it does not look at what stands in a new file's way."""
    run = attempt(project, "echo new >app.txt; echo new >b.txt; mkdir z; echo new >z/f")["id"]
    project.write("z", "in the way\n")
    before = files_of(project.workspace)
    assert "z/f" in project("apply", run, status=1).err
    assert files_of(project.workspace) == before


def test_credentials_are_in_no_patch(project):
    project.write(".env", "TOKEN=made-up-secret\n")
    project.write(".netrc", "password made-up-secret\n")
    run = attempt(project, "rm .netrc; for f in .env .env.new app.txt; do echo x >>$f; done")["id"]
    assert project("diff", run).out.count("diff --git") == 1
    before = files_of(project.workspace)
    project("apply", run)
    assert files_of(project.workspace) == before | {"app.txt": (0o100644, b"old\nx\n")}


@pytest.mark.parametrize("target", ["check.sh", "flow.json"])
def test_no_patch_changes_a_protected_file(project, server, tmp_path, target):
    project.write("check.sh", "echo checked\n")
    server.script = [call("shell", command=f"echo x >>{target}"), "Done."]
    agents = {
        "model": CODER,
        "own": sh(f"echo x >>{target}; echo new >app.txt"),
        "check": {"command": ["sh", "check.sh"]},
    }
    steps = [isolated("a", "model"), isolated("b", "own"), {"apply": "b"}, "check"]
    file = project.pipeline(agents, file="flow.json", steps=steps)
    before = files_of(project.workspace)
    result = project.run(file, status=1)
    assert "Read-only" in server.requests[1].messages[-1].text
    assert project("diff", result["id"], "a").out == ""
    assert f"{target} is protected" in result["error"]
    for folder in (project.workspace, shutil.copytree(project.workspace, tmp_path / "other")):
        said = project("apply", result["id"], "b", "--workspace", folder, status=1).err
        assert f"{target} is protected" in said and files_of(folder) == before


def test_a_request_is_not_shown_as_a_change_to_the_real_file(project, server):
    writes = [call("write_file", path="app.txt", content=text) for text in ("a\n", "old\nb\n")]
    server.script = [*writes, "Done."]
    result = project.run(project.pipeline({"a": {"preset": "coder"}}), "t", "--isolated", status=4)
    project("approve", result["pending"][0]["id"])
    project("resume", result["id"], status=4)
    shown = project("approvals").out
    assert "in a private copy" in shown and "+old\n" in shown
    assert project("diff", result["id"]).out.endswith("-old\n+a\n")


def test_a_key_in_a_changed_file_stays_out_of_the_journal(project, server):
    file = project.pipeline({"a": sh("echo $MY_TOKEN >app.txt", env=["MY_TOKEN"])})
    result = project.run(file, "t", "--isolated", env={"MY_TOKEN": "made-up-token"}, status=None)
    assert result["status"] != "done" and "holds a key" in json.dumps(project.events(result["id"]))
    assert project("diff", result["id"]).out == ""


@pytest.mark.parametrize("victim", ["actor", "everything"])
def test_a_killed_attempt_leaves_no_copy_and_resumes_with_its_edits(project, server, victim):
    gate = Gate()
    server.script = [
        call("write_file", path="first.txt", content="written\n"),
        call("shell", command="echo appended >>app.txt"),
        Reply("Never read.", gate=gate),
        call("shell", command="cat first.txt app.txt >last.txt"),
        "Done.",
    ]
    file = project.pipeline({"fixer": CODER})
    before = files_of(project.workspace)
    command = project.start("run", file, "t", "--isolated")
    wait_for(lambda: len(server.requests) == 3, "both edits")
    run = project.only_run()
    assert holders_of_copies(project)
    assert "nothing was applied" in project("apply", run, status=1).err
    if victim == "actor":
        kill(project.busy_actor())
        command.finish()
    else:
        project.kill_everything()
    gate.open()
    wait_for(lambda: not holders_of_copies(project), "the copy to go")
    assert not list(project.home.rglob("first.txt")) and not os.listdir(project.home / "copy")
    assert files_of(project.workspace) == before
    project("resume", run)
    project("apply", run)
    assert project.read("last.txt") == "written\nold\nappended\n"
    assert len(of_type(project.events(run), "tool_started")) == 3


def test_a_change_made_beside_reads_is_saved_with_its_result(project, server):
    gate, read = Gate(), Call("read_file", {"path": "app.txt"})
    server.script = [Reply(calls=[read, Call("make", {}), read]), Reply("Done", gate=gate)]
    make = {"description": "Makes", "command": ["cp", "app.txt", "made.txt"], "parallel": True}
    agents = {"maker": {"tools": ["read_file", "make"], "allow": ["make"]}}
    command = project.start(
        "run", project.pipeline(agents, tools={"make": make}), "x", "--isolated"
    )
    gate.wait_for_arrivals()
    assert "+++ b/made.txt" in project("diff", project.only_run()).out
    gate.open()
    command.finish()


def test_work_cannot_go_on_over_a_conflict_and_its_patch_is_kept(project):
    file = project.pipeline({"fix": sh("echo new >app.txt"), "test": sh("false")})
    run = project.run(file, "t", "--isolated", status=1)["id"]
    wait_for(lambda: not holders_of_copies(project), "the copy to go")
    project.pipeline({"fix": sh("echo new >app.txt"), "test": sh("cat app.txt")})
    project.write("app.txt", "mine\n")
    assert "app.txt: patch does not apply" in project("resume", run, "--reload", status=1).err
    assert "+new" in project("diff", run).out
    project.write("app.txt", "old\n")
    assert project("resume", run).out == "new\n" and project.read("app.txt") == "old\n"


def test_delegates_and_jobs_share_the_copy(project, server):
    def script(request):
        steps = sum(message.role == "assistant" for message in request.messages)
        if "Helper." in request.system:
            name = request.messages[0].text
            return "Done." if steps else call("shell", command=f"cat app.txt >{name}")
        return [
            call("shell", command="echo new >app.txt"),
            Reply(calls=[Call("helper", {"task": name}) for name in ("left", "right")]),
            call("run_background", command="cat left right >both"),
            "Waiting.",
            "Done.",
        ][min(steps, 4)]

    server.script = script
    agents = {
        "lead": {**CODER, "tools": ["run_background"], "delegates": ["helper"]},
        "helper": {**CODER, "instructions": "Helper.", "description": "Helps"},
    }
    run = project.run(project.pipeline(agents), "t", "--isolated")["id"]
    assert bash(project, "git status -s") == ""
    project("apply", run)
    assert project.read("both") == "new\nnew\n"


def test_isolated_steps_nest_and_a_fork_keeps_their_patches(project):
    agents = {
        "first": sh("echo first >>app.txt"),
        "second": sh("echo second >>app.txt"),
        "last": sh("cat app.txt"),
    }
    steps = ["first", isolated("inner", "second"), {"apply": "inner"}, "last"]
    result = project.run(project.pipeline(agents, steps=steps), "t", "--isolated")
    assert result["output"] == "old\nfirst\nsecond\n"
    assert " first\n+second\n" in project("diff", result["id"], "inner").out
    agents["last"] = sh("echo last >>app.txt")
    file = project.pipeline(agents, steps=steps)
    fork = project("fork", result["id"], "--from", "last", "--file", file, "--json").json
    assert project.read("app.txt") == "old\n"
    project("apply", fork["id"])
    assert project.read("app.txt") == "old\nfirst\nsecond\nlast\n"


def test_a_sub_pipeline_may_isolate_and_apply(project):
    inner = [isolated("one", "fix"), {"apply": "one"}]
    project.pipeline({"fix": sh("echo new >app.txt")}, steps=inner, file="inner.json")
    file = project.pipeline({"mend": {"pipeline": "inner.json"}, "apply": sh("cat app.txt")})
    assert project.run(file)["output"] == "new\n"
    assert "isolated one" in project("check", file).out


def test_each_row_and_each_item_gives_a_patch(project):
    rows = project.write("rows.log", "a\nb\n")
    file = project.pipeline({"fix": sh("cat >>app.txt")})
    results = project("batch", file, rows, "--isolated").lines
    for row, result in zip("ab", results, strict=True):
        assert f" old\n+{row}" in project("diff", result["id"]).out
    schema = {"type": "object", "properties": {"items": {"type": "array"}}}
    agents = {
        "plan": sh("""echo '{"items": ["x", "y"]}'""", output_schema=schema),
        "fix": sh("cat >item"),
    }
    each = {"agent": "plan", "field": "items", "steps": isolated("fix", "fix")}
    run = project.run(project.pipeline(agents, steps=["plan", {"for_each": each}]))["id"]
    assert "fix#1, fix#2" in project("apply", run, "fix", status=2).err
    project("apply", run, "fix#2")
    assert (project.read("item"), project.read("app.txt")) == ("y", "old\n")


def test_an_attempt_moves_between_hosts_and_is_applied_on_another(tmp_path, server):
    with contextlib.closing(Fleet(tmp_path, server)) as fleet:
        hosts = {name: fleet.worker(name, "--tag", name) for name in ("red", "blue", "home")}
        for host in (*hosts.values(), fleet.client):
            make_project(host)
        agents = {name: sh(f"echo {name} >>app.txt", tags=[name]) for name in ("red", "blue")}
        agents["after"] = sh("cat app.txt")
        steps = [
            isolated("one", "red", "blue", "red"),
            {"apply": {"name": "one", "tags": ["home"]}},
        ]
        agents["after"]["tags"] = ["home"]
        result = fleet.client.run(fleet.client.pipeline(agents, steps=[*steps, "after"]))
        assert places(fleet.client.events(result["id"])) == ["red", "blue", "red", "home", "home"]
        changed = "old\nred\nblue\nred\n"
        assert [host.read("app.txt") for host in hosts.values()] == ["old\n", "old\n", changed]
        assert result["output"] == changed
        fleet.client("apply", result["id"])
        assert fleet.client.read("app.txt") == changed
        for host in hosts.values():
            wait_for(lambda host=host: not holders_of_copies(host), "the copies to go")


def test_a_state_directory_in_the_workspace_is_not_copied(project):
    project.home = project.workspace / "state"
    project.env["TROUPE_HOME"] = str(project.home)
    run = attempt(project, "echo new >app.txt; echo kept >state/seen")["id"]
    assert project("diff", run).out.count("diff --git") == 1
    assert (project.read("state/seen"), project.read("app.txt")) == ("kept\n", "old\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run without privileges")
def test_an_ordinary_user_needs_no_privileges():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(PROGRAM.parent, f"{folder}/bin")
        shutil.chown(folder, "nobody")
        agents = {
            "fix": sh("echo new >app.txt; rm -r deps/sub; mkdir deps/sub; id -un >deps/sub/who"),
            "test": sh("cat app.txt deps/sub/*", sandbox=True),
        }
        script = """mkdir -p work/deps/sub; cd work; git init -q; echo deps >.gitignore
            echo old | tee app.txt >deps/sub/f; cat >p.json
            ../bin/troupe run p.json t --isolated; ../bin/troupe stop >&2; cat app.txt deps/sub/*"""
        out = subprocess.run(
            ["sh", "-ec", script],
            input=json.dumps({"agents": agents}),
            cwd=folder,
            user="nobody",
            group=65534,
            env={
                "PATH": "/usr/bin:/bin",
                "HOME": f"{folder}/home",
                "TROUPE_HOME": f"{folder}/state",
            },
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
    assert out == "new\nnobody\nold\nold\n"


def test_a_workspace_outside_git_is_refused_before_any_call(troupe, server):
    said = troupe("run", troupe.pipeline({"a": CODER}), "t", "--isolated", status=2).err
    assert "needs a git repository" in said and not server.requests


def test_a_winner_that_is_no_attempt_changes_nothing(project):
    agents = {
        "fix": sh("echo new >app.txt"),
        "judge": sh("""echo '{"winner": "six"}'""", output_schema=WINNER),
    }
    steps = [isolated("one", "fix"), "judge", {"apply": {"agent": "judge", "field": "winner"}}]
    assert '"six"' in project.run(project.pipeline(agents, steps=steps), status=1)["error"]
    assert project.read("app.txt") == "old\n"


@pytest.mark.parametrize(
    "steps, said",
    [
        (["a", {"apply": "one"}], 'no isolated step named "one"'),
        ([{"parallel": [isolated("one", "a"), {"apply": "one"}]}], "may not have ended"),
        ([isolated("one", "a"), isolated("one", "a")], "already an isolated step"),
        ([isolated("one", "a"), {"apply": {"agent": "a"}}], "either an isolated step's name"),
        ([isolated("two", "a"), {"apply": {"agent": "a", "field": "pick"}}], 'can be "one"'),
        ([isolated("one", "a"), {"apply": {"agent": "a", "field": "flag"}}], "can never be"),
    ],
)
def test_check_finds_mistakes(troupe, steps, said):
    fields = {"pick": {"enum": ["one", "two"]}, "flag": {"type": "boolean"}}
    agents = {"a": {"output_schema": {"type": "object", "properties": fields}}}
    assert said in troupe("check", troupe.pipeline(agents, steps=steps), status=2).err
