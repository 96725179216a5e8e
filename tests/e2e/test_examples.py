"""Every example runs as its first lines say. Those that need a model get the test server."""

import csv
import json
import re
import shlex
import subprocess
import sys

import pytest
from harness import ROOT, WAIT_SECONDS, needs_sandbox, wait_for
from model_server import Call, Gate, Reply

EXAMPLES = ROOT / "examples"
TOPICS = [
    "getting-started",
    "flows",
    "agents",
    "budgets",
    "approvals",
    "conversations",
    "coding",
    "eval",
]
PAGES = ["README.md", *(f"docs/{topic}.md" for topic in TOPICS)]


@pytest.fixture
def example(troupe, server):
    """A copy that differs only in where its provider is."""
    troupe.env |= {"ANTHROPIC_API_KEY": server.key, "OPENAI_API_KEY": server.key}

    def copy(name):
        here = f"{{base_url: '{server.url}'}}"
        text = (EXAMPLES / name).read_text()
        return troupe.write(name, f"{text}providers: {{openai: {here}, anthropic: {here}}}\n")

    return copy


def test_every_example_is_listed_and_tested():
    tests = (ROOT / "tests/e2e/test_examples.py").read_text()
    for path in [*EXAMPLES.glob("*.yaml"), *EXAMPLES.glob("*.py")]:
        assert f"`{path.name}`" in (EXAMPLES / "README.md").read_text()
        assert f'"{path.name}"' in tests


@pytest.mark.parametrize("page", PAGES)
def test_the_pipelines_in_the_manual_are_valid(troupe, page):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        troupe("check", troupe.write("p.yaml", block))


def test_word_count(troupe):
    out = troupe("run", EXAMPLES / "word-count.yaml", stdin="rose is a rose, Rose; thorn\n").out
    assert out.lower().split() == ["3", "rose", "1", "thorn"]


def test_quickstart(troupe, server):
    server.key = None
    result = troupe.run(EXAMPLES / "quickstart.yaml", env={"LLAMA_URL": server.url})
    assert (result["output"], result["cost_usd"]) == ("Reply 2.", 0)


def test_commit_message(troupe, server, example):
    server.script = ["Subject\n\n" + "word " * 40]
    out = troupe("run", example("commit-message.yaml"), stdin="+a line\n").out
    assert max(map(len, out.splitlines())) <= 72 and out.count("word") == 40


def test_release_notes(troupe, server, example):
    script = """git init -q; git config user.name a; git config user.email a@example.com
        git commit -q --allow-empty -m Old; git tag v1
        git commit -q --allow-empty -m 'Add search'"""
    subprocess.run(["sh", "-ec", script], cwd=troupe.workspace, env=troupe.env, check=True)
    result = troupe.run(example("release-notes.yaml"))
    assert result["conversation"][1]["text"].strip() == "- Add search"
    assert result["output"] == "Reply 2." and result["cost_usd"] > 0


def test_support_replies(troupe, example):
    rows = troupe("batch", example("support-replies.yaml"), EXAMPLES / "tickets.jsonl").lines
    assert [row["input_id"] for row in rows] == ["T-101", "T-102", "T-103"]
    assert [output["kind"] for output in rows[0]["outputs"]] == ["intermediate", "output"]


def test_ticket_spreadsheet(troupe, server, example):
    file = example("ticket-spreadsheet.yaml")
    (troupe.workspace / "examples").symlink_to(EXAMPLES)
    server.script = lambda request: json.dumps({"team": "billing", "urgent": False, "summary": "S"})
    batch, scored = (
        troupe(*shlex.split(line.replace(f"examples/{file.name}", file.name)))
        for line in re.findall(r"^#   troupe (.*)", file.read_text(), re.MULTILINE)
    )
    rows = list(csv.DictReader(troupe.read("triaged.csv").splitlines(keepends=True)))
    assert [(row["Ticket"], row["team"]) for row in rows] == [
        (f"00{number}", "billing") for number in range(41, 46)
    ]
    assert "5 of 5 done" in batch.err and "2/6" in scored.out
    assert sum(len(m.media) for request in server.requests for m in request.messages) == 1


def test_code_review(troupe, server, example):
    troupe.write("app.py", "password = input()\n")
    finding = {"file": "app.py", "line": 1, "severity": "high", "problem": "Echoed", "fix": "Hide"}
    review = {"summary": "One problem", "findings": [finding]}
    server.script = [
        Reply(calls=[Call("list_files"), Call("search_files", {"pattern": "password"})]),
        Reply(calls=[Call("read_file", {"path": "app.py"})]),
        json.dumps(review),
    ]
    assert troupe.run(example("code-review.yaml"))["data"] == review
    results = [m.text for m in server.requests[2].messages if m.role == "tool"]
    assert "app.py" in results[0] and all("input()" in text for text in results[1:])


def test_parallel_review(troupe, server, example):
    assert troupe("run", example("parallel-review.yaml"), stdin="+a line\n").out == "Reply 4.\n"
    assert all(f"Reply {n}.".encode() in server.requests[3].raw for n in (1, 2, 3))


def test_writer_critic(troupe, server, example):
    verdicts = [json.dumps({"notes": "Shorter", "approved": ok}) for ok in (False, True)]
    server.script = ["A long draft", verdicts[0], "A draft", verdicts[1]]
    assert troupe("run", example("writer-critic.yaml"), "Announce it").out == "A draft\n"


def test_ticket_triage(troupe, server, example):
    server.script = ['{"team": "tech"}', "Restart it", '{"team": "billing"}', "We will look"]
    assert troupe("run", example("ticket-triage.yaml"), "It hangs").out == "Restart it\n"
    (request,) = troupe.run(example("ticket-triage.yaml"), "Charged twice", status=4)["pending"]
    assert (request["agent"], request["text"]) == ("billing", "We will look")


def test_research_lead(troupe, server, example):
    troupe.write("db.py", "RETRIES = 3\n")

    def script(request):
        last = request.messages[-1]
        if "researcher" in [tool.name for tool in request.tools]:
            asks = [Call("researcher", {"task": task}) for task in ("Retries?", "Timeouts?")]
            return "The report" if last.role == "tool" else Reply(calls=asks)
        read = Reply(calls=[Call("read_file", {"path": "db.py"})])
        return f"{request.messages[0].text} {last.text}" if last.role == "tool" else read

    server.script = script
    assert troupe("run", example("research-lead.yaml"), "Outages?").out == "The report\n"
    found = [m.text for m in server.requests[-1].messages if m.role == "tool"]
    assert [text.split()[0] for text in found] == ["Retries?", "Timeouts?"]
    assert all("RETRIES = 3" in text for text in found)


def test_support_desk(troupe, server, example):
    refund = {"order": "7", "reason": "Charged twice"}
    calls = [Reply(calls=[call]) for call in (Call("transfer_to_billing"), Call("refund", refund))]
    server.script = [calls[0], "Which order?", calls[1], "It is refunded."]
    chat = troupe.terminal("chat", example("support-desk.yaml"))
    for seen, typed in [("leaves.", "I was charged twice"), ("Which order?", "Number 7")]:
        chat.expect(seen)
        chat.expect("> ")
        chat.type(f"{typed}\n")
    chat.expect("billing asks to run a tool")
    chat.expect("Approve?")
    assert troupe.read("refunds.jsonl") == ""
    chat.type("y\n")
    chat.expect("It is refunded.")
    assert json.loads(troupe.read("refunds.jsonl")) == refund


def test_discussion(troupe, server, example):
    picks = [json.dumps({"question": "Why?", "next": n}) for n in ("sceptic", "operator", "nobody")]
    server.script = [picks[0], "It is risky.", picks[1], "It is calmer.", picks[2], "The minutes"]
    result = troupe.run(example("discussion.yaml"))
    speakers = [turn["agent"] for turn in result["turns"]]
    assert speakers[1::2] == ["sceptic", "operator", "secretary"]
    assert result["output"] == "The minutes" and b"It is risky." in server.requests[3].raw


def test_research(troupe, server, example):
    server.script = ['{"questions": ["Who?", "Why?"]}', "Found", "Found", "The report"]
    result = troupe.run(example("research.yaml"))
    assert [m["text"] for m in result["conversation"][2:]] == [
        "Who?",
        "Found",
        "Why?",
        "Found",
        "The report",
    ]


@needs_sandbox
def test_fix_test(troupe, server, example):
    troupe.write("add.sh", "echo $(($1 - $2))\n")
    troupe.write("test.sh", '[ "$(sh add.sh 2 3)" = 5 ] && echo passed\n')
    run_tests = Reply(calls=[Call("shell", {"command": "sh test.sh"})])
    mend = Call("edit_file", {"path": "add.sh", "old_text": " - ", "new_text": " + "})
    git = {"cwd": troupe.workspace, "env": troupe.env, "shell": True, "text": True}
    subprocess.check_output(
        "git init -q; git add .; git -c user.name=t -c user.email=t@t commit -m 1", **git
    )
    commit = Reply(calls=[Call("git_commit", {"message": "Add the numbers"})])
    server.script = [run_tests, Reply(calls=[mend]), run_tests, commit, "It subtracted."]
    assert troupe("run", example("fix-test.yaml"), "sh test.sh").out == "It subtracted.\n"
    results = [m.text for m in server.requests[3].messages if m.role == "tool"]
    assert results[0].startswith("Failed") and "passed" in results[2]
    assert (
        subprocess.check_output("git show --format=%s --name-only", **git)
        == "Add the numbers\n\nadd.sh\n"
    )


def test_reviewed_post(troupe, example):
    (request,) = troupe.run(example("reviewed-post.yaml"), status=4)["pending"]
    assert not troupe.read("announcements.txt")
    troupe("approve", request["id"])
    troupe("resume", request["run"])
    assert troupe.read("announcements.txt") == "Reply 1."


@needs_sandbox
def test_long_build(troupe, server, example):
    server.script = [
        Reply(calls=[Call("run_background", {"command": "echo ok"})]),
        "Begun",
        "Passed",
    ]
    assert troupe("run", example("long-build.yaml"), "echo ok").out == "Passed\n"


def test_watch_disk(troupe, server, example):
    server.script = [Reply(calls=[Call("disks")]), "All below 50%"]
    troupe("budget", "set", "watch", "1", "--per", "day")
    run = troupe("send", example("watch-disk.yaml"), "Watch", "--detach").out.strip()
    wait_for(lambda: "sleeping (4 min" in troupe("ps").out, "it to sleep")
    assert (
        troupe.show(run)["output"] == "All below 50%"
        and "Use%" in server.requests[1].messages[-1].text
    )


def test_nightly_report(troupe, server, example):
    server.script = ["One fix landed."]
    git = ["git", "-C", troupe.workspace, "-c", "user.name=T", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-q"], ["commit", "-qm", "Mend the cart", "--allow-empty"]):
        subprocess.run([*git, *arguments], env=troupe.env, check=True)
    troupe("run", example("nightly-report.yaml"))
    assert "Mend the cart" in server.requests[0].messages[-1].text
    assert "One fix landed." in troupe.read("reports.md")


def test_local_tool(troupe, server):
    server.key = None
    step = {"situation": "", "task": [], "actions": [], "completed": True, "answer": "A Friday."}
    ask = {"tool": "weekday", "arguments": {"date": "2027-01-01"}}
    server.script = [json.dumps({**step, "actions": [ask], "completed": False}), json.dumps(step)]
    result = troupe.run(EXAMPLES / "local-tool.yaml", env={"LLAMA_URL": server.url})
    assert result["output"] == "A Friday." and "Friday" in server.requests[1].messages[-1].text


def test_follow(troupe, server):
    gate = Gate()
    server.script = [Reply("One", gate=gate), "Two"]
    run = troupe("run", troupe.pipeline(["a", "b"]), "x", "--detach").out.strip()
    arguments = [sys.executable, EXAMPLES / "follow.py", run]
    with subprocess.Popen(arguments, env=troupe.env, stdout=subprocess.PIPE, text=True) as follower:
        lines = [follower.stdout.readline()]
        gate.open()
        lines += follower.stdout.readlines()
        assert follower.wait(WAIT_SECONDS) == 0
    expected = [[str(event["run_seq"]), event["type"]] for event in troupe.events(run)]
    assert [line.split()[:2] for line in lines] == expected


def make_repository(troupe):
    troupe.write("test_app.py", "import app\n\nassert app.VALUE == 2\n")
    troupe.write("app.py", "VALUE = 1\n")
    troupe.write(".gitignore", "__pycache__/\n")
    subprocess.run(["git", "init", "-q"], cwd=troupe.workspace, env=troupe.env, check=True)


@needs_sandbox
@pytest.mark.parametrize("winner", ["two", "none"])
def test_best_of_three(troupe, server, example, winner):
    def script(request):
        if "Three attempts" in request.system:
            return json.dumps({"reason": "Simplest", "winner": winner})
        if request.messages[-1].role == "tool":
            return "Fixed."
        return Reply(
            calls=[Call("shell", {"command": f"echo VALUE = 2 >app.py; touch n{request.number}"})]
        )

    make_repository(troupe)
    server.script = script
    result = troupe.run(example("best-of-three.yaml"))
    assert result["data"]["winner"] == winner
    applied = [path.name for path in troupe.workspace.glob("n[0-9]")]
    assert len(applied) == (winner == "two") == ("2" in troupe.read("app.py"))
    assert all(f"b/{name}\n" in troupe("diff", result["id"], "two").out for name in applied)


@needs_sandbox
def test_issue_patches(troupe, server, example):
    def script(request):
        path = "README" if "README" in request.messages[0].text else ".gitignore"
        edit = Reply(calls=[Call("shell", {"command": f"echo added >>{path}"})])
        return "Resolved." if request.messages[-1].role == "tool" else edit

    make_repository(troupe)
    server.script = script
    rows = troupe("batch", example("issue-patches.yaml"), EXAMPLES / "issues.jsonl").lines
    assert "added" not in troupe.read("README") + troupe.read(".gitignore")
    for row in rows:
        troupe("apply", row["id"])
    assert (troupe.read("README"), troupe.read(".gitignore")) == (
        "added\n",
        "__pycache__/\nadded\n",
    )
