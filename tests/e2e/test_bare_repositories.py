"""A model cannot leave a bare repository for the user's git to obey."""

import subprocess

import pytest
from harness import needs_sandbox
from model_server import Call, Reply
from test_sandbox import shell

FILES = {
    "HEAD": "ref: refs/heads/main\n",
    "objects/keep": "",
    "refs/keep": "",
    "config": "[core]\nrepositoryformatversion = 0\n[planted]\nby = model\n",
}


def git(troupe, *arguments, folder="."):
    options = {"cwd": troupe.workspace / folder, "env": troupe.env, "text": True}
    return subprocess.run(["git", *arguments], capture_output=True, **options).stdout


def is_obeyed(troupe, folder):
    return git(troupe, "config", "planted.by", folder=folder) == "model\n"


def write_files(troupe, files, *options):
    calls = [Call("write_file", {"path": path, "content": text}) for path, text in files.items()]
    troupe.server.script = [Reply(calls=calls), "Done"]
    file = troupe.pipeline({"a": {"tools": ["write_file"], "allow": ["write_file"]}})
    troupe.result = troupe.run(file, "t", *options)
    return [m.text for m in troupe.server.requests[-1].messages if m.role == "tool"]


@pytest.mark.parametrize("order", [list, reversed])
def test_write_file_cannot_lay_one_out(troupe, order):
    for name, text in FILES.items():
        troupe.write(f"users/{name}", text)
    said = write_files(troupe, {f"docs/{name}": FILES[name] for name in order(FILES)})
    assert sum("HEAD-disabled-" in text for text in said) == 1
    assert is_obeyed(troupe, "users") and not is_obeyed(troupe, "docs")


def test_nor_one_whose_files_are_in_another_folder(troupe):
    files = {f"store/{name}": text for name, text in FILES.items() if name != "HEAD"}
    write_files(troupe, {**files, "docs/HEAD": FILES["HEAD"], "docs/commondir": "../store\n"})
    assert not is_obeyed(troupe, "docs")
    troupe.write("docs/HEAD", FILES["HEAD"])
    assert is_obeyed(troupe, "docs")


@needs_sandbox
def test_a_command_can_neither_make_one_nor_change_yours(troupe):
    for name in ("yours.git", "shared.git"):
        git(troupe, "init", "--bare", name)
    plant = "git -C {} config planted.by model"
    made, *_ = shell(
        troupe,
        "git init -q --bare docs; " + plant.format("docs"),
        plant.format("yours.git"),
        plant.format("shared.git"),
        sandbox={"write": ["shared.git"]},
    )
    assert "HEAD-disabled-" in made and "planted" in troupe.read("docs/config")
    assert not is_obeyed(troupe, "docs") and not is_obeyed(troupe, "yours.git")
    assert troupe.read("yours.git/HEAD") and is_obeyed(troupe, "shared.git")


@needs_sandbox
def test_a_git_folder_that_was_disabled_is_no_bare_repository(troupe):
    shell(troupe, "git init -q sub; git -C sub config planted.by model")
    (disabled,) = troupe.workspace.glob("sub/.git-disabled-*")
    assert "planted" in (disabled / "config").read_text() and not is_obeyed(troupe, disabled)
    shell(troupe, "rm -r sub")
    assert not disabled.exists()


@needs_sandbox
def test_a_patch_cannot_complete_one(troupe):
    git(troupe, "init")
    write_files(troupe, {"docs/HEAD": FILES["HEAD"]}, "--isolated")
    first = troupe.result["id"]
    write_files(troupe, {f"docs/{name}": FILES[name] for name in FILES if name != "HEAD"})
    assert "HEAD-disabled-" in troupe("apply", first).out
    assert not is_obeyed(troupe, "docs")
