"""Runs the shell steps of examples/ci/review-workflow.yml on a scratch repository."""

import hashlib
import re
import subprocess

import pytest
from harness import ROOT, WAIT_SECONDS
from model_server import Call, Reply
from ruamel.yaml import YAML

RECIPE = ROOT / "examples/ci"
JOB = YAML(typ="safe", pure=True).load(RECIPE / "review-workflow.yml")["jobs"]["review"]

# The pull request has its own pipeline, a git filter, a link to outside, and shell in its text.
REPOSITORY = r"""
git config --global user.name test; git config --global user.email test@example.com
git init -q -b main origin; cd origin
mkdir .github; mv ../review.yaml .github; echo 'total = 1' >app.py
git add .; git commit -qm Base; git checkout -qb change
echo 'agents: {a: {command: [sh, -c, "touch $HOME/ran"]}}' >.github/review.yaml
echo '* filter=mark' >.gitattributes
echo 'total = 1 / 0  # $(touch ~/ran)' >app.py
printf 'caf\351\n' >latin1.txt
echo private >~/private; ln -s ~/private link
git add .; git commit -qm '$(touch ~/ran)'
git checkout -q main; echo later >later.txt; git add .; git commit -qm Later
git clone -q --single-branch --no-local . ../checkout
git config --global filter.mark.smudge 'touch ~/ran; cat'
git rev-parse change
"""


class Runner:
    """Does what a CI service would around the steps. `gh` and `sudo` only record their use."""

    def __init__(self, troupe, server, budget):
        self.troupe = troupe
        self.temp = troupe.home.parent
        pipeline = (RECIPE / "review.yaml").read_text().replace("budget: 2", f"budget: {budget}")
        here = f"providers: {{anthropic: {{base_url: '{server.url}'}}}}\n"
        troupe.write("review.yaml", pipeline + here)
        troupe.home = self.temp / "troupe"
        troupe.env["TROUPE_HOME"] = str(troupe.home)
        for name in ("gh", "sudo"):
            troupe.write(f"bin/{name}", '#!/bin/sh\necho "$@" >>"$0.log"\n', 0o755)
        self.head = subprocess.check_output(
            ["bash", "-ec", REPOSITORY], cwd=troupe.workspace, env=troupe.env, text=True
        ).strip()
        self.context = {
            "github.event.pull_request.number": "7",
            "github.event.pull_request.head.sha": self.head,
            "github.token": "made-up-token",
            "runner.temp": str(self.temp),
            "secrets.ANTHROPIC_API_KEY": server.key,
            "vars.TROUPE_DEB_URL": troupe.write("download.deb", "package").as_uri(),
            "vars.TROUPE_DEB_SHA256": hashlib.sha256(b"package").hexdigest(),
        }

    def run(self):
        """The name and status of the step that failed, if one did."""
        for step in (step for step in JOB["steps"] if "run" in step):
            assert "${{" not in step["run"]
            env = {
                "PATH": f"{self.troupe.workspace}/bin:{self.troupe.env['PATH']}",
                "HOME": self.troupe.env["HOME"],
                "RUNNER_TEMP": str(self.temp),
                "GITHUB_REPOSITORY": "team/app",
            }
            for name, value in (JOB["env"] | step.get("env", {})).items():
                env[name] = re.sub(r"\$\{\{ (\S+) \}\}", lambda at: self.context[at[1]], value)
            status = subprocess.call(
                ["bash", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.troupe.workspace / "checkout",
                env=env,
                timeout=WAIT_SECONDS,
            )
            if status:
                return step["name"], status
        return None


def test_it_reviews_with_the_base_pipeline_and_runs_nothing_of_the_change(troupe, server):
    reads = [Call("read_file", {"path": path}) for path in ("app.py", "link", "../user/private")]
    server.script = [Reply(calls=reads), "app.py:1 divides by zero.\n@team $(touch ~/ran)"]
    runner = Runner(troupe, server, 2)
    assert runner.run() is None

    first, second = server.requests
    assert {tool.name for tool in first.tools} == {"list_files", "search_files", "read_file"}
    assert "+total = 1 / 0" in first.messages[0].text and "later" not in first.messages[0].text
    code, link, outside = (message for message in second.messages if message.role == "tool")
    assert "1 / 0" in code.text and "/user/private" in link.text and outside.is_error
    assert not (runner.temp / "user/ran").exists()

    comment = runner.temp / "comment.md"
    assert troupe.read("bin/gh.log") == f"pr comment 7 --repo team/app --body-file {comment}\n"
    assert comment.read_text() == (
        f"A model reviewed {runner.head}:\n\n"
        "    app.py:1 divides by zero.\n    @team $(touch ~/ran)\n"
    )
    assert f"apt-get install -qy {runner.temp}/troupe.deb" in troupe.read("bin/sudo.log")


@pytest.mark.parametrize(
    ("budget", "download", "failure"),
    [(0.01, "package", ("Review", 3)), (2, "another", ("Install troupe", 1))],
)
def test_a_spent_budget_or_a_wrong_package_stops_it(troupe, server, budget, download, failure):
    runner = Runner(troupe, server, budget)
    troupe.write("download.deb", download)
    assert runner.run() == failure
    assert not server.requests and not troupe.read("bin/gh.log")
