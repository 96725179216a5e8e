"""The man pages and the completion that the build makes, in real man, bash and zsh."""

import os
import pty
import re
import subprocess

import pytest
from harness import BUILD, PROGRAM, Terminal

REFERENCE = BUILD / "reference"
MAN = ["man", "--warnings=w", "--local-file"]
SHELLS = {
    "bash": (["bash", "--norc"], f"source '{REFERENCE}/troupe.bash'"),
    "zsh": (["zsh", "-f"], f"fpath+=('{REFERENCE}'); autoload compinit; compinit -uD"),
}


class Shell(Terminal):
    """In it, `troupe` only prints its arguments."""

    def __init__(self, troupe, name):
        argv, setup = SHELLS[name]
        self.fd, other = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *argv],
            stdin=other,
            stdout=other,
            stderr=other,
            cwd=troupe.workspace,
            env={**troupe.env, "TERM": "vt100"},
        )
        os.close(other)
        troupe.started.append(self.process)
        self.raw, self.seen = b"", 0
        self.type(setup + "; troupe() { printf '<<%s>>' \"$@\"; }; PS1=ready$((1+1))\n")
        self.expect("ready2")

    def enter(self, keys):
        start = self.seen
        self.type(f"troupe {keys}; echo done$((1+1))\n")
        self.expect("done2")
        words = re.findall("<<(.*?)>>", self.raw[start : self.seen].decode())
        self.expect("ready2")
        return words


@pytest.fixture(scope="module")
def flags():
    """Each command's flags and their descriptions, as --help gives them."""

    def help_of(*command):
        return subprocess.check_output([PROGRAM, *command, "--help"], text=True, env={})

    commands = re.findall(r"^  ([a-z]+)", help_of(), re.MULTILINE)
    assert {"run", "budget", "stop"} <= set(commands)
    row = re.compile(r"^  (--\S+) \S* *(.*)", re.MULTILINE)
    return {command: dict(row.findall(help_of(command))) for command in commands}


def render(*argv):
    man = subprocess.run(
        argv,
        env={"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "MANWIDTH": "80"},
        capture_output=True,
        text=True,
    )
    assert (man.returncode, man.stderr) == (0, "")
    return " ".join(man.stdout.split())


def test_each_command_has_a_page_with_its_flags(flags):
    overview = render(*MAN, REFERENCE / "man1/troupe.1")
    # man starts several programs for a page, so one groff takes the rest.
    sources = [REFERENCE / f"man1/troupe-{command}.1" for command in flags]
    pages = render("groff", "-ww", "-man", "-Tutf8", "-P-cbou", *sources).split(" NAME troupe-")[1:]
    for (command, described), page in zip(flags.items(), pages, strict=True):
        assert f"troupe-{command}(1)" in overview
        assert f"troupe {command} [options]" in page
        for flag, text in described.items():
            assert re.search(f"{flag} (\\S+ )?{re.escape(text)}", page), f"{command} {flag}"


def test_the_example_in_the_pipeline_page_is_valid(troupe):
    page = BUILD / "scripts/packaging/troupe-pipeline.5"
    assert "pipeline-file.md" in render(*MAN, page)
    (example,) = re.findall(r"\.EX\n(.*?)\.EE", page.read_text(), re.DOTALL)
    troupe("check", troupe.write("p.yaml", example.replace("\\-", "-")))


@pytest.mark.parametrize("name", SHELLS)
def test_every_command_and_flag_completes(troupe, flags, name):
    def typed(word, others):
        is_ambiguous = sum(other.startswith(word[:-1]) for other in others) > 1
        return word if is_ambiguous else f"{word[:-1]}\t"

    shell = Shell(troupe, name)
    for command, described in flags.items():
        # Those that nearly every command takes are tried once.
        for flag in described.keys() - ({"--broker", "--key"} if command != "run" else set()):
            words = shell.enter(f"{typed(command, flags)} {typed(flag, described)}")
            assert [word.rstrip("=") for word in words] == [command, flag]


@pytest.mark.parametrize("name", SHELLS)
def test_values_and_operands_complete(troupe, name):
    troupe.write("notes one.yaml", "")
    troupe.write("source.txt", "")
    troupe.write("sources/a", "")
    shell = Shell(troupe, name)
    for keys, last in {
        "--ver\t": "--version",
        "help doc\t": "doctor",
        "run no\t": "notes one.yaml",
        "run --json --budget 1 no\t": "notes one.yaml",
        "run --broker tcp://host:1 --model=a/b no\t": "notes one.yaml",
        "run -- no\t": "notes one.yaml",
        "run p.yaml no\t": "no",
        "run p.yaml --js\t": "--json",
        "batch p.yaml no\t": "notes one.yaml",
        "run --attach a --att\tno\t": "notes one.yaml",
        "run --workspace so\t": "sources",
        "run --workspace=so\t": "--workspace=sources",
        "run --model no\t": "no",
        "run --jo\t": "--jo",
        "stop --bro\t": "--bro",
        "budget re\t": "reset",
        "budget set re\t": "re",
        "budget set team 1 --per m\t": "month",
        "budget set team 1 --per=d\t": "--per=day",
    }.items():
        assert shell.enter(keys)[-1].rstrip("/").endswith(last), keys
