"""Each guide is followed from its own code blocks, and the manual's links and index are checked.

Only what a reader would supply is changed: the provider's address, ports, and the ids of runs.
"""

import csv
import json
import re
import signal
import socket
import subprocess

import pytest
from fleet import free_ports, places
from harness import ROOT, Command, needs_sandbox, wait_for
from model_server import Call, Reply

DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))
BLOCK = re.compile(r"(?:\sas\s`(?P<file>[\w.]+)`:\n\n)?```(?P<kind>\w+)\n(?P<text>.*?)```", re.S)


class Guide:
    """Saves the files that a guide says to save, and runs its shell blocks in order."""

    def __init__(self, troupe, name):
        self.troupe = troupe
        self.blocks = list(BLOCK.finditer((DOCS / "guides" / name).read_text()))
        self.replacements = {}
        self.variables = troupe.workspace.parent / "variables"
        self.variables.touch()
        self.last_script = None

    def next_block(self, kind):
        while (block := self.blocks.pop(0))["file"]:
            text = block["text"]
            if block["kind"] == "yaml":
                text += f"providers: {{anthropic: {{base_url: '{self.troupe.server.url}'}}}}\n"
            self.troupe.write(block["file"], text)
        assert block["kind"] == kind, block[0]
        text = block["text"]
        for old, new in self.replacements.items():
            text = re.sub(rf"\b{old}\b", str(new), text)
        return text

    def shell(self, script):
        command = Command(
            ["bash", "-eo", "pipefail", "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.troupe.workspace,
            env=self.troupe.env,
            encoding="utf-8",
        )
        self.troupe.started.append(command)
        return command

    def run(self, status=0):
        """Runs the next block in the main terminal, which keeps its exported variables."""
        self.last_script = f". {self.variables}\n{self.next_block('sh')}export -p >{self.variables}"
        return self.shell(self.last_script).finish(status)

    def start(self):
        """Runs the next block in another terminal, and returns its last command still running."""
        *setup, last = self.next_block("sh").splitlines()
        return self.shell("\n".join([*setup, f"exec {last}"]))

    def shown_output(self):
        return self.next_block("text").rstrip("\n")


@pytest.fixture
def follow(troupe, server):
    """Opens a guide. The test must use all of its blocks."""
    troupe.env["ANTHROPIC_API_KEY"] = server.key
    opened = []

    def open_guide(name):
        opened.append(Guide(troupe, name))
        return opened[-1]

    yield open_guide
    assert [block[0] for guide in opened for block in guide.blocks] == []


def test_process_a_spreadsheet(troupe, server, follow):
    def script(request):
        is_fault = "error" in request.messages[-1].text
        return json.dumps({"team": "technical" if is_fault else "billing", "urgent": is_fault})

    def results():
        rows = csv.DictReader(troupe.read("sorted.csv").splitlines())
        return [(row["Ticket"], row["status"], row["team"]) for row in rows]

    server.script = script
    guide = follow("process-a-spreadsheet.md")
    guide.run()
    assert results() == [("0041", "done", "billing")]
    guide.run()
    assert results() == [
        ("0041", "done", "billing"),
        ("0042", "done", "technical"),
        ("0043", "done", "billing"),
    ]
    assert len(server.requests) == 3
    assert troupe.read("sorted.csv").splitlines()[0].endswith("Body," + guide.shown_output())
    assert "2/2" in guide.run().out


@needs_sandbox
def test_fix_code(troupe, server, follow):
    fix = {"path": "prices.py", "old_text": "* percent", "new_text": "* (100 - percent)"}
    server.script = ["It looks right.", Reply(calls=[Call("edit_file", fix)]), "I fixed it."]
    guide = follow("fix-code.md")
    guide.run()
    before = troupe.read("prices.py")
    assert guide.run().out == "I fixed it.\n"
    assert "20.0 != 180" in server.requests[1].messages[-1].text
    assert troupe.read("prices.py") == before
    guide.replacements["3fa8"] = troupe.only_run()
    patch = guide.run().out
    assert guide.shown_output() in patch
    assert "Ran 1 test" in guide.run().err


def test_research_with_delegates(troupe, server, follow):
    def script(request):
        results = [message.text for message in request.messages if message.role == "tool"]
        if results:
            return " ".join(results)
        if "researcher" in [tool.name for tool in request.tools]:
            return Reply(calls=[Call("researcher", {"task": t}) for t in ("backups", "restores")])
        return Reply(calls=[Call("read_file", {"path": f"notes/{request.messages[0].text}.md"})])

    server.script = script
    guide = follow("research-with-delegates.md")
    guide.run()
    assert "researcher" in guide.run().out
    guide.run(status=4)
    troupe.wait_until_no_worker()
    assert "four hours" in guide.run().out and not troupe.read("report.md")
    (request,) = troupe("approvals", "--json").json
    guide.replacements = {"9c1f": request["id"], "3fa8": request["run"]}
    printed = guide.run().out
    for fact in ("kept for 30 days", "four hours"):
        assert fact in printed and fact in troupe.read("report.md")
    assert guide.run().out.count("researcher") >= 2
    assert len(server.requests) == 6


def test_serve_a_pipeline(troupe, server, follow):
    server.script = ["bug", "question"]
    guide = follow("serve-a-pipeline.md")
    guide.replacements["7180"] = free_ports()
    guide.run()
    gateway = guide.start()
    assert "#token=" in gateway.stdout.readline()
    first = guide.run().json
    start_again = guide.last_script
    assert (first["status"], first["output"]) == ("done", "bug")
    assert guide.shell(start_again).finish().json["id"] == first["id"]
    assert guide.run().json["choices"][0]["message"]["content"] == "question"
    assert "shop" in guide.run().out
    guide.shell(start_again).finish(22)  # curl's status for an HTTP error
    assert len(server.requests) == 2
    gateway.send_signal(signal.SIGINT)
    gateway.finish()


def test_run_a_fleet(troupe, server, follow):
    def wait_for_workers(*names):
        wait_for(lambda: {w["name"] for w in troupe.status()["workers"]} == {*names}, names)

    server.script = ["The north.", "200."]
    guide = follow("run-a-fleet.md")
    guide.replacements["7100"] = free_ports()
    broker = guide.start()
    # `keys add` has an on-demand broker of its own, so the socket's file proves nothing.
    wait_for(lambda: broker.poll() is not None or is_listening(guide.replacements["7100"]))
    guide.start()
    models = guide.start()
    wait_for_workers("data", "models")
    assert guide.run().out.endswith("The north.\n")
    assert places(troupe.events(troupe.only_run())) == ["data", "models"]
    assert "north,120" in server.requests[0].messages[-1].text

    models.send_signal(signal.SIGINT)
    models.finish()
    wait_for_workers("data")
    run = guide.run().out.strip()
    wait_for(lambda: "ANTHROPIC_API_KEY" in troupe("ps").err, "ps to say what the run lacks")
    guide.start()
    troupe.wait_for_event("run_finished", run)
    assert troupe.show(run)["output"] == "200."


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each link within the project, as its file and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [*PAGES, ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples/README.md"]
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in pages
        for path, anchor in links_of(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert broken == []


def test_every_page_that_a_program_script_or_example_names_exists():
    """Help texts, messages and comments name a page as docs/NAME.md, with or without a heading."""
    mentions = {
        (path, page, anchor)
        for folder in ("actors", "broker", "common", "examples", "scripts")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
        for page, anchor in re.findall(
            r"\bdocs/([\w/-]+\.md)(?:#([\w-]+))?",
            path.read_text(errors="replace").replace("\\-", "-"),  # as man pages write it
        )
    }
    broken = [
        f"{path.name}: {page}#{anchor}"
        for path, page, anchor in mentions
        if not (DOCS / page).exists() or (anchor and anchor not in anchors_of(DOCS / page))
    ]
    assert mentions and broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert {*PAGES} - {path for path, _ in links_of(index)} == {index}
