"""What `troupe doctor` and the scripts say on Fedora and on Ubuntu 24.04.

Neither is run. Each is this machine with a few files replaced, in a mount namespace.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, PROGRAM, ROOT, WAIT_SECONDS, needs_sandbox

pytestmark = needs_sandbox

RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
REFUSED = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"


def run_with_files(troupe, files, *command, path="/usr/bin"):
    """Runs the command as an ordinary user. A file whose text is None cannot be run or read."""
    top = troupe.home.parent
    bwrap = [shutil.which("bwrap"), "--unshare-user", "--uid", "1000", "--dev", "/dev"]
    bwrap += ["--tmpfs", "/tmp", "--bind", "/proc", "/proc", "--tmpfs", "/proc/sys"]
    # Not the whole of /, where a file may say that this is a container.
    for folder in ["/usr", "/etc", "/bin", "/lib", "/lib64", ROOT, BUILD]:
        bwrap += ["--ro-bind-try", folder, folder]
    bwrap += ["--bind", top, top]
    for number, (name, text) in enumerate(files.items()):
        file = troupe.write(f"replaced/{number}", text or "", 0o755 if text else 0)
        bwrap += ["--ro-bind", file, Path(name).resolve()]
    return subprocess.run(
        [*bwrap, *command],
        env={**troupe.env, "PATH": path},
        cwd=troupe.workspace,
        capture_output=True,
        text=True,
        timeout=2 * WAIT_SECONDS,
    )


def complaints_of_doctor(troupe, files):
    troupe("doctor", status=None)  # so that the broker runs outside the namespace
    checks = json.loads(run_with_files(troupe, files, PROGRAM, "doctor", "--json").stdout)
    return {check["name"]: check["detail"] for check in checks if not check["ok"]}


def build_with_programs(troupe, programs, files=None):
    """scripts/build, with only these shell scripts and the few programs that it needs on PATH."""
    for name, script in {"cmake": "", "sudo": '"$@"', **programs}.items():
        troupe.write(f"bin/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    folder = troupe.workspace / "bin"
    for name in ["bash", "dirname", "grep", "realpath"]:
        (folder / name).symlink_to(shutil.which(name, path="/usr/bin:/bin"))
    result = run_with_files(troupe, files or {}, ROOT / "scripts/build", path=str(folder))
    assert result.returncode == 0, result.stderr
    return result.stderr


def documented_apparmor_step():
    section = (ROOT / "docs/install.md").read_text().partition("### Ubuntu 24.04")[2]
    return re.search(r"```sh\n(.*?)\n```", section, re.S)[1].splitlines()


@pytest.mark.parametrize(
    "release, install",
    [
        ("ID=debian", "sudo apt-get install"),
        ("ID=fedora", "sudo dnf install"),
        ('ID=rocky\nID_LIKE="rhel centos fedora"', "sudo dnf install"),
    ],
)
def test_doctor_names_what_to_install(troupe, release, install):
    missing = dict.fromkeys(["/usr/bin/bwrap", "/usr/bin/git", "/usr/bin/rg"])
    for name in ["/usr/local/bin/bwrap", "/usr/local/bin/rg"]:
        if Path(name).exists():
            missing[name] = None
    complaints = complaints_of_doctor(troupe, {"/etc/os-release": release, **missing})
    assert complaints["packages"] == f"run `{install} git ripgrep`"
    assert f"`{install} bubblewrap`" in complaints["sandbox"]


@pytest.mark.parametrize("restricted", [True, False])
def test_doctor_gives_the_apparmor_step(troupe, restricted):
    files = {"/usr/bin/bwrap": REFUSED, RESTRICTION: f"{restricted:d}\n"}
    complaint = complaints_of_doctor(troupe, files)["sandbox"]
    assert "Permission denied" in complaint
    assert (" && ".join(documented_apparmor_step()) in complaint) == restricted


@pytest.mark.parametrize("restricted, bwrap", [(1, "exit 1"), (1, "exit 0"), (0, "exit 1")])
def test_the_build_gives_the_apparmor_step_while_it_is_needed(troupe, restricted, bwrap):
    said = build_with_programs(troupe, {"bwrap": bwrap}, {RESTRICTION: f"{restricted}\n"})
    is_needed = (restricted, bwrap) == (1, "exit 1")
    assert ("\n    ".join(documented_apparmor_step()) in said) == is_needed


def test_the_build_installs_what_fedora_lacks_by_its_names(troupe):
    rpm = 'case "$*" in *" gcc" | *" glib2-devel") ;; *) exit 1 ;; esac'
    said = build_with_programs(troupe, {"rpm": rpm, "dnf": 'echo "$@" >dnf.log'})
    command, *arguments = troupe.read("dnf.log").split()
    packages = [word for word in arguments if not word.startswith("-")]
    assert command == "install"
    assert f"installing with sudo dnf: {' '.join(packages)}\n" in said
    assert {"zeromq-devel", "sqlite-devel", "bubblewrap"} <= set(packages)
    assert not {"gcc", "glib2-devel"} & set(packages)
    assert [name for name in packages if name.endswith("-dev")] == []
