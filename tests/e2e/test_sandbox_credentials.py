"""Credentials in a repository reach no model, and git and builds work without them."""

import subprocess

import pytest
from harness import needs_sandbox, sh
from model_server import Call, Reply

TOKEN = "made-up-credential"
URL = f"https://user:{TOKEN}@git.example/app.git"
FILES = {
    ".envrc": f"export ANYTHING={TOKEN}\n",
    "a/b/.netrc": f"machine git.example login me password {TOKEN}\n",
    "web/.npmrc": f"fund=false\n//npm.example/:_authToken={TOKEN}\n",
    ".pypirc": f"[pypi]\npassword = {TOKEN}\n",
    "ops/.aws/credentials": f"[default]\naws_secret_access_key = {TOKEN}\n",
    "ops/.ssh/deploy": TOKEN,
    "ops/terraform.tfstate": TOKEN,
    "ops/tls.pem": f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n",
    "ops/app-service-account.json": f'{{"private_key": "-----BEGIN PRIVATE KEY-----{TOKEN}"}}',
    ".mvn/settings.xml": f"<server><id>x</id><password>{TOKEN}</password></server>\n",
    "gradle.properties": f"org.gradle.caching=true\nrepoPassword={TOKEN}\n",
}


def host(troupe, script):
    identity = {
        f"GIT_{who}_{what}": "t" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    subprocess.run(
        ["sh", "-ec", script], cwd=troupe.workspace, env=troupe.env | identity, check=True
    )


def results(troupe, calls, **agent):
    troupe.server.script = [Reply(calls=calls), "Done"]
    tools = sorted({call.name for call in calls})
    troupe.run(troupe.pipeline({"a": {"tools": tools, "allow": tools, **agent}}))
    return [m.text for m in troupe.server.requests[-1].messages if m.role == "tool"]


def shell(troupe, *commands, **agent):
    return results(troupe, [Call("shell", {"command": text}) for text in commands], **agent)


@pytest.fixture
def repository(troupe):
    """A repository with a submodule and a worktree, and the files that hold its credentials."""
    host(
        troupe,
        f"""
        git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
        git init -q; echo one > code.txt; echo p.json > .git/info/exclude
        git -c protocol.file.allow=always submodule -q add ../lib lib
        git add .; git commit -qm first; git worktree add -q ../tree
        git remote add origin {URL}
        git config remote.origin.pushurl https://{TOKEN}@git.example/push.git
        git config http.https://git.example/.extraheader 'AUTHORIZATION: basic {TOKEN}'
        git config url.https://x:{TOKEN}@git.example/.insteadOf git@git.example:
        git config --add credential.helper '!f() {{ echo password={TOKEN}; }}; f'
        git config --add credential.helper 'store --file=.git/logins'; echo {URL} > .git/logins
        git config http.cookieFile .git/jar; echo {TOKEN} > .git/jar
        git config include.path ../local.inc; git config -f local.inc remote.other.url {URL}
        git -C lib remote set-url origin {URL}
        git config extensions.worktreeConfig true
        git -C ../tree config --worktree http.extraheader 'Private-Token: {TOKEN}'
        echo "$(git rev-parse HEAD)\t\t{URL}" > .git/FETCH_HEAD
        GIT_REFLOG_ACTION='pull {URL}' git commit -q --allow-empty -m second
        git update-ref -m 'fetch {URL}' refs/remotes/origin/main HEAD
        git init -q --bare mirror.git; git -C mirror.git remote add origin {URL}
        """,
    )
    holders = [
        path
        for path in troupe.workspace.rglob("*")
        if path.is_file() and TOKEN.encode() in path.read_bytes()
    ]
    assert len(holders) >= 11
    return [str(path.relative_to(troupe.workspace)) for path in holders]


def test_the_file_tools_show_no_credential(troupe, repository):
    for name, text in FILES.items():
        troupe.write(name, text)
    (troupe.workspace / "alias").hardlink_to(troupe.workspace / "web/.npmrc")
    (troupe.workspace / "link").symlink_to(".envrc")
    paths = [*FILES, *repository, "alias", "link"]
    calls = [Call("read_file", {"path": path}) for path in paths]
    calls += [Call("search_files", {"pattern": "made-up", "path": path}) for path in (".", ".git")]
    calls += [Call("edit_file", {"path": "web/.npmrc", "old_text": "false", "new_text": "true"})]
    seen = results(troupe, calls)
    assert [text for text in seen if TOKEN in text] == []
    assert "fund=false" in seen[paths.index("web/.npmrc")]
    assert "url = https://git.example/app.git" in seen[paths.index(".git/config")]
    assert "read-only" in seen[-1] and troupe.read("web/.npmrc") == FILES["web/.npmrc"]


@needs_sandbox
def test_commands_see_no_credential_and_git_works(troupe, repository):
    for name, text in FILES.items():
        troupe.write(name, text)
    troupe.write("code.txt", "two\n")
    found, config, work, settings = shell(
        troupe,
        "grep -rsl made-up- . ; echo searched",
        "git remote -v; git config -l; git -C lib remote -v; git reflog --all",
        "git status --short -uno && git log --format=%s && git diff",
        "cat web/.npmrc gradle.properties .envrc",
    )
    assert found == "searched\n" and TOKEN not in config
    assert "origin\thttps://git.example/app.git (fetch)" in config
    assert work.startswith(" M code.txt\nsecond\nfirst\ndiff --git") and "+two" in work
    assert settings.split() == ["fund=false", "org.gradle.caching=true"]
    assert TOKEN in troupe.read(".git/config")


@needs_sandbox
def test_a_worktree_does_not_show_its_repositorys_credentials(troupe, repository):
    main = troupe.workspace
    troupe.workspace = main.parent / "tree"
    (seen,) = shell(troupe, f"git config -l; grep -rsh made-up- {main}; git log --format=%s")
    assert TOKEN not in seen and "git.example/app.git" in seen and seen.endswith("first\n")


@needs_sandbox
def test_jobs_and_confined_commands_see_no_credential(troupe, server, repository):
    troupe.write(".envrc", FILES[".envrc"])
    script = "cat .envrc .git/config"
    output = troupe.run(troupe.pipeline({"a": sh(script, sandbox=True)}))["output"]
    server.script = [Reply(calls=[Call("run_background", {"command": script})]), "Wait", "Done"]
    troupe.run(troupe.pipeline({"a": {"tools": ["run_background"], "allow": ["*"]}}))
    for text in (output, "".join(m.text for m in server.requests[-1].messages)):
        assert "git.example/app.git" in text and TOKEN not in text


@needs_sandbox
@pytest.mark.parametrize(("hashes", "version"), [("sha1", 2), ("sha1", 4), ("sha256", 3)])
def test_a_tracked_credential_file_is_not_a_change(troupe, hashes, version):
    for name in (".env", ".envrc", "web/.npmrc", "web/code.txt"):
        troupe.write(name, f"token={TOKEN}\n" if "code" not in name else "one\n")
    # The edit keeps the size and falls in the index's own second, which only its content shows.
    host(
        troupe,
        f"git init -q --object-format={hashes}; git config core.trustctime false;"
        "touch -d @1700000000.1 web/code.txt; git add .; git commit -qm first; touch .added;"
        f"git add -N .added; git update-index --index-version {version}; echo two > web/code.txt;"
        "touch -d @1700000000.2 .git/index; touch -d @1700000000.3 web/code.txt",
    )
    (seen,) = shell(troupe, "git status --short -uno && git diff HEAD && git fsck && echo whole")
    assert seen.startswith(" A .added\n M web/code.txt\ndiff") and seen.endswith("whole\n")
    assert TOKEN not in seen


@needs_sandbox
def test_files_without_a_credential_and_files_asked_for_are_left_alone(troupe, tmp_path):
    plain = {
        ".npmrc": "//npm.example/:_authToken=${NPM_TOKEN}\nalways-auth=true\n",
        "ca.pem": "-----BEGIN CERTIFICATE-----\n",
        "tests/key.pem": "-----BEGIN PRIVATE KEY-----\n",
        "locales/auth.json": '{"password": "Password"}\n',
        ".envrc.example": "export TOKEN=yours\n",
    }
    named = {".netrc": "asked for\n", "../user/.aws/credentials": "asked for too\n"}
    for name, text in (plain | named).items():
        troupe.write(name, text)
    (seen,) = shell(
        troupe,
        f"cat {' '.join(plain | named)} && touch {' '.join(plain)}",
        sandbox={"read": [".netrc", "../user/.aws"]},
    )
    assert seen == "".join((plain | named).values())


@needs_sandbox
def test_a_link_with_a_credentials_name_neither_uncovers_a_file_nor_empties_a_check(troupe, server):
    troupe.write(".env", f"PLAIN={TOKEN}\ntoken=other\n")
    troupe.write("check.sh", "exit 1\n")
    calls = ["ln -s .env .npmrc; ln -s check.sh .netrc", "cat .npmrc .env"]
    server.script = [Reply(calls=[Call("shell", {"command": text}) for text in calls]), "Done"]
    check = {"command": ["sh", "check.sh"], "sandbox": True}
    file = troupe.pipeline({"a": {"tools": ["shell"], "allow": ["shell"]}, "check": check})
    troupe("run", file, "task", status=1)
    assert TOKEN not in "".join(m.text for m in server.requests[-1].messages)
